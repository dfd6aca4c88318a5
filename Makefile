# The tasks of development. Each sets up what it needs.
#
#   make demo    run the example on Sprat beside XLA
#   make bench   time the programs in bench/ on Sprat beside XLA
#   make bench-libraries  the same for ten jobs with real libraries, which it installs
#   make build   build the libraries, the command, and the extension module that .venv imports
#   make test    run the C tests under ASan, UBSan and TSan, then the Python tests
#   make test-aarch64  cross-compile, and run the C tests under QEMU (AARCH64_TESTS=test_math)
#   make export-tools  install the compilers for the tests of exported C that are otherwise skipped
#   make sycl    build, with the module for the target sycl (SYCL_ROOT=a oneAPI installation)
#   make test-opencl, make test-sycl  run the tests of devices on that platform (DEVICE_TESTS=...)
#   make test-gpu  on an NVIDIA GPU, run those and the suites in SUITES, and time XLA there too
#   make lint    check formatting, clang-tidy, ruff, mypy and the layers
#   make fuzz    fuzz each parser with libFuzzer (PARSERS="bytecode npy" FUZZ_SECONDS=600)
#   make random-programs  check many random programs against NumPy (SEEDS="first count")
#   make accuracy  measure the error of each math function
#   make standalone  train examples/spirals.py, run it from C, and measure what that costs
#   make format  reformat the C and the Python
#   make wheel   build the sdist, and from it an audited wheel, into dist/
#   make newest-jax  install that wheel beside the newest JAX, in build/newest

