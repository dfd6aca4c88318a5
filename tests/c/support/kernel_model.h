/* What finished kernel IR means, in plain C: the reference for emitted code. */
#ifndef SPRAT_TESTS_KERNEL_MODEL_H
#define SPRAT_TESTS_KERNEL_MODEL_H

#include "kernel/ir.h"

/* Runs a function of the module on real memory. A NaN that it computes may have any bits. */
int32_t model_run(const KModule *module, int function, const int64_t *arguments);

/* One lane of an op with the trait K_DOTS. */
int64_t model_dot(KOp op, int64_t a, int64_t b, int64_t c);

#endif
