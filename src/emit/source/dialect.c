/* The preludes of OpenCL C and CUDA C. */
#include "emit/source/dialect.h"

/* Scratch holds one type after another, so no access may assume that types do not alias. */
#define ALIASING_TYPES                                                                    \
    "#define ALIASING(T) typedef T __attribute__((may_alias)) any_##T;\n"                 \
    "ALIASING(u8) ALIASING(u16) ALIASING(u32) ALIASING(u64) ALIASING(i8) ALIASING(i16)\n" \
    "ALIASING(float)\n"

/* Doubles and 64-bit atomics are optional, and only the programs that use them need them. */
static const char opencl_prelude[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;\n"
    "typedef char i8; typedef short i16; typedef int i32; typedef long i64;\n" ALIASING_TYPES
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "ALIASING(double)\n"
    "#endif\n"
    "#ifdef cl_khr_int64_base_atomics\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    "#endif\n"
    "#define GLOBAL(T, address) (*(__global any_##T *)(address))\n"
    "#define LOCAL(T, offset) (*(__local any_##T *)((__local u8 *)shared + (offset)))\n"
    "#define PRIVATE(T, pointer) (*(any_##T *)(pointer))\n"
    "#define F32 as_float\n"
    "#define F64 as_double\n"
    "#define BITS32 as_uint\n"
    "#define BITS64 as_ulong\n"
    "#define TO_I32 convert_int_sat\n"
    "#define TO_I64 convert_long_sat\n"
    "#define TO_U32 convert_uint_sat\n"
    "#define TO_U64 convert_ulong_sat\n"
    "#define MUL_HIGH32(a, b) mul_hi((i32)a, (i32)b)\n"
    "#define MUL_HIGH64(a, b) mul_hi((i64)a, (i64)b)\n"
    "#define UMUL_HIGH32 mul_hi\n"
    "#define UMUL_HIGH64 mul_hi\n"
    "#define POPCOUNT32 popcount\n"
    "#define POPCOUNT64 popcount\n"
    "#define CLZ32 clz\n"
    "#define CLZ64 clz\n"
    "inline static float FROM_HALF(u32 x) { u16 h = x; return vload_half(0, (half *)&h); }\n"
    "inline static u32 TO_HALF(float x) { u16 h; vstore_half_rte(x, 0, (half *)&h); return h; }\n"
    "#define COMPARE_SWAP32(at, old, x) atomic_cmpxchg((volatile __global u32 *)(at), old, x)\n"
    "#define COMPARE_SWAP64(at, old, x) atom_cmpxchg((volatile __global u64 *)(at), old, x)\n"
    "#define fabsf fabs\n"
    "#define fmaf fma\n"
    "#define sqrtf sqrt\n"
    "#define floorf floor\n"
    "#define ceilf ceil\n"
    "#define truncf trunc\n"
    "#define rintf rint\n"
    "#define FUNCTION static __attribute__((noinline))\n"
    "#define KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1)))\n"
    "#define LOCAL_MEMORY __local\n"
    "#define GROUP get_group_id(0)\n"
    "#define ITEM get_local_id(0)\n"
    "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)\n";

/* It must be built with --fmad=false: no pragma turns contraction off. */
static const char cuda_prelude[] =
    "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;\n"
    "typedef unsigned long long u64;\n"
    "typedef signed char i8; typedef short i16; typedef int i32; typedef long long "
    "i64;\n" ALIASING_TYPES "ALIASING(double)\n"
    "#define GLOBAL(T, address) (*(any_##T *)__cvta_global_to_generic(address))\n"
    "#define LOCAL(T, offset) (*(any_##T *)((u8 *)shared + (offset)))\n"
    "#define PRIVATE(T, pointer) (*(any_##T *)(pointer))\n"
    "#define F32 __uint_as_float\n"
    "#define F64(x) __longlong_as_double((i64)(x))\n"
    "#define BITS32 __float_as_uint\n"
    "#define BITS64(x) ((u64)__double_as_longlong(x))\n"
    "#define TRUNCATION(name, T, suffix) \\\n"
    "    inline __device__ T name(float x) { return __float2##suffix(x); } \\\n"
    "    inline __device__ T name(double x) { return __double2##suffix(x); }\n"
    "TRUNCATION(TO_I32, i32, int_rz) TRUNCATION(TO_I64, i64, ll_rz)\n"
    "TRUNCATION(TO_U32, u32, uint_rz) TRUNCATION(TO_U64, u64, ull_rz)\n"
    "#define MUL_HIGH32(a, b) __mulhi((i32)a, (i32)b)\n"
    "#define MUL_HIGH64(a, b) __mul64hi((i64)a, (i64)b)\n"
    "#define UMUL_HIGH32 __umulhi\n"
    "#define UMUL_HIGH64 __umul64hi\n"
    "#define POPCOUNT32 __popc\n"
    "#define POPCOUNT64 __popcll\n"
    "#define CLZ32 __clz\n"
    "#define CLZ64 __clzll\n"
    "inline __device__ float FROM_HALF(u32 x)\n"
    "{ float y; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"((u16)x)); return y; }\n"
    "inline __device__ u32 TO_HALF(float x)\n"
    "{ u16 y; asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(y) : \"f\"(x)); return y; }\n"
    "#define COMPARE_SWAP32(at, old, x) atomicCAS((u32 *)(at), old, x)\n"
    "#define COMPARE_SWAP64(at, old, x) atomicCAS((u64 *)(at), old, x)\n"
    "#define FUNCTION static __device__ __noinline__\n"
    "#define KERNEL(size) extern \"C\" __global__ __launch_bounds__(size)\n"
    "#define LOCAL_MEMORY __shared__\n"
    "#define GROUP blockIdx.x\n"
    "#define ITEM threadIdx.x\n"
    "#define BARRIER __syncthreads()\n";

const char *source_prelude(const Target *target)
{
    return target->platform == PLATFORM_CUDA ? cuda_prelude : opencl_prelude;
}
