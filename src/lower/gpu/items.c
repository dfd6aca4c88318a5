/* Gives independent positions a work-item each. Neighbouring items take neighbouring positions, so
 * that their accesses coalesce. */
#include "lower/gpu/gpu.h"

void gpu_independent(Lowering *l, const LoopNest *nest, Space *space, const Probe *probe)
{
    int64_t count = space_count(space);
    bool is_worth_it =
        count > 1 && (double)count * (probe->scalar_work + 1) >= l->tuning->parallel.min_cost;
    if (!is_worth_it || probe->serial || k_in_kernel(l->k)) {
        emit_loops(l, nest, space, shape_loops(l, space, probe, NO_AXIS, 1), NULL);
        return;
    }
    KValue point = k_begin_kernel(l->k, count, 1);
    nest->body(l, nest, space_position(l, space, point));
    k_end_kernel(l->k);
}

/* It tries until no other item has changed the element meanwhile. */
void update_atomically(Lowering *l, const Sequence *region, Place place, ElementType type,
                       Index index, KValue update)
{
    KBuilder *k = l->k;
    ElementType bits = element_bytes(type) == 4 ? ELEMENT_I32 : ELEMENT_I64;
    KAccess access = index_access(l->x, index, place.base, place.offset, element_bytes(type));
    KValue expected = load_at(l, place, bits, index);
    k_begin_while(k, 1, &expected);
    KValue arguments[] = {bitcast_element(k, bits, type, expected), update};
    KValue combined = 0;
    apply_region(l, region, arguments, &combined);
    KValue found = k_compare_swap(k, access, bitcast_element(k, type, bits, combined), expected);
    k_while_test(k, k_compare(k, K_NE, found, expected));
    k_end_while(k, &found);
}
