/* What the files of `expand` share. */
#ifndef SPRAT_PASSES_EXPANDER_H
#define SPRAT_PASSES_EXPANDER_H

#include "format/target.h"
#include "passes/rewrite.h"
#include "passes/strided.h"

/* expand.c */

/* A scalar constant of any type that holds the number; a complex one has the imaginary part 0. */
Value *expand_number(Builder *builder, ElementType element, int number);
Value *expand_splat(Builder *builder, Value *scalar, TensorType shape);
Value *expand_reshape(Builder *builder, Value *x, TensorType shape);

/* `x`, with element j at low + j * (interior + 1), in a `shape` otherwise full of `fill`. */
Value *expand_padded(Builder *builder, Value *x, Value *fill, TensorType shape, const int64_t *low,
                     const int64_t *interior);

/* The functions that take an old op bind its results, at least one of which has elements. */

/* expand_indexing.c */

void expand_dynamic_slice(Rewriter *rewriter, const Op *op);
void expand_update_slice(Rewriter *rewriter, const Op *op);
void expand_gather(Rewriter *rewriter, const Op *op);
void expand_scatter(Rewriter *rewriter, const Op *op);

/* expand_reduce.c */

/* Whether a region is the one that JAX writes for argmax or argmin. */
bool match_index_search(const Block *region, Combiner *combiner);

void expand_reduce(Rewriter *rewriter, const Op *op);
void expand_reduce_window(Rewriter *rewriter, const Op *op);

/* The sum of a * b over their last `reduced_rank` dimensions. */
Value *expand_sum_of_products(Builder *builder, Value *a, Value *b, int reduced_rank);

/* expand_combiner.c. Both take an old body and new (inputs..., initial scalars...), and may replace
 * those by wider ones. The results are then wider too. */

Op *expand_own_reduce(Rewriter *rewriter, const Block *body, Value **operands, Ints dims);
Block *expand_scan_body(Rewriter *rewriter, const Block *body, Value **operands, int64_t dim);

/* Makes the current block a region that combines two lists of scalars like `initials`. */
Block *open_combiner(Builder *builder, int count, Value *const *initials);

/* A body may have no identity. It gets one if each side's `count` values are followed by a bool
 * that says whether they are present: an absent side leaves the other as it is. This ends such a
 * region, given what the body makes of both sides. */
void yield_optional(Builder *builder, int count, Value *const *both);

/* expand_dot.c */

/* The result of a dot_general, or if `transposed` that of the same with its operands exchanged. */
Value *expand_dot(Rewriter *rewriter, const Op *op, const Target *target, bool transposed);

/* The elements, in some shape, of a dot_general with the attributes `roles`, in the type of `a`. */
Value *expand_product(Builder *builder, Value *a, Value *b, const Ints *roles,
                      const Target *target);

/* Whether a transpose by `order` turns the result of `dot` into that with exchanged operands. */
bool exchanges_dot_operands(const Op *dot, Ints order);

/* expand_bitcast.c */

void expand_reinterpret(Rewriter *rewriter, const Op *op);

/* expand_convolution.c, expand_fft.c and expand_triangular.c */

Value *expand_convolution(Rewriter *rewriter, const Op *op, const Target *target);
Value *expand_fft(Rewriter *rewriter, const Op *op, const Target *target);
Value *expand_cholesky(Rewriter *rewriter, const Op *op, const Target *target);
Value *expand_triangular_solve(Rewriter *rewriter, const Op *op, const Target *target);

/* expand_lapack.c */

/* If a custom call is LAPACK's Cholesky, LU or triangular solve of small matrices, builds that. */
bool expand_lapack_call(Rewriter *rewriter, const Op *op);

/* expand_map.c */

/* Whether it has only elementwise ops on scalars, and constants. */
bool is_elementwise_region(const Block *region);

void expand_map(Rewriter *rewriter, const Op *op);
void expand_select_and_scatter(Rewriter *rewriter, const Op *op);

/* expand_random.c */

void expand_random_bits(Rewriter *rewriter, const Op *op);
void expand_random(Rewriter *rewriter, const Op *op);

/* expand_sort.c */

/* How much of its lines each sort has to give, by its first result's id. NULL without sorts. */
const int64_t *find_sorted_prefixes(Arena *arena, const Function *function);

/* The new results may end where that prefix does. Only slices and pads read them then. */
void expand_sort(Rewriter *rewriter, const Op *op, const int64_t *prefixes);

/* expand_assertion.c */

void expand_shape_assertion(Rewriter *rewriter, const Op *op);

#endif
