/* The translators that have files of their own, and what all translators share. */
#ifndef SPRAT_READER_TRANSLATORS_H
#define SPRAT_READER_TRANSLATORS_H

#include "reader/operations.h"

/* translators.c */

void add_result(Translation *t, Value *value);
void add_results(Translation *t, Op *op);
void build_as_is(Translation *t);
Value *first_operand(const Translation *t);

/* For an op that only marks its operands, and so may have no results. */
void forward_marked(Translation *t);

/* For an op whose operands are not all passed on to a type rule. None may be a token. */
Value **require_arrays(const Translation *t, int count);

/* The type that the artifact declares for a result. It may be symbolic. */
TensorType declared_type(const Translation *t, int result);

/* The same with its sizes filled in, if they are symbolic, from the value `shape`, or NULL. */
TensorType resolved_type(const Translation *t, TensorType declared, const Value *shape);
Ints property_numbers(Translation *t, int position);
int64_t property_number(Translation *t, int position);

/* Replaces an attribute by a copy, which is returned for editing. */
int64_t *edit_attr(Translation *t, int attr);

/* Parts a padding, which comes as pairs, into its lows and its highs. */
void split_padding(Translation *t, Ints pairs, Ints *low, Ints *high);

/* The list of `count` numbers from `first` on. */
Ints dims_from(Translation *t, int first, int count);

/* An op with one attribute, and one operand unless `x` is NULL. */
Value *build_with_dims(Translation *t, Opcode code, Value *x, Ints dims, TensorType type);

/* `x` is a scalar, or a vector that is to lie along `dim`. */
Value *build_spread(Translation *t, Value *x, int dim, TensorType shape);
Value *build_zero(Translation *t, ElementType element);
Value *build_sum(Translation *t, Value *x, Ints dims);

/* operations.c */

void translate_slice(Translation *t);
void translate_reduce_window(Translation *t);

/* folding.c */

/* The elements of a value of `function`, or NULL. Only symbolic programs have known values. */
const int64_t *known_numbers(const SourceFunction *function, const Value *value);
void set_known(Arena *arena, SourceFunction *function, const Value *value, const int64_t *numbers);
bool find_known(const Translation *t, const Value *value, Ints *numbers);
Ints require_known(const Translation *t, const Value *value);

/* Finds what is known of the ops of the current block, from this one on. */
void fold_ops_from(Translation *t, int first);

/* Replaces each of the values that is a known scalar by a constant. */
void use_known_scalars(Translation *t, Value **values, int count);

/* calls.c */

void translate_call(Translation *t);
void translate_composite(Translation *t);

/* A region that calls the function that a custom call names. */
Block *build_calling_region(Translation *t);

/* convolution.c */

void translate_convolution(Translation *t);
void translate_dynamic_convolution(Translation *t);

/* dynamic.c */

void translate_shaped(Translation *t);
void translate_dynamic_gather(Translation *t);
void translate_dynamic_pad(Translation *t);
void translate_real_dynamic_slice(Translation *t);
void translate_index_select(Translation *t);

/* `x`, with `dim` replaced by the dimensions of `indices` after the first `batch_rank`, which the
 * two share. */
Value *gather_along(Translation *t, Value *x, Value *indices, int dim, int batch_rank);

/* Element `index` of a vector of integers, as an i64 scalar. */
Value *build_component(Translation *t, Value *vector, int64_t index);

/* `x` along `dim` at `size` places, with its element j at low + j * step and `fill` elsewhere. */
Value *build_dynamic_pad(Translation *t, Value *x, Value *fill, int dim, int64_t size, Value *low,
                         Value *step);

/* shorthands.c */

void translate_batch_norm_inference(Translation *t);
void translate_batch_norm_training(Translation *t);
void translate_batch_norm_gradient(Translation *t);
void translate_leading_broadcast(Translation *t);
void translate_plain_dot(Translation *t);
void translate_einsum(Translation *t);

/* collectives.c */

void translate_collective(Translation *t);
void translate_collective_transfer(Translation *t);
void translate_collective_broadcast(Translation *t);
void translate_partition_id(Translation *t);
void translate_replica_id(Translation *t);

/* placement.c */

void translate_sharding_constraint(Translation *t);
void translate_sharding_group(Translation *t);
void translate_manual(Translation *t);
void translate_sharding_call(Translation *t);
void translate_gspmd_manual(Translation *t);

/* The part of each operand of a manual computation that its region takes. */
void manual_argument_types(Translation *t, TensorType *types);

/* Replaces each value by one that is spread as the list says, unless that is empty. */
void constrain(Translation *t, Value **values, int count, Shardings shardings);

const CallSharding *read_call_sharding(Translation *t, const CallSite *site, bool has_effects);

/* custom_calls.c */

/* The properties of vhlo.custom_call. */
enum {
    CUSTOM_API_VERSION,
    CUSTOM_BACKEND_CONFIG,
    CUSTOM_TARGET,
    CUSTOM_CALLED_COMPUTATIONS,
    CUSTOM_HAS_SIDE_EFFECT,
    CUSTOM_OPERAND_LAYOUTS,
    CUSTOM_ALIASES,
    CUSTOM_RESULT_LAYOUTS,
};

void translate_custom_call(Translation *t);

/* call_site.c */

void translate_handler_call(Translation *t, const char *target);

#endif
