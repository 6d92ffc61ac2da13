# The front door. CMake does the building, and each target first installs the Debian packages that
# it lacks (scripts/packages.txt).
#
#   make               build/oa and the libraries, optimised
#   make demo          run the triage example
#   make test          every test that needs no network; FILTER=regex chooses some
#   make browser       the page of `oa ui`, in Chromium
#   make conformance   the specification's fixtures under SPEC; FILTER=glob chooses some, and
#                      CONFORMANCE_FLAGS holds options of the runner
#   make interop       tests against real programs, which it installs under OA_PEERS
#   make fuzz          each fuzzer for FUZZ_SECONDS, under ASan and UBSan; FILTER=name chooses some
#   make coverage      the lines of src/ that `make test` reaches; it fails below 90 %.
#                      COVERED="test conformance" also counts the fixtures
#   make bench         both of the next two
#   make bench-engine  the library, beside LangGraph; BENCH_FLAGS holds options of bench/run.py
#   make bench-command oa itself, beside LangGraph and a build of the commit BASELINE
#   make bench-cluster four workers against one
#   make bench-search  an index of 100,000 passages, beside hnswlib
#   make install       into PREFIX (/usr/local), under DESTDIR if that is set
#   make dist          build/openarmature-c-VERSION.tar.gz, of the last commit
#   make deb           a Debian package in build/
#   make packaging     test the tarball, a clone and the package, each installed elsewhere
#   make abi           compare the library's interface with the record in packaging/abi/
#   make abi-record    rewrite that record; it refuses a change that would break a program
#   make lint          check the format, and run the linters
#   make format        format the C
#   make clean         remove the build folder
#
# JOBS is how many compilers run at once, and TEST_JOBS how many tests.
# WITH_POSTGRES=OFF and WITH_NATS=OFF build without libpq and libnats.

BUILD ?= build
BUILD_TYPE ?= Release
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
WITH_POSTGRES ?= ON
WITH_NATS ?= ON
JOBS ?= $(shell nproc)
# Most tests spend most of their time waiting for a server or a timer.
TEST_JOBS ?= $(shell echo $$((5 * $(JOBS))))
SPEC ?= ../shared/spec
SCHEMA_SUITE ?= $(wildcard $(SPEC)/../json-schema-suite)
FUZZ_SECONDS ?= 300
COVERED ?= test
OA_PEERS ?= $(BUILD)/peers
# Release 1.0.0, against which docs/performance.md sets its targets.
BASELINE ?= acc8933

export OA_BUILD := $(abspath $(BUILD))
override OA_PEERS := $(abspath $(OA_PEERS))
export OA_PEERS
# By default, ThreadSanitizer holds each process for a whole second at its exit.
export TSAN_OPTIONS ?= atexit_sleep_ms=20

COMPILE = cmake --build "$(BUILD)" --parallel $(JOBS)
NEEDED = build $(if $(filter OFF,$(WITH_POSTGRES)),,postgres) $(if $(filter OFF,$(WITH_NATS)),,nats)
VERSION = $(shell sed -n 's/^.define OA_VERSION "\(.*\)"/\1/p' include/openarmature/common.h)
RELEASE = openarmature-c-$(VERSION)
BASELINE_OA = $(BUILD)/baseline/$(BASELINE)/build/oa

.PHONY: all configure demo test browser conformance fuzz coverage interop peers lint format clean
.PHONY: bench bench-programs bench-engine bench-command bench-cluster bench-search
.PHONY: installable install dist deb packaging abi-library abi abi-record
.NOTPARALLEL:

all: configure
	@$(COMPILE) --target oa openarmature openarmature_static

configure:
	@scripts/install-packages.sh $(NEEDED)
	@cmake -S . -B "$(BUILD)" -G Ninja -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) \
		-DCMAKE_INSTALL_PREFIX="$(PREFIX)" -DOA_WITH_POSTGRES=$(WITH_POSTGRES) \
		-DOA_WITH_NATS=$(WITH_NATS) $(CMAKE_FLAGS) >/dev/null

demo: all
	@examples/demo.sh

test:
	@scripts/install-packages.sh $(NEEDED) test python
	@$(MAKE) --no-print-directory configure
	@$(COMPILE)
	@ctest --test-dir "$(BUILD)" --parallel $(TEST_JOBS) --output-on-failure --no-tests=error \
		$(if $(FILTER),--tests-regex '$(FILTER)')

