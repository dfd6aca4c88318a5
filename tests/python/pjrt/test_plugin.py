"""Turning Sprat on and leaving it off, and the settings. Each case needs a process of its own."""

import re
import sys

import pytest
from standalone import execute

WHO_RUNS = """
for name, client in jax.extend.backend.backends().items():
    print(name, "sprat" in client.platform_version, client == jax.devices()[0].client)
"""
SPRAT_ALONE = "cpu True True"
BOTH = "cpu True True\nxla_cpu False False"


def who_runs(prologue=""):
    return f"import jax.extend, sprat\n{prologue}{WHO_RUNS}"


@pytest.mark.parametrize("variables", [{}, {"JAX_PLATFORMS": "cpu", "SPRAT_THREADS": "bad"}])
def test_installing_changes_nothing(fresh_python, variables):
    script = who_runs() + "print('libsprat' in open('/proc/self/maps').read())"
    assert fresh_python(script, **variables) == "cpu False True\nFalse"


@pytest.mark.parametrize(
    ("platforms", "expected"),
    [("sprat", SPRAT_ALONE), ("sprat,xla_cpu", BOTH), ("sprat,cpu", BOTH)],
)
def test_jax_platforms_turns_sprat_on(fresh_python, platforms, expected):
    assert fresh_python(who_runs(), JAX_PLATFORMS=platforms) == expected


@pytest.mark.parametrize("platforms", ["", "cpu", "sprat"])
def test_enable_turns_sprat_on_and_may_be_repeated(fresh_python, platforms):
    script = who_runs("sprat.enable(); sprat.enable(); jax.devices(); sprat.enable()")
    assert fresh_python(script, JAX_PLATFORMS=platforms) == BOTH


def setting(name, value):
    return f"jax.config.update({name!r}, {value!r})"


@pytest.mark.parametrize(
    ("platforms", "prologue", "expected"),
    [
        ("sprat", setting("jax_platforms", "cpu"), SPRAT_ALONE),
        ("sprat", setting("jax_platform_name", "cpu"), SPRAT_ALONE),
        ("sprat,cpu", setting("jax_platforms", "cpu,xla_cpu"), BOTH),
        ("sprat", setting("jax_platforms", None), BOTH),
        ("sprat", setting("jax_platforms", "xla_cpu"), "cpu False True"),
        ("cpu,sprat", setting("jax_platforms", "cpu"), "cpu False True"),
    ],
)
def test_a_script_that_asks_for_cpu_gets_what_the_variable_chose(
    fresh_python, platforms, prologue, expected
):
    assert fresh_python(who_runs(prologue), JAX_PLATFORMS=platforms) == expected


@pytest.mark.parametrize("variable", ["JAX_PLATFORMS", "JAX_PLATFORM_NAME"])
def test_so_does_one_that_sets_a_variable_before_it_imports_jax(variable):
    script = f"import os; os.environ[{variable!r}] = 'cpu'; {who_runs()}"
    output = execute(sys.executable, "-c", script, variables={"JAX_PLATFORMS": "sprat"})
    assert output.strip() == SPRAT_ALONE


def test_a_misspelled_variable_keeps_the_backend_from_starting(fresh_python):
    errors = fresh_python("jax.devices()", fails=True, JAX_PLATFORMS="sprat", SPRAT_CHECK_NAN="1")
    assert "unknown variable SPRAT_CHECK_NAN; the variables are SPRAT_TARGET, " in errors


def test_enabling_too_late_is_an_error(fresh_python):
    errors = fresh_python("import sprat; jax.devices(); sprat.enable()", fails=True)
    assert "JAX has already started without Sprat" in errors


TOO_OLD = "jax.__version__ = '0.9.12'"
TOO_NEW = "jax.__version__ = '0.100.0'"
CHANGED = "from jax._src import compiler; del compiler._cache_read"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"{TOO_OLD}; jax.devices()", "needs jax 0.10.2 or later, but this is 0.9.12"),
        (f"{TOO_OLD}; import sprat; sprat.enable()", "needs jax 0.10.2 or later"),
        (f"{TOO_NEW}; {CHANGED}; jax.devices()", "does not fit jax 0.100.0"),
    ],
)
def test_a_jax_that_does_not_fit_is_named(fresh_python, script, message):
    errors = fresh_python(script, fails=True, JAX_PLATFORMS="sprat")
    assert message in errors.split("\nRuntimeError: ")[-1]


