# The tasks of development. Each sets up what it needs.
#
#   make demo    run the example on Sprat beside XLA
#   make build   build the library that .venv imports
#   make test    run the C tests under ASan and UBSan, then the Python tests
#   make lint    check formatting, clang-tidy, ruff, mypy and the layers
#   make fuzz    check many random programs (SEEDS="first count")
#   make accuracy  measure the error of each math function
#   make format  reformat the C and the Python
#   make wheel   build a wheel into dist/

PYTHON ?= python3
JOBS ?= $(shell nproc)
CTEST_FLAGS ?= --output-on-failure
SEEDS ?= 1000 10000
BIN := .venv/bin
C_FILES = $(shell find src tests/c -name '*.[ch]' | sort)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
MAKEFLAGS += --no-print-directory

# $(call debian,TEST,PACKAGES) installs the packages unless the shell test passes.
debian = $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y $(2); }

.PHONY: demo build test test-c test-python fuzz accuracy lint format wheel clean
.PHONY: build-tools test-libraries lint-tools configure-tests

demo: build
	$(BIN)/python examples/pendulums.py

# .venv imports python/sprat in place, and the link there leads to the newest build.
build: .venv/installed build-tools
	cmake -S . -B build/release --log-level=WARNING
	cmake --build build/release --parallel $(JOBS)
	ln -sf ../../build/release/libsprat.so python/sprat/libsprat.so

test: test-c test-python

test-c: configure-tests
	cmake --build build/sanitized --parallel $(JOBS)
	ctest --test-dir build/sanitized --parallel $(JOBS) --no-tests=error $(CTEST_FLAGS)

test-python: build
	$(BIN)/python -m pytest

fuzz: build
	JAX_PLATFORMS=sprat $(BIN)/python tests/python/random_programs.py $(SEEDS)

accuracy: build
	JAX_PLATFORMS=sprat $(BIN)/python tools/measure_accuracy.py

lint: .venv/installed lint-tools configure-tests
	clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python tools/check_layers.py
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy python examples tools
	@echo clang-tidy
	@echo $(filter %.c,$(C_FILES)) | xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build/sanitized

format: .venv/installed lint-tools
	clang-format -i $(C_FILES)
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

wheel: .venv/installed build-tools
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

clean:
	rm -rf build dist python/sprat/libsprat.so

# Only the metadata is installed, for its entry point. A path file supplies the package.
.venv/installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-build-isolation --no-deps . \
	    --config-settings wheel.cmake=false --config-settings wheel.exclude='sprat/*'
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/sprat.pth"
	touch $@

configure-tests: build-tools test-libraries
	cmake -S . -B build/sanitized --log-level=WARNING -DSPRAT_TESTS=ON -DSPRAT_SANITIZE=ON

build-tools:
	@$(call debian,{ cmake --version && $(CC) --version; },cmake gcc libc6-dev)

test-libraries: build-tools
	@$(call debian,$(CC) -M -include cmocka.h -include Zydis/Zydis.h -xc /dev/null,libcmocka-dev libzydis-dev)

lint-tools:
	@$(call debian,{ clang-format --version && clang-tidy --version; },clang-format clang-tidy)
