#!/bin/sh
# fuzz.sh BUILD SECONDS: runs each fuzz target for that long. What they learn, and any input that
# breaks one, stays in BUILD/fuzz.
set -eu
cd "$(dirname "$0")/.."

for source in tests/fuzz/fuzz_*.c; do
    name=$(basename "$source" .c)
    target=$1/fuzz/$name
    echo "fuzz: $name for $2 seconds"
    mkdir -p "$target.corpus"
    seeds=tests/fuzz/corpus/${name#fuzz_}
    [ -d "$seeds" ] || seeds=
    "$target" -max_total_time="$2" -timeout=20 -verbosity=0 -print_final_stats=1 \
        -artifact_prefix="$target." "$target.corpus" ${seeds:+"$seeds"}
done
