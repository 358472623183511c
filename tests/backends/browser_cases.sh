#!/usr/bin/env bash
# Builds browser_cases.cpp beside the workbench's modules. The argument is scalar or simd.
set -euo pipefail
cd "$(dirname "$0")/../.."
source examples/workbench/modules.sh

flags=()
[[ $1 == scalar ]] || flags=(-msimd128)
compile tests/backends/browser_cases.cpp "cases.$1.o" -O1 -Itests/support "${flags[@]}"
link "cases.$1.wasm" "$objects"/{host,"cases.$1"}.o
