#!/bin/sh
# check-exports.sh LIBRARY HEADER...: the library must export the headers' functions and no others.
set -eu
library=$1
shift

declared=$(grep -ho '\bvarve_[a-z0-9_]*(' "$@" | tr -d '(' | sort -u)
exported=$(nm --dynamic --defined-only --format=just-symbols "$library")
odd=$(printf '%s\n' "$declared" "$exported" | sort | uniq -u)
[ -z "$odd" ] || { printf 'Declared or exported, but not both:\n%s\n' "$odd" >&2 && exit 1; }
