"""Custom calls to the handlers in ffi_handlers.c and to jaxlib's LAPACK. XLA is the reference."""

import ctypes
import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct, lax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.xla_metadata import set_xla_metadata
from jax.ffi import ffi_call, pycapsule
from numpy.testing import assert_allclose, assert_array_equal
from programs import normal, run_text
from standalone import ROOT, SUPPORT

INT = ShapeDtypeStruct((), jnp.int32)
TEXT = ShapeDtypeStruct((8000,), jnp.uint8)
FAILURE = (jax.errors.JaxRuntimeError, ValueError)
NARROW = [jnp.int2, jnp.uint2, jnp.int4, jnp.uint4, jnp.float4_e2m1fn]
WHOLE = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
    complex64 complex128 float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz
    float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"""


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    source = SUPPORT / "ffi_handlers.c"
    flags = ["-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
    subprocess.run(["cc", *flags, source, "-o", path], check=True)
    library = ctypes.CDLL(str(path))

    def capsule(name):
        return pycapsule(library[name])

    for name in ["describe", "copy", "bump", "halve", "append_digit", "device_ordinal"]:
        jax.ffi.register_ffi_target(name, capsule(name))
    for name in ["untyped_sum", "untyped_list", "untyped_single", "untyped_failure"]:
        jax.ffi.register_ffi_target(name, capsule(name), api_version=0)
    counter = {"type_id": capsule("counter_id"), "type_info": capsule("counter_info")}
    jax.ffi.register_ffi_type("counter", counter)
    stages = {"instantiate": capsule("make_counter"), "execute": capsule("count")}
    jax.ffi.register_ffi_target("count", stages)
    return library


class Nested(dict):
    """JAX hashes attributes, and freezes only the outermost dictionary."""

    __hash__ = object.__hash__


def description(function, *arguments):
    """What the handler `describe` saw, which must be the same on Sprat as on XLA."""
    texts = []
    for backend in ["cpu", "xla_cpu"]:
        with jax.enable_x64(), jax.default_device(jax.devices(backend)[0]):
            texts.append(bytes(np.asarray(jax.jit(function)(*arguments))).rstrip(b"\0").decode())
    assert texts[0] == texts[1]
    return texts[0]


def test_buffers_of_every_type():
    arrays = [np.arange(1, 7).reshape(2, 3).astype(jnp.dtype(name)) for name in WHOLE.split()]
    text = description(ffi_call("describe", TEXT), *arrays, *arrays, np.zeros((0, 2), np.int8))
    assert text.startswith("1[2][3]=010101010101 2[2][3]=010203040506 ")
    assert text.endswith(" 2[0][2]= { } ")


def test_tokens_and_layouts():
    call = ffi_call("describe", TEXT, input_layouts=[None, (2, 0, 1)])
    x = np.arange(12, dtype=np.uint8).reshape(2, 3, 2)
    text = description(lambda x: call(lax.create_token(), x), x)
    assert text == f"17= 6[2][3][2]={x.transpose(2, 0, 1).tobytes().hex()} {{ }} "
    restored = ffi_call("copy", x, output_layouts=(2, 0, 1))(x.transpose(2, 0, 1).ravel())
    assert_array_equal(restored, x)


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_elements_are_packed(dtype):
    x = (np.arange(12).reshape(3, 4) % 4 - 2).astype(dtype)
    text = description(ffi_call("describe", TEXT), x)
    assert len(text.split("=")[1].split()[0]) == (6 if "2" in x.dtype.name[-1] else 12)
    odd = x[:, :3]
    widened = jax.jit(lambda x: ffi_call("copy", x)(x).astype(jnp.float32))(odd)
    assert_array_equal(widened, odd.astype(np.float32))


def test_attributes_of_every_kind():
    numeric = [f"{kind}{bits}" for kind in ["int", "uint"] for bits in [8, 16, 32, 64]]
    attributes = {"Upper": True, "no": False, "text": "a\0µ", "blank": "", "python": -(2**40)}
    for name in [*numeric, "float32", "float64"]:
        values = np.array([-3, 100, 7]).astype(name)
        attributes[name] = values[0] if name != "uint64" else np.uint64(2**63 - 1)
        attributes[name + "s"] = values
        attributes[name + "_splat"] = np.full((2, 2), values[0])
    attributes["nested"] = Nested(z=Nested(), a=Nested(b=1.5, empty=np.zeros(0, np.int32)))
    text = description(lambda: ffi_call("describe", TEXT)(**attributes))
    assert text.startswith("{ Upper:3:1=01 blank:4= float32:3:11=000040c0 ")
    assert " int16_splat:1:3=fdfffdfffdfffdff " in text
    assert " nested:2{ a:2{ b:3:12=000000000000f83f empty:1:4= } z:2{ } } " in text


def test_an_alias_leaves_other_readers_of_the_operand_alone():
    def bump(x):
        return ffi_call("bump", x, input_output_aliases={0: 0})(x)

    @jax.jit
    def f(x):
        return bump(x), x, lax.fori_loop(0, 5, lambda _, x: bump(x), x), bump(jnp.zeros_like(x))

    for dtype in [jnp.int32, jnp.uint4]:
        x = jnp.array([1, 2, 3], dtype)
        for _ in range(2):
            assert [y.tolist() for y in f(x)] == [[2, 2, 3], [1, 2, 3], [6, 2, 3], [1, 0, 0]]


def test_effects_and_tokens_keep_calls_and_their_order(library):
    @jax.jit
    def f(n):
        append = ffi_call("append_digit", (), has_side_effect=True)
        append(n)
        append(n)
        lax.fori_loop(1, n, lambda i, _: append(i), ())
        ffi_call("append_digit", INT)(9)  # Unused, and free of effects.
        token = lax.create_token()
        for digit in (8, 7):
            token = ffi_call("append_digit", jax.typeof(token))(token, digit)
        return token

    digits = ctypes.c_int64.in_dll(library, "digits")
    digits.value = 0
    f(4)
    assert digits.value == 4412387


def test_an_error_names_the_call_and_spares_the_backend():
    f = jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, x: ffi_call("halve", INT)(x), x))
    for _ in range(2):
        with pytest.raises(FAILURE, match=r"CANCELLED.*test_ffi.py:\d+: custom call halve: it is"):
            f(np.int32(12))
        assert f(np.int32(24)) == 3


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: ffi_call("absent", INT)(), r"NOT_FOUND.*test_ffi.py:\d+.*registered for absent"),
        (lambda: ffi_call("untyped_sum", INT)(), "there is an untyped one, but the call is typed"),
        (lambda: ffi_call("copy", INT, custom_call_api_version=2)(), "the call is untyped"),
        (lambda: ffi_call("copy", INT)(sizes=(1, 2)), "the attribute sizes must be a number"),
    ],
)
def test_mistakes_are_found_before_the_run(call, complaint):
    with pytest.raises(FAILURE, match=complaint):
        jax.jit(call).lower().compile()


def test_a_name_cannot_be_given_to_another_handler(library):
    jax.ffi.register_ffi_target("copy", pycapsule(library.copy))
    with pytest.raises(RuntimeError, match="different"):
        jax.ffi.register_ffi_target("copy", pycapsule(library.bump))


def test_each_site_has_a_state_for_the_life_of_the_executable(library):
    alive = ctypes.c_int.in_dll(library, "counters_alive")
    count = ffi_call("count", INT, has_side_effect=True)
    f = jax.jit(lambda n: (count(), lax.fori_loop(0, n, lambda *_: count(), 0)))
    assert (f(3), f(4), alive.value) == ((1, 3), (2, 7), 2)
    del f
    jax.clear_caches()
    gc.collect()
    assert alive.value == 0


def test_a_handler_knows_its_device():
    for device in jax.devices():
        assert ffi_call("device_ordinal", INT)(jax.device_put(0, device)) == device.id


def test_threads_share_an_executable():
    f = jax.jit(lambda x: lax.fori_loop(0, 20000, lambda _, x: ffi_call("copy", x)(x) + 1, x))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(f, range(16))) == list(range(20000, 20016))


def test_untyped_conventions():
    x = np.int32(5)
    for version in (0, 1, 2, 3):
        assert ffi_call("untyped_sum", INT, custom_call_api_version=version)(x, x + 1) == 11
    call = ffi_call(
        "untyped_list", (INT, INT), custom_call_api_version=3, legacy_backend_config="a\0\2"
    )
    assert call(x) == (7, 3)
    failing = jax.jit(ffi_call("untyped_failure", INT, custom_call_api_version=2))
    for code, complaint in [(1, "untyped_failure: brief"), (2, "a complaint of some length")]:
        with pytest.raises(FAILURE, match=complaint):
            failing(np.int32(code))
    assert failing(np.int32(0)) == 0


def call_in_text(target, attributes, result="tuple<tensor<i32>>"):
    text = f"""
        func.func @other() {{ return }}
        func.func @main(%x: tensor<i32>) -> tensor<i32> {{
          %t = stablehlo.custom_call @{target}(%x) {{{attributes}}} : (tensor<i32>) -> {result}
          %y = stablehlo.get_tuple_element %t[0] : ({result}) -> tensor<i32>
          return %y : tensor<i32>
        }}"""
    return run_text(text, np.int32(6))[0]


def test_forms_that_jax_does_not_emit():
    assert call_in_text("untyped_single", "") == -6
    assert call_in_text("halve", "api_version = 4 : i32") == 3
    alias = """#stablehlo.output_operand_alias<
        output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>"""
    typed = f"api_version = 4 : i32, backend_config = {{a = 1}}, output_operand_aliases = [{alias}]"
    assert call_in_text("bump", typed, "tuple<tensor<i32>, tensor<f32>>") == 7
    with pytest.raises(FAILURE, match="the call to halve has called computations"):
        call_in_text("halve", "api_version = 4 : i32, called_computations = [@other]")


def test_a_side_effect_happens_once_even_with_batch_dimensions(library):
    digits = ctypes.c_int64.in_dll(library, "digits")
    digits.value = 0

    @jax.jit
    def append(x):
        with set_xla_metadata(num_batch_dims=1):
            return ffi_call("append_digit", x, has_side_effect=True)(x)

    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "i"), jax.P("i"))
    append(jax.device_put(np.int32([7, 8, 9]), rows)).block_until_ready()
    assert digits.value == 7


def test_a_rule_of_custom_partitioning_gives_a_handler_its_shard():
    def bump_first(x):
        return ffi_call("bump", x, input_output_aliases={0: 0})(x)

    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "i"), jax.P("i"))
    bump = custom_partitioning(bump_first)
    bump.def_partition(lambda mesh, *_: (mesh, bump_first, rows, (rows,)), sharding_rule="i -> i")
    x = jax.device_put(np.zeros(6, np.uint8), rows)
    assert_array_equal(jax.jit(bump)(x), [1, 0, 1, 0, 1, 0])


@pytest.mark.parametrize("batch", [(), (300,)])
def test_lapack(batch):
    """The matrices are too large for Sprat's own routines, or it has none."""
    a = normal((*batch, 150, 150), np.float64)
    gram = a @ a.mT + np.eye(150)
    with jax.enable_x64():
        assert_allclose(jnp.linalg.eigvalsh(gram), np.linalg.eigvalsh(gram), rtol=1e-10)
        assert_allclose(jnp.linalg.svdvals(a), np.linalg.svdvals(a), atol=1e-12)
        assert_allclose(jnp.linalg.eigvals(a).sum(-1), np.linalg.trace(a), atol=1e-10)


def test_the_example(fresh_python):
    example = ROOT / "examples" / "running_sum.py"
    script = f"import runpy; runpy.run_path({str(example)!r}, run_name='__main__')"
    assert fresh_python(script, JAX_PLATFORMS="sprat") == "[100. 101. 105. 114. 130.]"
