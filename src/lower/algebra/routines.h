/* The routines, each for one member of an op's batch, and the steps that they share. */
#ifndef SPRAT_LOWER_ALGEBRA_ROUTINES_H
#define SPRAT_LOWER_ALGEBRA_ROUTINES_H

#include "lower/algebra/member.h"

typedef void Routine(Algebra *a);

/* ---- product.c ---- */

/* A register tile has a multiple of this many rows, unless fewer are left. */
enum { TILE_ROWS = 4, MAX_TILE_SIDE = 8 };

/* How many strips of sums a tile of so many rows has room for, in each. */
int tile_strips(const Algebra *a, int64_t rows);
/* How many rows of sums a tile of so many columns has room for. */
int tile_rows(const Algebra *a, int64_t columns);

typedef struct {
    Matrix target, left, right;
    bool conjugates_left;
} MatrixProduct;

/* target[rows, columns] -= left[rows, depth] right[depth, columns], for whole strips of columns.
 * `left` is read entry by entry, and so may be any view. */
void subtract_product(Algebra *a, MatrixProduct product, Span rows, Span columns, Span depth);
/* Sets the row `target` to minus the sum, over `rows`, of weights[row, i] matrix[i, columns]. */
void combine_rows(Algebra *a, Matrix target, Matrix weights, Index row, Matrix matrix, Span rows,
                  Span columns);

/* ---- elimination.c ---- */

/* LAPACK's `info`: 0, or else the first step that failed, counted from 1. */
KValue *new_info(Algebra *a);
void note_failure(Algebra *a, KValue *info, KValue has_failed, Index step);
void write_integer(Algebra *a, int result, Index index, KValue position);

/* How many columns of right-hand sides are solved for together, if at most `most` strips may be. */
int64_t panel_columns(const Algebra *a, int64_t columns, int most);

Routine factor_cholesky, factor_lu, solve_triangular;

/* ---- tridiagonal.c ---- */

Routine solve_tridiagonal;

/* ---- householder.c ---- */

/* Reflector k is I - tau[k] v v*. Row k of `vectors` has v, which starts with a 1 in column
 * k + `offset`. The vectors that they are applied to are rows too. */
typedef struct {
    Matrix vectors, tau;
    int offset;
} Reflectors;

Reflectors new_reflectors(Algebra *a, Matrix vectors, int64_t count, int offset);
/* Replaces the end of row k by the reflector whose adjoint takes it to a real multiple of the first
 * unit vector, and returns that multiple. */
KValue make_reflector(Algebra *a, Reflectors h, Index k);
/* Applies the product of a few reflectors, or its adjoint. */
void reflect(Algebra *a, Reflectors h, Span which, bool adjoint, Matrix target, Span rows);
/* Applies the product of all the reflectors to every row. */
void reflect_all(Algebra *a, Reflectors h, Matrix target);
/* v* x for one row of each, over columns that reach the ends of the rows. */
KValue inner_product(Algebra *a, Matrix x, Index x_row, Matrix v, Index v_row, Span columns);
/* The greatest magnitude of a real or imaginary part, in part of a row, where a NaN counts as
 * infinite. */
KValue largest_in_row(Algebra *a, Matrix matrix, Index row, Span columns);

Routine factor_qr, apply_q;

/* ---- chase.c ---- */

/* It takes (x, y) to (c x + s y, c y - s x). */
typedef struct {
    KValue c, s;
} Rotation;

/* The rotation, with c >= 0, that takes (f, g) to (*r, 0). */
Rotation make_rotation(Algebra *a, KValue f, KValue g, KValue *r);
void rotate_rows(Algebra *a, Matrix matrix, Index row, Rotation rotation);

/* With entries of about this size, no square overflows, and few underflow. */
static inline double normal_size(const Algebra *a)
{
    return ldexp(1, a->m->bias / 5);
}

/* Scales a matrix so that its largest entry has that size. Returns the power of two that undoes
 * this, which is NaN if an entry is not finite. */
KValue normalize(Algebra *a, Matrix matrix);

/* For each member, the rows from `first` to `last` of a band, none of whose couplings is zero. */
typedef struct {
    KValue first, last;
    KValue is_turned; /* they are in the opposite of their original order */
} CoupledRows;

/* A real symmetric tridiagonal or bidiagonal matrix: `e[i]` couples `d[i]` and `d[i + 1]`. Row i of
 * each matrix of vectors belongs to `d[i]`. */
typedef struct Band Band;
struct Band {
    Matrix d, e;
    Matrix vectors[2];
    int vector_count;
    KValue threshold;

    /* What tells the two problems apart. */
    KPredicate turns; /* a run is turned if its last diagonal entry so compares with its first */
    KPredicate order; /* of the values, in the end */
    KValue (*is_negligible)(Algebra *a, const Band *band, Index i);
    /* One step of the iteration, which shrinks the last coupling of a run of three rows or more. */
    void (*sweep)(Algebra *a, const Band *band, CoupledRows run);
    /* Diagonalizes the run of rows i and i + 1. */
    void (*split_pair)(Algebra *a, const Band *band, Index i);
};

/* The rows from which a coupling leads. */
static inline Span couplings(const Band *band)
{
    return span_to(band->d.rows - 1);
}

CoupledRows whole_band(Algebra *a, const Band *band);
void drop_coupling(Algebra *a, const Band *band, Index i, KValue is_negligible);
/* Sets the coupling that leads to row i, unless that is the first of the run. */
void set_coupling_above(Algebra *a, const Band *band, CoupledRows run, Index i, KValue value);
void reverse_run(Algebra *a, const Band *band, CoupledRows run);
/* Takes the couplings to zero. Returns whether the member ran out of iterations. */
KValue diagonalize(Algebra *a, const Band *band);
/* Puts the values in order, and writes them and `info` to the op's first two results. */
void write_values(Algebra *a, const Band *band, KValue unit, KValue has_failed);

/* ---- eigh.c and svd.c ---- */

Routine decompose_hermitian, decompose_singular;

#endif