def test_a_jax_that_does_not_fit_is_left_alone_unless_sprat_is_asked_for(fresh_python):
    script = f"import sys; sys.stderr = sys.stdout; {TOO_OLD}; print(jax.device_count())"
    assert fresh_python(script, JAX_PLATFORMS="cpu") == "1"


def test_an_untried_jax_runs_with_a_warning(fresh_python):
    script = f"import sys; sys.stderr = sys.stdout; {TOO_NEW}\n{who_runs()}"
    output = fresh_python(script, JAX_PLATFORMS="sprat")
    assert "may not fit jax 0.100.0" in output and output.endswith(SPRAT_ALONE)


def test_backends_can_be_cleared_and_device_counts_come_from_jax(fresh_python):
    script = """
        import jax.extend
        print(jax.device_count())
        jax.extend.backend.clear_backends()
        jax.config.update("jax_num_cpu_devices", 2)
        print(jax.device_count(), jax.device_put(np.int32(7), jax.devices()[1]))
        print("sprat" in jax.devices()[0].client.platform_version)
    """
    flags = "--xla_force_host_platform_device_count=5"
    assert fresh_python(script, JAX_PLATFORMS="sprat", XLA_FLAGS=flags) == "5\n2 7\nTrue"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("SPRAT_TARGET", "z80", '"z80"; the targets are x86-64-v3, x86-64-v4'),
        ("SPRAT_THREADS", "0", 'from 1 to 1024, not "0"'),
    ],
)
def test_a_bad_setting_is_explained(fresh_python, variable, value, message):
    errors = fresh_python("jax.devices()", fails=True, JAX_PLATFORMS="sprat", **{variable: value})
    assert variable in errors and message in errors


def test_the_wider_target_runs_or_names_the_missing_feature(fresh_python):
    with open("/proc/cpuinfo") as cpus:
        lacks_it = "avx512vl" not in cpus.read()
    output = fresh_python(
        "print(jax.numpy.arange(3) * 2)",
        fails=lacks_it,
        JAX_PLATFORMS="sprat",
        SPRAT_TARGET="x86-64-v4",
    )
    assert ("x86-64-v4 needs AVX-512" if lacks_it else "[0 2 4]") in output


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_sets_the_number_of_workers(fresh_python, threads):
    script = """
        import pathlib
        x = np.ones((512, 512), np.float32)
        assert (np.asarray(jax.jit(lambda x: x @ x)(x)) == 512).all()
        names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
        print(names.count("sprat-worker\\n"))
    """
    output = fresh_python(script, JAX_PLATFORMS="sprat", SPRAT_THREADS=str(threads))
    assert int(output) == threads - 1


def test_dumps_have_safe_unique_ordered_names(fresh_python, tmp_path):
    script = """
        def function(x):
            return jax.numpy.sin(x)
        function.__name__ = "../out side"
        jax.jit(function)(np.float32(1))
    """
    for _ in range(2):
        fresh_python(script, JAX_PLATFORMS="sprat", SPRAT_DUMP_DIR="new/dumps")
    first, second = sorted((tmp_path / "new/dumps").iterdir())
    assert re.fullmatch(r"0000-jit_+out_side", first.name)
    assert second.name == "0001" + first.name[4:]
    stages = sorted(first.iterdir())
    assert len(stages) > 3 and [int(stage.name[:2]) for stage in stages] == list(range(len(stages)))
    assert "sine" in stages[0].read_text()
    assert all(stage.read_text() == (second / stage.name).read_text() for stage in stages)


def test_a_dump_that_cannot_be_written_is_an_error(fresh_python, tmp_path):
    (tmp_path / "file").touch()
    script = "jax.numpy.sin(1.0)"
    errors = fresh_python(script, fails=True, JAX_PLATFORMS="sprat", SPRAT_DUMP_DIR="file")
    assert "dump_dir" in errors and "Not a directory" in errors
