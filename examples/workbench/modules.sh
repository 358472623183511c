# Sourced from the project's root. Defines `compile` and `link`, which build WebAssembly modules in
# build/workbench, compiles host.o, which each module needs, and holds that folder's lock.
source=examples/workbench
objects=build/workbench/objects
site=build/workbench/site
mkdir -p "$objects" "$site"
exec {lock}>build/workbench/lock
flock "$lock"

[[ -x build/conda/bin/em++ ]] || ./setup.sh tools
export CONDA_PREFIX=$PWD/build/conda
export PATH=$CONDA_PREFIX/bin:$PATH

# Whether a product is missing, or older than these scripts or anything under the other arguments.
is_stale() {
  [[ ! -e $1 || -n $(find "$source"/*.sh "${@:2}" -newer "$1" -print -quit) ]]
}

# compile FILE OBJECT FLAG...
compile() {
  is_stale "$objects/$2" include "$(dirname "$1")" || return 0
  echo "Compiling $2"
  em++ -std=c++20 -fno-exceptions -fno-rtti -fno-c++-static-destructors -Wall -Wextra -Werror \
    -DNDEBUG -DWEFT_OWN_FAILURE_HANDLER -Iinclude -idirafter build/conda/include "${@:3}" \
    -c "$1" -o "$objects/$2"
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

compile "$source/module/host.cpp" host.o -Oz
