"""NumPy arrays for the tests of what crosses between the host and Sprat."""

import numpy as np

DTYPES = """bool_ int2 int4 int8 int16 int32 int64 uint2 uint4 uint8 uint16 uint32 uint64 float16
    bfloat16 float32 float64 complex64 complex128 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e5m2
    float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz float8_e8m0fnu"""


def counting(*shape, misaligned_by=0):
    """Floats from 0 up, which start this many bytes past a multiple of 64."""
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    raw = np.zeros(values.nbytes + 128, np.uint8)
    array = np.ndarray(shape, np.float32, raw, -raw.ctypes.data % 64 + misaligned_by)
    array[...] = values
    return array