PYTHON ?= python3
# The newest JAX needs Python 3.12 or later. Name one, or micromamba fetches one.
NEWER_PYTHON ?= build/python/bin/python
JOBS ?= $(shell nproc)
CTEST_FLAGS ?= --output-on-failure
SEEDS ?= 1000 10000
PARSERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
AARCH64_TESTS ?= $(basename $(notdir $(wildcard tests/c/*/test_*.c)))
AARCH64_ROOT := $(CURDIR)/build/aarch64/root
SYCL_ROOT ?= $(CURDIR)/build/oneapi
DEVICE_TESTS ?= $(patsubst %,tests/python/gpu/test_gpu_%.py,calls collectives schedules)
SUITES ?= ../shared
CUDA_MAJOR ?= 13
XLA_GPU := $(CURDIR)/build/xla-cuda$(CUDA_MAJOR)
WITH_NVRTC = LD_LIBRARY_PATH="$$(dirname '$(XLA_GPU)'/nvidia/*/lib/libnvrtc.so.$(CUDA_MAJOR))$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
ON_GPU = $(WITH_NVRTC) JAX_PLATFORMS=sprat SPRAT_TARGET=cuda
BIN := .venv/bin
C_FILES = $(shell find include src python/native tests/c tests/fuzz examples tools -name '*.[ch]' | sort)
DEVICE_FILES = $(wildcard src/runtime/gpu/*.cc tests/python/support/gpu/*)
# clang-tidy needs the flags that CMake gives a file, and it does not build these two.
BUILT_FILES = $(filter-out examples/running_sum.c examples/cartpole.c,$(filter %.c,$(C_FILES)))
COMPILER_FILES = $(shell find $(addprefix src/,tensor reader passes plan kernel lower emit compiler) -name '*.c')
THREAD_TESTS := test_jit_state test_devices test_cancel
WITH_PYTHON := -DSPRAT_PYTHON=ON -DPython_EXECUTABLE='$(CURDIR)/$(BIN)/python'
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
MAKEFLAGS += --no-print-directory

# $(call debian,TEST,PACKAGES) installs the packages unless the shell test passes.
debian = $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y $(2); }

.PHONY: demo bench bench-libraries build test test-c test-python fuzz random-programs accuracy standalone lint format wheel clean
.PHONY: build-tools python-headers test-libraries test-programs lint-tools fuzz-tools
.PHONY: test-aarch64 aarch64-tools newest-jax export-tools
.PHONY: sycl test-opencl test-sycl test-gpu opencl-tools all-tools

demo: build
	$(BIN)/python examples/pendulums.py

bench: build
	$(BIN)/python bench/run.py $(BENCH_FLAGS)

bench-libraries: wheel
	$(PYTHON) -m venv build/libraries
	build/libraries/bin/pip install --quiet -r bench/libraries.txt
	build/libraries/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl
	build/libraries/bin/python bench/compare.py --workloads bench/libraries.py $(BENCH_FLAGS)

# .venv imports python/sprat in place, and the links there lead to the newest build.
build: build-tools python-headers
	cmake -S . -B build/release --log-level=WARNING $(WITH_PYTHON)
	cmake --build build/release --parallel $(JOBS)
	ln -sf ../../build/release/libsprat.so ../../build/release/_native.abi3.so python/sprat/
	ln -sf ../../build/release/sprat $(BIN)/

test: test-c test-python

test-c: test-libraries test-programs
	cmake -S . -B build/sanitized --log-level=WARNING -DSPRAT_TESTS=ON -DSPRAT_SANITIZE=ON
	cmake --build build/sanitized --parallel $(JOBS)
	ctest --test-dir build/sanitized --parallel $(JOBS) --no-tests=error $(CTEST_FLAGS)
	cmake -S . -B build/threads --log-level=WARNING -DSPRAT_TESTS=ON -DSPRAT_SANITIZE=thread
	cmake --build build/threads --parallel $(JOBS) --target $(THREAD_TESTS)
	ctest --test-dir build/threads --no-tests=error $(CTEST_FLAGS) \
	    -R "^($$(echo $(THREAD_TESTS) | tr ' ' '|'))$$"

test-python: build test-programs
	$(BIN)/python -m pytest

# With assertions. tools/check_vectors.py uses the command that this builds.
test-aarch64: test-libraries aarch64-tools $(AARCH64_ROOT)
	cmake -S . -B build/aarch64 --log-level=WARNING --toolchain cmake/aarch64.cmake -DSPRAT_TESTS=ON \
	    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O1 -DCMAKE_PREFIX_PATH='$(AARCH64_ROOT)/usr'
	cmake --build build/aarch64 --parallel $(JOBS) --target sprat_command $(AARCH64_TESTS)
	TEST_EMULATED=1 QEMU_SET_ENV='LD_LIBRARY_PATH=$(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu' \
	    ctest --test-dir build/aarch64 --parallel $(JOBS) --no-tests=error $(CTEST_FLAGS) \
	    -R "^($$(echo $(AARCH64_TESTS) | tr ' ' '|'))$$"

sycl: build | $(SYCL_ROOT)
	@$(call debian,c++ --version,g++)
	cmake -S . -B build/release --log-level=WARNING -U 'SYCL_*' -DSPRAT_SYCL=ON -DSYCL_ROOT='$(SYCL_ROOT)'
	cmake --build build/release --parallel $(JOBS)

test-opencl: build test-programs opencl-tools
	TEST_TARGET=opencl $(BIN)/python -m pytest $(DEVICE_TESTS)

test-sycl: sycl test-programs
	PATH="$$PATH:$(SYCL_ROOT)/bin" LD_LIBRARY_PATH="$(SYCL_ROOT)/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	    TEST_TARGET=sycl $(BIN)/python -m pytest $(DEVICE_TESTS)

# DLPack would give the host a pointer into the GPU's memory.
test-gpu: build test-programs
	$(BIN)/sprat targets | grep '^cuda ' | tee /dev/stderr | grep -qv 'needs an NVIDIA GPU'
	$(MAKE) '$(XLA_GPU)'
	$(WITH_NVRTC) TEST_TARGET=cuda $(BIN)/python -m pytest $(DEVICE_TESTS)
	$(ON_GPU) $(BIN)/python -m pytest -p no:cacheprovider -k 'not dlpack' \
	    $(patsubst %,$(SUITES)/acceptance/test_%.py,first_hour callbacks ffi devices)
	$(ON_GPU) $(BIN)/python $(SUITES)/conformance/run_vectors.py --allow 22
	$(ON_GPU) PYTHONPATH='$(XLA_GPU)' JAX_DEFAULT_MATMUL_PRECISION=highest \
	    $(BIN)/python bench/compare.py --peer cuda

fuzz: build fuzz-tools
	cmake -S . -B build/fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang -DSPRAT_SANITIZE=fuzzer
	cmake --build build/fuzz --parallel $(JOBS) --target $(PARSERS:%=fuzz_%)
	JAX_PLATFORMS=cpu $(BIN)/python tests/fuzz/make_seeds.py build/fuzz/corpus $(PARSERS)
	for parser in $(PARSERS); do \
	    build/fuzz/fuzz_$$parser build/fuzz/corpus/$$parser -max_total_time=$(FUZZ_SECONDS) \
	        -max_len=16384 -timeout=60 -malloc_limit_mb=512 -print_final_stats=1 \
	        -artifact_prefix=build/fuzz/$$parser- || exit; \
	done

random-programs: build
	JAX_PLATFORMS=sprat $(BIN)/python tests/python/support/random_programs.py $(SEEDS)

accuracy: build
	JAX_PLATFORMS=sprat $(BIN)/python tools/measure_accuracy.py

standalone: build
	cmake --build build/release --target spirals measure_standalone
	JAX_PLATFORMS=sprat $(BIN)/python examples/spirals.py build/spirals.sprat
	build/release/spirals build/spirals.sprat -0.21 0.45
	build/release/measure_standalone build/spirals.sprat \
	    build/release/spirals build/spirals.sprat -0.21 0.45

lint: lint-tools test-libraries test-programs python-headers
	cmake -S . -B build/lint --log-level=WARNING -DSPRAT_TESTS=ON -DCMAKE_BUILD_TYPE=Debug $(WITH_PYTHON)
	clang-format --dry-run --Werror $(C_FILES) $(DEVICE_FILES)
	$(BIN)/python tools/check_layers.py
	clang-query -f tools/argument_order.query -p build/lint $(COMPILER_FILES) | \
	    awk '{ print; last = $$0 } END { exit last != "0 matches." }'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy python bench examples tools
	@echo clang-tidy
	@echo $(BUILT_FILES) | xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build/lint

format: .venv/installed lint-tools
	clang-format -i $(C_FILES) $(DEVICE_FILES)
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

wheel: build-tools python-headers
	rm -rf dist build/wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BIN)/python -m build --no-isolation --outdir build/wheel
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl
	mv build/wheel/*.tar.gz dist
	test "$$(stat --format %s dist/*-abi3-manylinux*.whl)" -lt 3000000

newest-jax: wheel $(filter build/%,$(NEWER_PYTHON))
	$(NEWER_PYTHON) -m venv build/newest
	build/newest/bin/pip install --quiet --upgrade jax flatbuffers pytest scipy
	build/newest/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl

build/python/bin/python:
	micromamba create --yes --quiet --prefix '$(CURDIR)/build/python' --channel conda-forge python=3.13

clean:
	rm -rf build dist python/sprat/*.so

# Only the metadata is installed, for its entry point. A path file supplies the package.
.venv/installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-build-isolation --no-deps . \
	    --config-settings wheel.cmake=false --config-settings wheel.py-api=py3 \
	    --config-settings wheel.exclude='sprat/*'
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/sprat.pth"
	touch $@

all-tools: test-libraries test-programs lint-tools aarch64-tools export-tools opencl-tools

build-tools:
	@$(call debian,{ cmake --version && $(CC) --version; },cmake gcc libc6-dev)

python-headers: .venv/installed
	@$(call debian,test -f "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h",python3-dev)

test-libraries: build-tools
	@$(call debian,$(CC) -M -include cmocka.h -include Zydis/Zydis.h -xc /dev/null,libcmocka-dev libzydis-dev)

test-programs:
	@$(call debian,{ pkg-config --version && mpirun --version && pkg-config ompi-c; },pkg-config openmpi-bin libopenmpi-dev)
	@$(call debian,/sbin/ldconfig -p | grep libopenblas.so.0,libopenblas0)
	@$(call debian,c++ --version,g++)

# Intel's compiler and its driver for CPUs, under Intel's licence: 3.4 GB.
$(SYCL_ROOT):
	micromamba create --yes --quiet --prefix '$@' --channel conda-forge dpcpp_linux-64=2025.3 intel-opencl-rt

# XLA's GPU backend brings NVRTC. It stays out of .venv, where it would become JAX's default.
$(XLA_GPU): | .venv/installed
	$(BIN)/pip install --quiet --target '$@' \
	    "jax-cuda$(CUDA_MAJOR)-plugin[with-cuda]==$$($(BIN)/python -c 'import jax; print(jax.__version__)')"

opencl-tools: test-programs
	@$(call debian,{ pkg-config OpenCL && ls /etc/OpenCL/vendors/*.icd; },ocl-icd-opencl-dev pocl-opencl-icd)

fuzz-tools:
	@$(call debian,test -f "$$(clang -print-runtime-dir)/libclang_rt.fuzzer-$$(uname -m).a",clang libclang-rt-dev)

aarch64-tools:
	@$(call debian,{ aarch64-linux-gnu-gcc -print-file-name=libc.so | grep / && qemu-aarch64 --version; },gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)

export-tools:
	@$(call debian,{ clang --version && qemu-arm --version && arm-none-eabi-gcc -print-file-name=libm.a | grep /; },--no-install-recommends clang qemu-user gcc-arm-none-eabi libnewlib-arm-none-eabi)

# The tests' libraries are only unpacked, so that the system needs no second architecture.
$(AARCH64_ROOT):
	mkdir -p '$@.apt/partial'
	cd '$@.apt' && for words in update 'download libcmocka0 libcmocka-dev libzydis4.0 libzydis-dev libzycore1.4'; do \
	    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$$PWD" \
	        -o Dir::State::Lists="$$PWD" -o Dir::State::status=/dev/null $$words || exit; \
	done && for package in *.deb; do dpkg -x $$package root || exit; done
	mv '$@.apt/root' '$@' && rm -r '$@.apt'

lint-tools:
	@$(call debian,{ clang-format --version && clang-tidy --version && clang-query --version; },clang-format clang-tidy clang-tools)
