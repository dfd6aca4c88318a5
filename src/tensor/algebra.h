/* What the passes and the planner know of the ops with the trait OP_ALGEBRA. */
#ifndef SPRAT_TENSOR_ALGEBRA_H
#define SPRAT_TENSOR_ALGEBRA_H

#include "tensor/ir.h"

/* About how many real multiply-adds the op takes for one member of its batch. */
double algebra_work(const Op *op);

#endif
