/* LAPACK's routines as data: how JAX calls each, and what Fortran expects of it.
 *
 * A routine is three lists of slots: the operands and the results of JAX's custom call, and the
 * arguments of the Fortran function. check.c works out each slot's size or letter at load, and
 * call.c passes the slots in Fortran's order. */
#ifndef SPRAT_RUNTIME_LAPACK_ROUTINES_H
#define SPRAT_RUNTIME_LAPACK_ROUTINES_H

#include "base/element.h"
#include "base/error.h"
#include "sprat.h"

/* A slot is anything that is passed to a handler or to a routine. A list of slots ends with END.
 * Slots of one kind must stay together, since code tests for ranges of them. */
typedef enum {
    END,
    /* Buffers. Each holds a batch, and matrices are column-major. */
    INPUT, /* the operand that MATRIX starts as */
    MATRIX,
    TRIANGLE,
    TAU,
    PIVOTS,
    VALUES,
    LEFT_VECTORS,
    RIGHT_VECTORS,
    INFO,
    /* Attributes, each a letter. */
    SIDE,
    UPLO,
    TRANSPOSE,
    DIAGONAL,
    EIGEN_MODE,
    SVD_MODE,
    /* Sizes. */
    ROWS,
    COLUMNS,
    RANK, /* the lesser of those two, or the length of an operand TAU */
    TRIANGLE_ROWS,
    LEFT_COLUMNS,
    RIGHT_ROWS,
    WORK_SIZE,
    REAL_WORK_SIZE, /* real routines lack this */
    INTEGER_WORK_SIZE,
    /* The rest. */
    WORK,
    REAL_WORK, /* real routines lack this too */
    INTEGER_WORK,
    ONE,
    SLOT_COUNT
} LapackSlot;

/* No routine takes more, even with the hidden length of each letter. */
enum { MAX_FORTRAN_ARGUMENTS = 16 };

typedef enum { ANY_SHAPE, SQUARE, TALL } ShapeRule;

typedef struct {
    char real_name[6], complex_name[6];
    ShapeRule shape;
    /* For iterative routines, the greatest RANK at which the workspace for vectors has a size that
     * fits in 32 bits. 0 for the others. */
    int largest_rank;
    uint8_t operands[3], results[6], arguments[MAX_FORTRAN_ARGUMENTS];
} LapackRoutine;

/* Finds the routine and the element type that a target names. */
Error *routine_find(const char *target, const LapackRoutine **routine, ElementType *element);

/* Finds the function in the system's library, which stays loaded. */
Error *routine_load(const LapackRoutine *routine, ElementType element, SpratFunction *out);

bool slots_contain(const uint8_t *list, LapackSlot slot);

static inline bool slot_is_letter(LapackSlot slot)
{
    return slot >= SIDE && slot <= SVD_MODE;
}

static inline bool slot_is_size(LapackSlot slot)
{
    return slot >= ROWS && slot <= INTEGER_WORK_SIZE;
}

#endif