browser: all
	@scripts/install-packages.sh browser
	@scripts/install-peers.sh "$$OA_PEERS" browser
	@NODE_PATH="$$OA_PEERS/browser/node_modules" node --test tests/browser/*.test.mjs

conformance: configure
	@$(COMPILE) --target conformance schema_suite
	@$(if $(FILTER),true,$(if $(SCHEMA_SUITE),"$(BUILD)/tests/schema_suite/schema_suite" "$(SCHEMA_SUITE)", \
		echo "json-schema-suite: not run; set SCHEMA_SUITE to its folder"))
	@"$(BUILD)/tests/conformance/conformance" $(CONFORMANCE_FLAGS) "$(SPEC)" $(foreach glob,$(FILTER),'$(glob)')

fuzz:
	@scripts/install-packages.sh fuzz
	@CC=clang $(MAKE) --no-print-directory configure BUILD="$(BUILD)/fuzz" BUILD_TYPE=Debug \
		CMAKE_FLAGS="-DOA_SANITIZE=address,undefined,fuzzer-no-link -DCMAKE_C_FLAGS=-O1"
	@cmake --build "$(BUILD)/fuzz" --parallel $(JOBS) --target fuzzers
	@tests/fuzz/run.sh "$(BUILD)/fuzz" $(FUZZ_SECONDS) $(FILTER)

coverage:
	@scripts/install-packages.sh coverage
	@mkdir -p "$(BUILD)/coverage" && find "$(BUILD)/coverage" -name '*.gcda' -delete
	@CC=gcc $(MAKE) --no-print-directory $(COVERED) BUILD="$(BUILD)/coverage" BUILD_TYPE=None \
		CMAKE_FLAGS=-DOA_COVERAGE=ON
	@gcovr -j $(JOBS) --filter src/ --fail-under-line 90 "$(BUILD)/coverage"

peers:
	@scripts/install-packages.sh interop
	@scripts/install-peers.sh "$$OA_PEERS"

interop: configure peers
	@$(COMPILE)
	@cd tests/interop && "$$OA_PEERS/py/bin/python" -B -m unittest discover --verbose \
		$(if $(FILTER),-k '$(FILTER)')

bench: bench-engine bench-command

bench-programs:
	@scripts/install-packages.sh python
	@$(MAKE) --no-print-directory configure
	@$(COMPILE) --target bench
	@scripts/install-packages.sh test bench
	@scripts/install-peers.sh "$$OA_PEERS" bench || echo "Measuring without the missing peers." >&2

bench-engine: bench-programs
	@python3 -B bench/run.py $(BENCH_FLAGS)

$(BUILD)/baseline/%/build/oa:
	@mkdir -p "$(BUILD)/baseline/$*"
	@git archive $* | tar -x -C "$(BUILD)/baseline/$*"
	@$(MAKE) --no-print-directory -C "$(BUILD)/baseline/$*" BUILD=build

bench-command: bench-programs $(BASELINE_OA)
	@python3 -B bench/batches.py "$(BASELINE_OA)" "$(BUILD)/oa"
	@python3 -B bench/tickets.py batch
	@python3 -B bench/large_tables.py "$(BASELINE_OA)" "$(BUILD)/oa"
	@python3 -B bench/tickets.py serve
	@python3 -B bench/serving.py "$(BUILD)/oa"

bench-cluster: configure
	@$(COMPILE) --target bench
	@scripts/install-packages.sh test
	@python3 -B bench/cluster.py $(BENCH_FLAGS)

bench-search: all
	@scripts/install-packages.sh bench
	@$(CXX) -std=c++17 -O2 -march=native -Iinclude bench/search.cpp -L$(BUILD) -lopenarmature \
		-Wl,-rpath,'$$ORIGIN' -o $(BUILD)/bench_search
	@$(BUILD)/bench_search $(BUILD)/bench/search $(BENCH_FLAGS)

installable: all
	@$(COMPILE) --target command_reference

install: installable
	@DESTDIR="$(DESTDIR)" cmake --install "$(BUILD)"
	@if [ "$(DESTDIR)$(PREFIX)" = /usr/local ] && [ "$$(id -u)" = 0 ]; then /sbin/ldconfig; fi

dist:
	@mkdir -p "$(BUILD)"
	@git archive --prefix=$(RELEASE)/ --output "$(BUILD)/$(RELEASE).tar.gz" HEAD
	@git diff --quiet HEAD || echo "Changes that are not committed are left out." >&2
	@echo "$(BUILD)/$(RELEASE).tar.gz"

deb: override PREFIX = /usr
deb: installable
	@scripts/install-packages.sh deb
	@cd "$(BUILD)" && umask 022 && cpack

packaging:
	@scripts/install-packages.sh build postgres nats deb packaging python
	@cd tests/packaging && python3 -B -m unittest discover --verbose $(if $(FILTER),-k '$(FILTER)')

abi-library:
	@scripts/install-packages.sh abi
	@CC=gcc $(MAKE) --no-print-directory configure BUILD="$(BUILD)/abi" BUILD_TYPE=Debug CMAKE_FLAGS=
	@cmake --build "$(BUILD)/abi" --parallel $(JOBS) --target openarmature

abi: abi-library
	@python3 -B scripts/abi.py check "$(BUILD)/abi/libopenarmature.so"

abi-record: abi-library
	@python3 -B scripts/abi.py record "$(BUILD)/abi/libopenarmature.so"

lint: configure
	@scripts/install-packages.sh lint
	@scripts/install-peers.sh "$$OA_PEERS" lint
	@scripts/lint.sh "$$OA_BUILD"

format:
	@scripts/install-packages.sh lint
	@scripts/lint.sh --format

clean:
	rm -rf "$(BUILD)"
