# Each target installs what it needs: system packages, and Python packages into .venv.

PYTHON ?= python3
WERROR ?= OFF
BENCH_FLAGS ?=
FUZZ_FLAGS ?=
SANITIZERS ?= address,undefined thread

BIN := .venv/bin
FUZZ_BUILD := build/address,undefined,fuzzer-no-link
CXX_SOURCES = $(shell find src tests bench examples -name '*.cc' -o -name '*.h')

export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build demo test interop sanitize fuzz lint format bench wheel clean packages

build: .venv/build.installed | packages
	@echo "Building lakewake. The first time takes a few minutes."
	@$(BIN)/pip install --quiet --no-build-isolation --no-deps . -Cbuild-dir=build -Cbuild.targets=_core \
		-Ccmake.define.LAKEWAKE_DEVELOP=ON -Ccmake.define.LAKEWAKE_WERROR=$(WERROR)

demo: build
	@$(BIN)/lakewake demo

test: build .venv/test.installed .venv/dbt.installed
	cmake --build build
	build/unit_tests --gtest_brief=1
	$(BIN)/pytest --quiet --numprocesses=auto
	$(BIN)/pytest --quiet --numprocesses=auto tests/adapter

interop: build .venv/test.installed .venv/spark.installed .venv/services.installed
	scripts/install-packages spark
	scripts/install-packages services
	$(BIN)/pytest --quiet --numprocesses=auto --dist=loadfile tests/services
	$(BIN)/pytest --quiet tests/interop/test_spark.py
	$(BIN)/pytest --quiet tests/interop/test_spark_source.py

# Arrow's own pool would hide our mistakes, and its code is not instrumented.
sanitize fuzz: export ARROW_DEFAULT_MEMORY_POOL := system
sanitize fuzz: export TSAN_OPTIONS := ignore_noninstrumented_modules=1

sanitize: $(SANITIZERS:%=build/%/build.ninja)
	for kind in $(SANITIZERS); do \
		cmake --build build/$$kind --target unit_tests && build/$$kind/unit_tests --gtest_brief=1 || exit 1; done

fuzz: build $(FUZZ_BUILD)/build.ninja .venv/test.installed
	cmake --build $(FUZZ_BUILD) --target fuzz
	PYTHONPATH=tests $(BIN)/python tests/fuzz/run.py $(FUZZ_BUILD)/fuzz $(FUZZ_FLAGS)

build/%/build.ninja: | .venv/build.installed
	scripts/install-packages sanitize
	CC=clang-19 CXX=clang++-19 cmake -B build/$* -G Ninja -DLAKEWAKE_DEVELOP=ON -DLAKEWAKE_SANITIZE=$* \
		-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python -DLAKEWAKE_DOWNLOADS=$(CURDIR)/build/downloads

wheel: build
	WERROR=$(WERROR) scripts/make-wheel $(PYTHON)

lint: build .venv/test.installed .venv/dbt.installed .venv/lint.installed
	scripts/install-packages lint
	@clang-format-19 --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/python scripts/tidy.py build
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

format: .venv/lint.installed
	scripts/install-packages lint
	@clang-format-19 -i $(CXX_SOURCES)
	$(BIN)/ruff format

bench: build .venv/test.installed .venv/spark.installed .venv/services.installed
	scripts/install-packages spark
	cmake --build build --target decompress
	PYTHONPATH=tests $(BIN)/python bench/run.py $(BENCH_FLAGS)

clean:
	rm -rf build .venv

packages:
	@scripts/install-packages

$(BIN)/pip: | packages
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $<
	@touch $@
