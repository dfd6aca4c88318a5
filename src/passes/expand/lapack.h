/* LAPACK's routines on a batch of small matrices that has a value for each entry. Arithmetic on
 * those is scalar code for one matrix, and fuses into loops across the batch for many. */
#ifndef SPRAT_PASSES_EXPAND_LAPACK_H
#define SPRAT_PASSES_EXPAND_LAPACK_H

#include "passes/expand/expander.h"

enum { MAX_MATRIX_SIZE = 12 };

typedef struct {
    int rows, columns;
    Value *at[MAX_MATRIX_SIZE][MAX_MATRIX_SIZE];
} Matrix;

/* Replaces the lower triangle by its Cholesky factor, and returns LAPACK's `info`. */
Value *matrix_cholesky(Builder *builder, Matrix *a);

/* Replaces `a` by its factors, gives the pivots as one row, and returns LAPACK's `info`. */
Value *matrix_lu(Builder *builder, Matrix *a, Matrix *pivots);

/* Replaces `b` by the x for which a x = b. */
void matrix_solve(Builder *builder, const Matrix *a, Matrix *b, bool lower, bool unit_diagonal);

#endif
