"""`python -m sprat compare`."""

import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from sprat._compare.differences import difference
from sprat._compare.report import Record, render

SCRIPT = """
import os, sys
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
import jax, jax.numpy as jnp, numpy as np
from jax.experimental import io_callback
import sibling

@jax.jit(donate_argnums=0)
def step(x, key):
    return x + jax.random.key_data(key)[1], key

@jax.jit
def talk(x):
    jax.debug.print("talked", ordered=True)
    return x + io_callback(lambda: np.float32(np.random.rand()), x)

@jax.jit
def spoil(x):
    return jnp.sqrt(x)

@jax.jit
def shrink(x):
    return x * 2**-30 > 0

@jax.jit
def spread(x):
    return 2 * x, x.sum()

@jax.jit(compiler_options={"sprat_vectorize": "maybe"})
def refused(x):
    return x + 1

if __name__ == "__main__":
    print("started", sibling.WORD, *sys.argv[1:])
    x, key = jnp.zeros(3), jax.random.key(1)
    for _ in range(100):
        given, (x, key) = x, step(x, key)
        assert given.is_deleted()
    assert x[0] == 100
    step(jnp.zeros(5), key)
    talk(np.float32(1)), talk(np.float32(2))
    spoil(np.float32([-1, 4]))
    shrink(np.float32(1)), shrink(np.float32(2**-110))
    mesh = jax.make_mesh((2,), ("i",))
    spread(jax.device_put(np.arange(4.0), jax.NamedSharding(mesh, jax.P("i"))))
    assert refused(1.0) == 2
    jax.lax.scan(lambda total, y: (total + y, total), 0.0, x)
    jax.effects_barrier()
    raise ValueError("the end")
"""


def compare(folder, script, *arguments, options=(), **variables):
    (folder / "script.py").write_text(textwrap.dedent(script))
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("JAX_", "XLA_", "SPRAT_"))
    }
    command = [sys.executable, "-m", "sprat", "compare", *options, "script.py", *arguments]
    return subprocess.run(
        command, cwd=folder, env=inherited | variables, capture_output=True, text=True, timeout=300
    )


def row(done, label):
    """The cells after the label."""
    (line,) = [each for each in done.stdout.splitlines() if re.match(f"{label}[^:]*:?\\d*  ", each)]
    times = ["xla_compile", "compile", "_", "xla_run", "run", "_"]
    names = ["calls", "compared", *times, "absolute", "relative"]
    return dict(zip(names, re.split("  +", line)[1:], strict=True))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "sibling.py").write_text("WORD = 'beside'")
    # Sprat then keeps what XLA flushes, which is a difference that the report must find.
    return compare(folder, SCRIPT, "--eager", "x", JAX_PLATFORMS="sprat", SPRAT_FLUSH_DENORMALS="0")


def test_the_script_runs_once_as_python_would_run_it(done):
    assert done.stdout.startswith("started beside --eager x\ntalked\ntalked\n\n"), done.stderr
    assert done.returncode == 1 and "The script ended with status 1" in done.stdout
    assert "ValueError: the end" in done.stderr and "runpy" not in done.stderr


def test_each_signature_has_a_row_and_many_calls_are_sampled(done):
    many, single = row(done, r"step \(f32\[3\]\) at script.py"), row(done, r"step \(f32\[5\]\)")
    assert many["calls"] == "100" and 1 < int(many["compared"]) < 50 and single["calls"] == "1"
    for cell in ("xla_compile", "compile", "xla_run", "run"):
        assert re.fullmatch(r"[\d.]+ [um]?s", many[cell])


@pytest.mark.parametrize("label", [r"step \(f32\[3", "talk", "spoil", "spread", "scan", "eager"])
def test_the_same_inputs_give_no_difference(done, label):
    assert row(done, label)["absolute"] == "0"


def test_a_difference_in_a_later_call_is_found(done):
    assert row(done, "shrink")["absolute"] == row(done, "total")["absolute"] == "1"


def test_a_refusal_is_explained(done):
    assert row(done, "refused")["compared"] == "0"
    assert re.search(r"refused at script.py:\d+: Sprat refused it: .*maybe", done.stdout)


def test_a_script_may_turn_sprat_on_itself(tmp_path):
    script = """
    import sys, jax, sprat
    sprat.enable()
    for i in range(30):
        jax.numpy.negative(i)
    sys.exit(3)
    """
    done = compare(tmp_path, script, options=["--every-call", "--eager"])
    assert done.returncode == 3 and row(done, "negative at script.py")["compared"] == "30"


def test_files_of_one_name_are_told_apart_by_their_folders():
    places = ["/p/a/solve/base.py:3", "/p/b/solve/base.py:3", "/p/b/base.py:9", "/p/b/step.py:1"]
    text = render([Record("f", place) for place in places], 0, list_eager=False)
    shown = re.findall(r"f at (\S+)", text)
    assert shown == ["a/solve/base.py:3", "b/solve/base.py:3", "b/base.py:9", "step.py:1"]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([np.nan, np.inf, 0.0, 8], [-np.nan, np.inf, -0.0, 6], (2, 0.25)),
        ([np.nan], [1.0], (np.inf, np.inf)),
        ([np.inf], [-np.inf], (np.inf, np.inf)),
        ([2**62], [2**62 + 1], (1, 2**-62)),
        (np.int8([-128]), np.int8([127]), (255, 255 / 128)),
        ([4j], [1 + 4j], (1, 0.25)),
    ],
)
def test_differences(a, b, expected):
    assert difference([np.array(a)], [np.array(b)]) == expected


def test_a_script_finds_its_folder_and_the_platforms_that_it_asked_for(tmp_path):
    script = """
        import os, jax
        print(os.path.dirname(__file__))
        jax.jit(lambda x: x + 1)(jax.device_put(1.0, jax.devices("xla_cpu")[0]))
    """
    done = compare(tmp_path, script, JAX_PLATFORMS="sprat,xla_cpu")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, str(tmp_path))
