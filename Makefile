# Every target sets up what it needs in .venv. Set PYTHON to choose the interpreter.
# onnxruntime and scikit-image, which the benchmarks and the demo need, have no builds for a later one.
PYTHON ?= python$(shell cat .python-version)
LATEST_PYTHON ?= python3.15
BIN := .venv/bin
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find cpp python bench opencl -type f -not -path '*/__pycache__/*')
CXX_SOURCES := $(filter %.h %.cpp,$(SOURCES)) $(wildcard tests/*.cpp tools/*.c)
# Emulated and sanitized runs are slow, and cannot follow child processes.
KERNEL_TESTS := -m "not large and not process and not peers"
# For code that another run tests in full, on a CPU that might lack its instructions.
SAMPLE ?= --every 5
# Some tests take gigabytes, which limits the processes.
PYTEST = $(BIN)/pytest -n auto --maxprocesses 4 $(PYTEST_FLAGS)

.PHONY: demo test test-gpu test-gpu-kernels test-gles-minimums test-arm test-x86 test-sanitized test-latest
.PHONY: bench count-arm lint format clean

demo: .venv/installed ## Find look-alike patches in a photograph: make demo IMAGE=photo.jpg
	$(BIN)/python examples/find_patches.py $(if $(IMAGE),"$$IMAGE")

test: .venv/installed ## Test every target that this CPU can run
	$(PYTEST) -m "not gpu and not kernel_tools"

test-gpu: .venv/installed ## Test on OpenCL and OpenGL ES
	$(PYTEST) --glslang -m "gpu and not kernel_tools"

test-gpu-kernels: .venv/installed ## Run the GPU kernels under Oclgrind
	$(PYTEST) --targets=opencl -m kernel_tools

test-gles-minimums: .venv/installed ## Test on a device with only what OpenGL ES 3.1 promises
	$(PYTEST) --targets=gles --gles-minimums --glslang -m "gpu and not process"

test-arm: .venv/installed ## Test NEON under qemu
	tools/emulate aarch64 cortex-a53 -m pytest --targets neon $(KERNEL_TESTS) $(PYTEST_FLAGS)
	tools/emulate aarch64 neoverse-n1 -m pytest --targets neon,portable $(SAMPLE) $(KERNEL_TESTS) $(PYTEST_FLAGS)

test-x86: .venv/installed ## Test under qemu on CPUs without AVX and without AVX-512
	tools/emulate x86_64 Nehalem -m pytest --targets portable $(SAMPLE) $(KERNEL_TESTS) $(PYTEST_FLAGS)
	tools/emulate x86_64 Haswell -m pytest --targets avx2 $(SAMPLE) $(KERNEL_TESTS) $(PYTEST_FLAGS)

# llvmpipe is slow to build kernels there, so OpenGL ES has only the tests of plans and transfers.
test-sanitized: .venv/installed ## Test under AddressSanitizer and UBSan
	tools/sanitize -k "not gles or test_gpu_plan or round_trip" $(KERNEL_TESTS) $(PYTEST_FLAGS)

test-latest: ## Test a plain `pip install` on the latest Python
	$(LATEST_PYTHON) -m venv build/latest
	build/latest/bin/pip install -q --config-settings=build-dir=build/latest-native ".[bfloat16]" pytest
	build/latest/bin/pytest --targets portable -m "not large and not peers and not kernel_tools" \
		--ignore tests/test_demo.py $(PYTEST_FLAGS)

bench: .venv/installed .venv/extra-bench ## Race every peer
	$(BIN)/lanewise bench

count-arm: .venv/installed ## Count NEON instructions under qemu, and run llvm-mca on the hot loops
	tools/count $(or $(CASES),--acl) --json build/counts.json
	$(BIN)/python tools/hot_loops.py build/counts.json

lint: .venv/extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(CXX_SOURCES)

format: .venv/extra-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_SOURCES)

clean:
	rm -rf .venv build

# The build tools live in the environment, so that a rebuild compiles only what has changed.
.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q scikit-build-core pybind11 cmake ninja
	touch $@

INSTALL = PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install -q --no-build-isolation \
	--config-settings=build-dir=build/native

.venv/installed: .venv/tools $(SOURCES)
	@echo "Building lanewise; the first time takes a few minutes."
	$(INSTALL) ".[test]"
	touch $@

.venv/extra-%: .venv/installed
	$(INSTALL) ".[$*]"
	touch $@
