# The front door. CMake does the building, and each target first installs the Debian packages that
# it lacks (scripts/packages.txt).
#
#   make               build/oa and the libraries, optimised
#   make demo          run the triage example
#   make test          every test that needs no network; FILTER=regex chooses some
#   make conformance   the specification's fixtures under SPEC; FILTER=glob chooses some, and
#                      CONFORMANCE_FLAGS holds options of the runner
#   make interop       tests against real programs, which it installs under OA_PEERS
#   make bench         the benchmarks
#   make lint          check the format, and run the linters
#   make format        format the C
#   make clean         remove the build folder

BUILD ?= build
BUILD_TYPE ?= Release
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
SPEC ?= ../shared/spec
SCHEMA_SUITE ?= $(wildcard $(SPEC)/../json-schema-suite)
OA_PEERS ?= $(BUILD)/peers

export OA_BUILD := $(abspath $(BUILD))
override OA_PEERS := $(abspath $(OA_PEERS))
export OA_PEERS

COMPILE = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all configure demo test conformance interop peers bench lint format clean
.NOTPARALLEL:

all: configure
	@$(COMPILE) --target oa openarmature openarmature_static

configure:
	@scripts/install-packages.sh build
	@cmake -S . -B "$(BUILD)" -G Ninja -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) $(CMAKE_FLAGS) >/dev/null

demo: all
	@examples/demo.sh

test:
	@scripts/install-packages.sh build test
	@$(MAKE) --no-print-directory configure
	@$(COMPILE)
	@ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error \
		$(if $(FILTER),--tests-regex '$(FILTER)')

conformance: configure
	@$(COMPILE) --target conformance schema_suite
	@$(if $(FILTER),true,$(if $(SCHEMA_SUITE),"$(BUILD)/tests/schema_suite/schema_suite" "$(SCHEMA_SUITE)", \
		echo "json-schema-suite: not run; set SCHEMA_SUITE to its folder"))
	@"$(BUILD)/tests/conformance/conformance" $(CONFORMANCE_FLAGS) "$(SPEC)" $(foreach glob,$(FILTER),'$(glob)')

peers:
	@scripts/install-peers.sh "$$OA_PEERS"

interop: configure peers
	@$(COMPILE)
	@cd tests/interop && "$$OA_PEERS/py/bin/python" -B -m unittest discover --verbose \
		$(if $(FILTER),-k '$(FILTER)')

bench: configure
	@$(COMPILE) --target bench
	@scripts/install-packages.sh test
	@scripts/install-peers.sh "$$OA_PEERS" bench || echo "Measuring without the missing peers." >&2
	@python3 -B bench/run.py $(BENCH_FLAGS)

lint: configure
	@scripts/install-packages.sh lint
	@scripts/lint.sh "$$OA_BUILD"

format:
	@scripts/install-packages.sh lint
	@scripts/lint.sh --format

clean:
	rm -rf "$(BUILD)"
