"""Finding OpenCL, SYCL and CUDA, doing without them, and what Sprat assumes of their APIs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mock_cuda
import pytest

CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
ADD_ONE = "jax.jit(lambda x: x + 1)(np.ones(3))"


def listing(**variables):
    command = shutil.which("sprat", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    text = subprocess.check_output([command, "targets"], env=os.environ | variables, text=True)
    return dict(line.split(maxsplit=1) for line in text.splitlines())


def test_targets_lists_the_devices(mock_cuda_folder):
    lines = listing(LD_LIBRARY_PATH=str(mock_cuda_folder))
    assert lines["cuda"] == lines["cuda-sm90"] == "runs here, on Mock 0; Mock 1"
    assert lines["cuda-sm100"].endswith("cannot run on Mock 0, which is sm90")


def test_what_is_missing_says_what_to_install(mock_cuda_folder, tmp_path):
    lines = listing(
        LD_LIBRARY_PATH=str(mock_cuda_folder),
        MOCK_CUDA_HAS_NO_DEVICE="1",
        OCL_ICD_VENDORS=str(tmp_path),
        OCL_ICD_FILENAMES="",
    )
    assert re.match("does not run here: .*install .*pocl-opencl-icd", lines["opencl"])
    assert re.match("does not run here: .*install .*(make sycl|intel-opencl-rt)", lines["sycl"])
    assert re.match("does not run here: .*install the driver.*error 100", lines["cuda"])


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("MOCK_CUDA_HAS_NO_DEVICE", "needs an NVIDIA GPU and its driver: install"),
        ("MOCK_NVRTC_FAILS", "NVRTC could not build the kernels: error 6\nthe mock's compiler"),
    ],
)
def test_a_fault_of_the_platform_reaches_jax(mock_cuda_folder, fresh_python, fault, complaint):
    variables = {"LD_LIBRARY_PATH": str(mock_cuda_folder), fault: "1", "SPRAT_TARGET": "cuda"}
    assert complaint in fresh_python(ADD_ONE, fails=True, JAX_PLATFORMS="sprat", **variables)


def test_a_program_compiled_without_the_device_runs_on_it(mock_cuda_folder, fresh_python):
    compile_only = """
        import sprat
        lowered = jax.jit(lambda x: (x @ x).sum(axis=0)).lower(np.ones((40, 40), np.float32))
        for name in ["opencl", "sycl", "cuda-sm90", "cuda-sm120"]:
            sprat.CompileOnlyClient(sprat.Topology(name)).compile(lowered).save(name)
        print([name in open("/proc/self/maps").read() for name in ("libcuda", "OpenCL", "sycl")])
    """
    run = """
        import sprat
        load = lambda name: sprat.Client().load(sprat.Executable.load(name))
        print(set(load("cuda-sm90")(np.ones((40, 40), np.float32))[0].tolist()))
        try:
            load("cuda-sm120")
        except sprat.Error as error:
            print(error)
    """
    assert fresh_python(compile_only) == "[False, False, False]"
    total, refusal = fresh_python(run, LD_LIBRARY_PATH=str(mock_cuda_folder)).splitlines()
    assert total == "{1600.0}"
    assert refusal.endswith("code for cuda-sm120 cannot run on Mock 0, which is sm90")


@pytest.mark.parametrize(("platform", "header"), [("OPENCL", "CL/cl.h"), ("CUDA", "nvrtc.h")])
def test_declarations_agree_with_the_real_headers(platform, header, tmp_path):
    compiler = ["c++", "-std=c++17", "-fsyntax-only", "-idirafter", CUDA_HEADERS]
    if subprocess.run([*compiler, "-include", header, "-xc++", os.devnull]).returncode:
        pytest.skip(f"there is no {header}")
    ours = (mock_cuda.PRODUCT / "runtime/gpu/opencl_api.h").read_text()
    checks = [f"SAME(OPEN{name}, {name})\n" for name in re.findall(r"OPEN(CL_\w+) =", ours)]
    assert checks
    (tmp_path / "opencl_constants.h").write_text("".join(checks))
    flags = [f"-DFOR_{platform}", f"-I{mock_cuda.PRODUCT}", f"-I{tmp_path}"]
    subprocess.run([*compiler, *flags, mock_cuda.SOURCES / "declarations.cc"], check=True)
