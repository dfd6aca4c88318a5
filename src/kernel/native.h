/* The tables of the operations that each emitter takes. `k_is_native` reads them. */
#ifndef SPRAT_KERNEL_NATIVE_H
#define SPRAT_KERNEL_NATIVE_H

#include "target/target.h"

extern const NativeOps avx2_ops, avx512_ops, neon_ops, gpu_ops, plain_c_ops;

#endif
