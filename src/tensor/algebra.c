/* The work of the factorizations and solves, by the usual leading terms. */
#include "tensor/algebra.h"

#include "base/numbers.h"

double algebra_work(const Op *op)
{
    TensorType a = op->operands[0]->type;
    TensorType result = op->results[0].type;
    double rows = (double)a.dims[1];
    double columns = (double)a.dims[a.rank - 1];
    double least = MIN(rows, columns);
    double sides = (double)result.dims[result.rank - 1];
    double elimination = least * least * (MAX(rows, columns) - least / 3) / 2;
    double parts = element_is(a.element, CLASS_COMPLEX) ? 4 : 1;
    switch (op->code) {
    case OP_CHOLESKY_FACTOR:
        return parts * elimination / 2;
    case OP_LU_FACTOR:
        return parts * elimination;
    case OP_SUBSTITUTE:
        return parts * rows * rows * sides / 2;
    case OP_TRIDIAGONAL_SOLVE:
        return parts * rows * (4 + 4 * sides);
    case OP_QR_FACTOR:
        return parts * 2 * elimination;
    case OP_REFLECT:
        return parts * sides * least * (2 * rows - least);
    default:
        return parts * (op->results[2].type.count > 0 ? 16 : 4) * elimination + 40 * least * least;
    }
}
