"""The setting profile_dir."""

import itertools
import re

SCRIPT = """
def scaled_exp(x):
    return 2 * jax.numpy.exp(x)
scaled_exp.__name__ = "two\\nlines"
jax.jit(scaled_exp)(np.ones(1 << 20, np.float32))
"""


def test_stages_and_functions_are_written_a_line_each(fresh_python, tmp_path):
    fresh_python(SCRIPT, JAX_PLATFORMS="sprat", SPRAT_PROFILE_DIR=".")
    (times,) = next(tmp_path.glob("compile-times-*.txt")).read_text().splitlines()
    assert re.fullmatch(r"jit_two_lines read=\d+( \w+=\d+)+ emit=\d+ package=\d+", times)

    lines = [line.split(" ", 2) for line in next(tmp_path.glob("perf-*.map")).open()]
    for (start, size, _), (next_start, _, _) in itertools.pairwise(lines):
        assert int(start, 16) + int(size, 16) == int(next_start, 16)
    assert re.search(r": exponential f32\[1048576\] at .*:\d+$", lines[-1][2])


LOOP = """
def step(_, x):
    y = jax.numpy.tanh(x) + 1
    return y - (y * y).sum()
jax.jit(lambda x: jax.lax.fori_loop(0, 99, step, x))(np.ones(500, np.float32))
"""


def test_serial_loops_are_named_by_their_heaviest_operation_and_line(fresh_python, tmp_path):
    fresh_python(LOOP, JAX_PLATFORMS="sprat", SPRAT_PROFILE_DIR=".")
    names = next(tmp_path.glob("perf-*.map")).read_text()
    tanh, total, loop = (
        int(re.search(rf": {name} at .*:(\d+)$", names, re.MULTILINE)[1])
        for name in (r"tanh f32\[500\]", r"reduce_unordered f32", "for")
    )
    assert (total, loop) == (tanh + 1, tanh + 2)


def test_a_missing_folder_is_named(fresh_python):
    errors = fresh_python(SCRIPT, fails=True, JAX_PLATFORMS="sprat", SPRAT_PROFILE_DIR="nowhere")
    assert "cannot write in nowhere, as the setting profile_dir asks" in errors
