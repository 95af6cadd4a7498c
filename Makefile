# Everyday commands. Each installs the Debian packages that it lacks; CMake does the building.
JOBS ?= $(shell nproc)
# These end up in a wheel, with their licences.
LIBRARIES := libboost-graph-dev libtbb-dev libeigen3-dev libsleef-dev libprotobuf-dev libfmt-dev \
	libcli11-dev nlohmann-json3-dev zlib1g-dev libisal-dev libfarmhash-dev libre2-dev libsnappy-dev \
	libjpeg62-turbo-dev libpng-dev libgif-dev libwebp-dev libicu-dev libhighwayhash-dev libzstd-dev \
	node-dagre-layout
PACKAGES := g++ cmake ninja-build ccache protobuf-compiler libgmock-dev libbenchmark-dev \
	librapidcheck-dev llvm-dev $(LIBRARIES)
# For the tests under another allocator, on an older processor, and of proofs by a solver.
TEST_PACKAGES := libjemalloc2 libtcmalloc-minimal4 qemu-user z3
CLANG_PACKAGES := clang-19 libclang-rt-19-dev lld-19 llvm-19
BUILD := cmake --build --preset release --parallel $(JOBS)
CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cc' '*.cuh')
PROTOBUF_HEADERS = $(patsubst %.proto,%.pb.h,$(wildcard formats/*/*.proto))
DEV_ENV := build/venv-dev
TF_ENV := build/venv-tensorflow
ONNX_RACE_ENV := build/venv-onnx-race
TORCH_ENV := build/env-torch
WHEEL_ENV := build/venv-wheel
BUNDLE_ENV := build-bundle/venv
# The Python 3.12, with its headers, that the bundle's module is built for.
BUNDLE_PYTHON ?= build-bundle/python-3.12/bin/python
IN_PLACE := PYTHONPATH=$(abspath build/python)

.PHONY: program demo test dev test-tensorflow test-pytorch test-pretrained pretrained package models race onnx-race time-models bench gpu-bundle lint format fixtures \
	wheel test-wheel sanitize fuzz op-docs configure configure-python configure-bundle clean

program: configure
	$(BUILD) --target headrace_program

demo: configure
	$(BUILD) --target headrace_demo
	build/bin/headrace_demo

test: configure-python
	@scripts/install-packages $(TEST_PACKAGES)
	$(BUILD)
	ctest --preset release --parallel $(JOBS)
	$(IN_PLACE) $(DEV_ENV)/bin/pytest

# After an edit of a pass, in seconds: make dev TESTS='Simplify.*'
TESTS := *
dev:
	@scripts/install-packages $(PACKAGES)
	@test -f build-dev/build.ninja || cmake --preset dev
	cmake --build --preset dev --parallel $(JOBS)
	build-dev/bin/headrace_tests --gtest_brief=1 --gtest_filter='$(TESTS)'

# The tests that need TensorFlow itself, which `make test` skips.
test-tensorflow: package $(TF_ENV)
	$(IN_PLACE) $(TF_ENV)/bin/pytest $(shell find test/python -name 'test*_with_tensorflow.py') \
		test/python/test_models.py test/python/test_control_flow_export.py \
		test/python/test_process_environment.py

# The same for PyTorch.
test-pytorch: package $(TORCH_ENV)
	$(IN_PLACE) $(TORCH_ENV)/bin/python -m pytest test/python/training/test_with_pytorch.py

# The tests on pretrained ONNX models, which `make test` skips until those are there.
test-pretrained: package pretrained
	$(IN_PLACE) $(DEV_ENV)/bin/pytest test/python/onnx_models/test_real_models.py \
		test/python/test_docs.py::test_tutorial_on_the_pretrained_model

# Downloads or exports those models, 1.1 GB, to build/pretrained.
pretrained: $(TORCH_ENV)
	$(TORCH_ENV)/bin/python bench/race/export_pretrained.py

# The Python package, left in build/python for PYTHONPATH.
package: configure-python
	$(BUILD) --target _native

# A manylinux wheel in dist/, for python3 or another: make wheel PYTHON=python3.13
PYTHON := python3
wheel: $(WHEEL_ENV)
	@scripts/install-packages $(PACKAGES)
	PATH=$(abspath $(WHEEL_ENV))/bin:$$PATH scripts/build-wheel $(PYTHON) dist $(LIBRARIES) libtinfo6 \
		llvm-$$(llvm-config --version | cut -d. -f1)

# Installs that wheel in a bare Debian root, beside conda's oneTBB, and elsewhere.
test-wheel: wheel
	@scripts/install-packages debootstrap qemu-user valgrind
	$(WHEEL_ENV)/bin/pytest test/wheel

# Exports three large models with seeded weights to build/models, for the race and a test.
# Their expected outputs come from TensorFlow's own kernels, without oneDNN's rewrites.
models: $(TF_ENV)
	TF_ENABLE_ONEDNN_OPTS=0 $(TF_ENV)/bin/python -m bench.race.export_models

# make race ARGS="--only Bincount"
race: package $(TF_ENV)
	$(IN_PLACE) $(TF_ENV)/bin/python -m bench.race $(ARGS)

# Against ONNX Runtime and OpenVINO, after `make pretrained`. OpenVINO's dependencies are left out,
# since one of them reports usage.
onnx-race: package $(ONNX_RACE_ENV)
	$(ONNX_RACE_ENV)/bin/pip install --quiet --no-deps openvino==2026.5.1
	$(IN_PLACE) $(ONNX_RACE_ENV)/bin/python -m bench.onnx_race $(ARGS)

# Only our own time for each model of the race, for tuning: make time-models ARGS="--only kws"
time-models: package
	$(IN_PLACE) $(DEV_ENV)/bin/python -m bench.race.time_models $(ARGS)

# make bench ARGS=--benchmark_filter=filter_chain
bench: configure
	$(BUILD) --target headrace_bench
	build/bin/headrace_bench --benchmark_min_time=0.2 $(ARGS)

# The C++ tests under AddressSanitizer, LeakSanitizer and UBSan, and then under ThreadSanitizer.
SANITIZERS := address thread
sanitize:
	@scripts/install-packages $(PACKAGES) $(CLANG_PACKAGES)
	for preset in $(SANITIZERS); do cmake --preset $$preset && \
		cmake --build --preset $$preset --parallel $(JOBS) && \
		ctest --preset $$preset --parallel $(JOBS) || exit; done

# Fuzzes each target of test/fuzz for a minute: make fuzz TARGET=npy SECONDS=600
TARGET := $(basename $(notdir $(wildcard test/fuzz/*.cc)))
SECONDS := 60
fuzz:
	@scripts/install-packages $(PACKAGES) $(CLANG_PACKAGES) git
	@test -f build-address/build.ninja || cmake --preset address
	cmake --build build-address --parallel $(JOBS) --target $(addprefix fuzz_,$(TARGET))
	for target in $(TARGET); do scripts/fuzz build-address $(SECONDS) $$target || exit; done

# A folder to copy to a machine with a GPU, where its script `check` tests and times the back end.
gpu-bundle: configure-bundle
	cmake --build --preset bundle --parallel $(JOBS)
	scripts/pack-gpu-bundle build-bundle dist/gpu-bundle

lint: configure-python
	scripts/install-packages git clang-format-19 clang-tidy-22
	clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(DEV_ENV)/bin/ruff format --check
	$(DEV_ENV)/bin/ruff check
	$(DEV_ENV)/bin/mypy
	$(BUILD) --target $(PROTOBUF_HEADERS)
	run-clang-tidy-22 -quiet -j $(JOBS) -p build '^(?!.*\.pb\.cc$$)'

format: $(DEV_ENV)
	scripts/install-packages git clang-format-19
	clang-format-19 -i $(CXX_FILES)
	$(DEV_ENV)/bin/ruff format

# Records the tests' expected values again, with TensorFlow.
fixtures: $(TF_ENV)
	$(TF_ENV)/bin/python test/ops/record_cases.py
	$(TF_ENV)/bin/python test/ops/record_sessions.py
	$(TF_ENV)/bin/python test/data/record_graphs.py
	$(TF_ENV)/bin/python test/data/record_loops.py
	$(TF_ENV)/bin/python test/data/record_control_flow.py
	$(TF_ENV)/bin/python test/data/record_pipelines.py
	$(TF_ENV)/bin/python test/data/record_saved_models.py
	$(TF_ENV)/bin/python test/data/record_encoder.py
	$(TF_ENV)/bin/python test/data/record_onnx.py
	$(TF_ENV)/bin/python test/data/record_sparse.py
	$(TF_ENV)/bin/python test/data/record_stages.py

# Writes the op reference again. A test fails while it is stale.
op-docs: program
	build/bin/headrace ops --markdown > docs/reference/ops.md

configure:
	@scripts/install-packages $(PACKAGES)
	@test -f build/build.ninja || cmake --preset release

configure-python: configure $(DEV_ENV)
	@grep -q _native build/build.ninja || \
		cmake --preset release -DHEADRACE_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(DEV_ENV))/bin/python

configure-bundle: $(BUNDLE_ENV)
	@scripts/install-packages $(filter-out llvm-dev,$(PACKAGES)) patchelf icu-devtools
	cmake --preset bundle -DPython_EXECUTABLE=$(abspath $(BUNDLE_ENV))/bin/python
	@grep -q libheadrace_cuda.so build-bundle/build.ninja || \
		{ echo "The bundle needs the CUDA toolkit, and CMake did not find it." >&2; exit 1; }

build-bundle/python-3.12/bin/python:
	@command -v micromamba >/dev/null || { echo "The bundle needs Python 3.12. Install micromamba," \
		"which fetches it from conda-forge, or name one: make gpu-bundle BUNDLE_PYTHON=python3.12" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath build-bundle/python-3.12) --channel conda-forge python=3.12

$(BUNDLE_ENV): requirements/bundle.txt | $(filter build-bundle/%,$(BUNDLE_PYTHON))
	@$(BUNDLE_PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 12))' || \
		{ echo "BUNDLE_PYTHON must be Python 3.12, and $(BUNDLE_PYTHON) is not." >&2; exit 1; }
	$(BUNDLE_PYTHON) -m venv $@
	$@/bin/pip install --quiet --requirement $<
	touch $@

# conda-forge has a PyTorch for the CPU alone, a tenth of the size of PyPI's.
$(TORCH_ENV): requirements/torch.txt
	@command -v micromamba >/dev/null || { echo "Exporting from PyTorch needs micromamba." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge \
		python=3.11 pytorch-cpu=2.13.0 'torchvision=0.28.0=cpu*' pip
	$@/bin/python -m pip install --quiet --requirement $<
	touch $@

build/venv-%: requirements/%.txt
	scripts/install-packages python3-venv python3-dev
	python3 -m venv $@
	$@/bin/pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf build $(addprefix build-,debug dev address thread bundle wheel) dist/gpu-bundle
