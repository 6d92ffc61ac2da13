#!/bin/bash
# run.sh BUILD SECONDS [NAME...]: runs each fuzzer in turn, or only those named.
# Its corpus grows in BUILD/corpus/NAME. Once a finding is fixed, move it to seeds/NAME.
set -euo pipefail
seeds=$(dirname "$0")/seeds
build=$1
seconds=$2
shift 2
[ $# -gt 0 ] || set -- "$seeds"/*

# shellcheck disable=SC2016
# The keys and names that the parsers look for are the short strings of the sources.
grep -rhoE '"[$a-zA-Z_/]{2,24}"' "$seeds/../../../src" | sort -u >"$build/words"

export UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='%0R s passed, with %0U s of user and %0S s of system time'
status=0
for name in "${@##*/}"; do
    echo "==== $name"
    mkdir -p "$build/corpus/$name"
    time "$build/tests/fuzz/${name}_fuzz" "$build/corpus/$name" "$seeds/$name" \
        -max_total_time="$seconds" -max_len=4096 -timeout=60 -malloc_limit_mb=512 -verbosity=0 \
        -print_final_stats=1 -artifact_prefix="$build/$name-" -dict="$build/words" || status=1
done
exit $status
