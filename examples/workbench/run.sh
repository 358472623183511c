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

source examples/workbench/modules.sh
for build in scalar simd; do
  flags=()
  [[ $build == scalar ]] || flags=(-msimd128)
  # Inlined, the kernels' lambdas lose the branches that they never take, and the module shrinks.
  compile "$source/module/mlp.cpp" "mlp.$build.o" -O2 -mllvm -inline-threshold=1000 "${flags[@]}"
  compile "$source/module/operators.cpp" "operators.$build.o" -Os "${flags[@]}"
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
