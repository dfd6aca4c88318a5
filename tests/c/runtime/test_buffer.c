/* Memory, strided copies, and the lifetime of buffers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "expect_error.h"
#include "format/convention.h"
#include "format/port.h"
#include "runtime/buffer.h"
#include "runtime/memory.h"
#include "runtime/strided.h"

static void memory_is_aligned_and_large_blocks_are_reused(void **state)
{
    (void)state;
    for (size_t size = 0; size < 20 << 20; size = 3 * size + 1) {
        void *memory = NULL, *again = NULL;
        assert_null(memory_allocate(size, &memory));
        assert_int_equal((uintptr_t)memory % BLOCK_ALIGNMENT, 0);
        memset(memory, 0x5a, size);
        memory_free(memory);
        assert_null(memory_allocate(size, &again));
        if (size > 64 << 10) /* the old contents show that the pages are not fresh */
            assert_true(again == memory && ((char *)again)[size - 1] == 0x5a);
        memory_free(again);
    }
}

static void more_blocks_than_the_cache_holds_stay_apart(void **state)
{
    (void)state;
    enum { COUNT = 300, SIZE = 40000 };
    void *blocks[COUNT];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) {
            assert_null(memory_allocate(SIZE, &blocks[i]));
            *(int *)blocks[i] = i;
        }
        for (int i = 0; i < COUNT; i++) {
            assert_int_equal(*(int *)blocks[i], i);
            memory_free(blocks[i]);
        }
    }
}

static void an_impossible_size_is_an_error(void **state)
{
    (void)state;
    void *memory = NULL;
    expect_error(memory_allocate(SIZE_MAX - 5, &memory), "out of memory");
    Port port = {ELEMENT_F32, 2, (int64_t[]){1LL << 40, 1 << 16},
                 .minor_to_major = port_row_major(2)};
    Buffer *buffer = NULL;
    expect_error(buffer_create(NULL, &port, &buffer), "f32[1099511627776,65536]: out of memory");
}

static int below(unsigned *seed, int limit)
{
    return rand_r(seed) % limit;
}

static void shuffle(unsigned *seed, int64_t *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = below(seed, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

static void check_strided_copy(const Port *port, const uint8_t *from, const int64_t *strides)
{
    size_t size = port_size(port), item = element_bytes(port->element);
    uint8_t *copy = malloc(size + !size);
    strided_copy(port, copy, from, strides);
    bool in_order = true;
    for (size_t at = 0; at < size; at += item) {
        int64_t offset = 0, rest = (int64_t)(at / item);
        for (int i = 0; i < port->rank; i++) {
            int64_t axis = port->minor_to_major[i];
            offset += rest % port->dims[axis] * strides[axis];
            rest /= port->dims[axis];
        }
        assert_memory_equal(copy + at, from + offset, item);
        in_order = in_order && offset == (int64_t)at;
    }
    if (size)
        assert_int_equal(strides_match(port, strides), in_order);
    free(copy);
}

static void strided_copies_agree_with_indexing(void **state)
{
    (void)state;
    enum { RANK = 4, HALF = 1 << 21 };
    static const ElementType elements[] = {ELEMENT_U8, ELEMENT_F16, ELEMENT_F32, ELEMENT_I64,
                                           ELEMENT_C128};
    static const int steps[] = {1, 1, 1, 1, -1, 2, 0};
    static uint8_t source[2 * HALF];
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)below(&seed, 256);

    for (int trial = 0; trial < 2000; trial++) {
        int rank = below(&seed, RANK + 1);
        int64_t dims[RANK], layout[RANK], source_layout[RANK], strides[RANK];
        for (int i = 0; i < rank; i++)
            dims[i] = below(&seed, rank <= 2 ? 70 : 7);
        shuffle(&seed, layout, rank);
        shuffle(&seed, source_layout, rank);
        Port port = {elements[trial % 5], rank, dims, .minor_to_major = source_layout};
        port_strides(&port, strides);
        for (int i = 0; i < rank; i++)
            strides[i] *= steps[below(&seed, 7)];
        port.minor_to_major = layout;
        check_strided_copy(&port, source + HALF + trial % 8, strides);
    }
}

static void count_return(void *data, void *returns)
{
    (void)data;
    ++*(int *)returns;
}

static const Port scalar = {.element = ELEMENT_I32};

static void holds_keep_the_bytes_past_deletion(void **state)
{
    (void)state;
    int32_t value = 7;
    int returns = 0;
    Buffer *buffer = NULL;
    assert_null(buffer_borrow(&scalar, &value, (Lender){count_return, &returns}, &buffer));
    assert_null(buffer_hold(buffer, HOLD_USE));
    assert_null(buffer_hold(buffer, HOLD_EXPORT));
    buffer_delete(buffer);
    buffer_delete(buffer);
    assert_true(buffer_is_deleted(buffer));
    expect_error(buffer_hold(buffer, HOLD_USE), "deleted or donated");
    buffer_drop(buffer, HOLD_USE);
    buffer_destroy(buffer);
    assert_int_equal(returns, 0);
    buffer_drop(buffer, HOLD_EXPORT);
    assert_int_equal(returns, 1);
}

static void only_unshared_bytes_are_taken_over(void **state)
{
    (void)state;
    Buffer *donor = NULL, *heir = NULL;
    assert_null(buffer_create(NULL, &scalar, &donor));
    const void *bytes = donor->data;
    assert_null(buffer_hold(donor, HOLD_USE));
    for (int is_export = 0; is_export < 2; is_export++) {
        Hold other = is_export ? HOLD_EXPORT : HOLD_USE;
        assert_null(buffer_hold(donor, other));
        assert_null(buffer_take_over(donor, &scalar, &heir));
        assert_true(!heir && !buffer_is_deleted(donor));
        buffer_drop(donor, other);
    }
    assert_null(buffer_take_over(donor, &scalar, &heir));
    assert_true(heir && heir->data == bytes && buffer_is_deleted(donor));
    buffer_drop(donor, HOLD_USE);
    buffer_destroy(donor);
    buffer_destroy(heir);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_aligned_and_large_blocks_are_reused),
        cmocka_unit_test(more_blocks_than_the_cache_holds_stay_apart),
        cmocka_unit_test(an_impossible_size_is_an_error),
        cmocka_unit_test(strided_copies_agree_with_indexing),
        cmocka_unit_test(holds_keep_the_bytes_past_deletion),
        cmocka_unit_test(only_unshared_bytes_are_taken_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
