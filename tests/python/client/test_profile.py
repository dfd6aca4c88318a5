"""The setting profile_dir."""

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

    entry, kernel = next(tmp_path.glob("perf-*.map")).read_text().splitlines()
    (start, size, _), (next_start, _, name) = entry.split(" ", 2), kernel.split(" ", 2)
    assert int(start, 16) + int(size, 16) == int(next_start, 16)
    assert re.search(r": multiply f32\[1048576\] at .*:\d+$", name)


def test_a_missing_folder_is_named(fresh_python):
    errors = fresh_python(SCRIPT, fails=True, JAX_PLATFORMS="sprat", SPRAT_PROFILE_DIR="nowhere")
    assert "cannot write in nowhere, as the setting profile_dir asks" in errors
