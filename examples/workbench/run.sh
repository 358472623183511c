#!/usr/bin/env bash
# Builds what has changed, in build/workbench, and serves the workbench on this machine alone.
#   examples/workbench/run.sh [PORT]   8000 by default; 0 takes any free port
#   examples/workbench/run.sh build    only builds
set -euo pipefail
cd "$(dirname "$0")/../.."

port=${1:-8000}
if [[ $# -gt 1 || ! $port =~ ^(build|[0-9]+)$ ]]; then
  echo "usage: $0 [PORT|build]" >&2
  exit 2
fi

source=examples/workbench
objects=build/workbench/objects
site=build/workbench/site
mkdir -p "$objects" "$site"
exec {lock}>build/workbench/lock
flock "$lock"

[[ -x build/conda/bin/em++ ]] || ./setup.sh tools
export CONDA_PREFIX=$PWD/build/conda
export PATH=$CONDA_PREFIX/bin:$PATH

# Whether a product is missing, or older than this script or anything under the other arguments.
is_stale() {
  [[ ! -e $1 || -n $(find "$source/run.sh" "${@:2}" -newer "$1" -print -quit) ]]
}

# compile NAME OBJECT FLAG...
compile() {
  is_stale "$objects/$2" include "$source/module/$1.cpp" "$source"/module/*.hpp || return 0
  echo "Compiling $2"
  em++ -std=c++20 -fno-exceptions -fno-rtti -fno-c++-static-destructors -Wall -Wextra -Werror \
    -DNDEBUG -DWEFT_OWN_FAILURE_HANDLER -Iinclude -idirafter build/conda/include "${@:3}" \
    -c "$source/module/$1.cpp" -o "$objects/$2"
}

# link MODULE OBJECT...
link() {
  is_stale "$site/$1" "${@:2}" || return 0
  # Of the system libraries, these variants come built. The default ones take minutes to compile.
  local libraries=(-lc++-noexcept -lc++abi-debug-noexcept -lc-debug -lcompiler_rt)
  "$(em-config EMSCRIPTEN_ROOT)/embuilder" build libemmalloc 2>"$objects/embuilder.log" ||
    { cat "$objects/embuilder.log" >&2 && exit 1; }
  # Above -O1, em++ gives wasm-opt options that conda-forge's version of it does not have.
  em++ -O1 "${@:2}" -o "$objects/$1" --no-entry -sSTANDALONE_WASM -sALLOW_MEMORY_GROWTH \
    -sINITIAL_HEAP=65536 -sMAXIMUM_MEMORY=1GB -sSTACK_SIZE=131072 -Wl,--stack-first \
    -nodefaultlibs -lstandalonewasm -lemmalloc "${libraries[@]}"
  wasm-opt -Os --strip-debug --strip-producers "$objects/$1" -o "$site/$1"
}

compile host host.o -Oz
for build in scalar simd; do
  flags=()
  [[ $build == scalar ]] || flags=(-msimd128)
  # Inlined, the kernels' lambdas lose the branches that they never take, and the module shrinks.
  compile mlp "mlp.$build.o" -O2 -mllvm -inline-threshold=1000 "${flags[@]}"
  compile operators "operators.$build.o" -Os "${flags[@]}"
  link "mlp.$build.wasm" "$objects"/{host,"mlp.$build"}.o
  link "operators.$build.wasm" "$objects"/{host,"mlp.$build","operators.$build"}.o
done

if is_stale "$site/main.js" "$source/src" "$source/tsconfig.json"; then
  tsc --project "$source" --outDir "$site"
fi
cp "$source"/{index.html,style.css} "$site"
ln -sfn "$PWD/models/mlp" "$site/model"
exec {lock}>&-

[[ $port == build ]] || exec python3 -u -m http.server --bind 127.0.0.1 --directory "$site" "$port"
