#!/usr/bin/env bash
# Tests and times the paths that need special hardware: a GPU, AMX, and many cores. It needs only a C++ compiler, awk,
# and what pack.sh has put in build/carried.
#
#   bench/hardware/run.sh [OUT [STAGE...]]
#
# TEST_SECONDS (150) and BENCH_SECONDS (90) limit each test and each benchmark program; GPU_CASES is a pattern of cases.
# The stages are build, test, gpu, amx and threads; all by default. Each writes OUT/STAGE.md, and keeps its logs in
# build/hardware. A stage that fails does not stop the later ones, but makes the exit status 1.
set -uo pipefail
out=$(realpath -m "${1:-build/hardware/tables}")
read -ra stages <<<"${*:2}"
((${#stages[@]} > 0)) || stages=(build test gpu amx threads)
cd "$(dirname "$0")/../.." || exit

here=bench/hardware
work=build/hardware
carried=$PWD/build/carried
cuda=${CUDA_HOME:-/usr/local/cuda}
cores=$(nproc)
mkdir -p "$work/vendors" "$out"
export LD_LIBRARY_PATH=$carried/lib:$cuda/lib64:${LD_LIBRARY_PATH:-} WEFT_GPU_TENSOR_CORES=1 WEFT_GPU_CACHE=$PWD/$work/programs

# NVIDIA's driver is often installed but not registered, which would leave only a driver for the CPU.
if [[ -e /dev/nvidiactl ]]; then
  echo libnvidia-opencl.so.1 >"$work/vendors/nvidia.icd"
  export OCL_ICD_VENDORS=$PWD/$work/vendors LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/usr/local/nvidia/lib64
fi

# Runs the commands on its input, one on each core.
in_parallel() { xargs -d '\n' -n 1 -P "$cores" bash -c; }

# compile NAME FLAGS SOURCE... prints the command that compiles those sources as one, unless that has been done since
# any source or header changed.
compile() {
  local object=$work/$1.o
  [[ -e $object && -z $(find include src tests bench -name '*pp' -newer "$object" -print -quit) ]] && return
  printf "#include \"$PWD/%s\"\n" "${@:3}" >"$work/$1.cpp"
  echo "${CXX:-c++} -std=c++20 -w -DNDEBUG -DWEFT_SOURCE_DIR='\"$PWD\"' -Iinclude -Isrc -Itests/support -I$work" \
    "-isystem $carried/include $2 -c $work/$1.cpp -o $object"
}

# link PROGRAM LIBRARIES OBJECT...
link() {
  echo "${CXX:-c++} $(printf "$work/%s.o " "${@:3}") $carried/lib/* $2 -pthread -ldl -o $work/$1"
}

stage_build() {
  local linked="-DWEFT_RUNTIME -DWEFT_DISPATCH" sse2="-O2 -march=x86-64 -mno-sse3" kernels=(sse2 avx2 avx512)
  local runtime=("${kernels[@]}" models operators model-files)
  find "$PWD/tests/ops" -name '*samples.hpp' -printf '#include "%p"\n' >"$work/all_samples.hpp"
  # The slowest come first. The kernels' flags are those of cmake/libraries.cmake.
  {
    compile avx512 "$sse2 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512cd -mfma" src/dispatch.cpp
    compile avx2 "$sse2 -mavx2 -mfma" src/dispatch.cpp
    compile sse2 "$sse2" src/dispatch.cpp
    compile models "-O2 $linked" src/runtime/models.cpp
    compile operators "-O2 $linked" src/runtime/operators.cpp
    compile model-files "-O1 $linked -DWEFT_WITH_ONNX" src/runtime/model_files.cpp
    compile command "-O1 $linked -DWEFT_CLI_GPU" src/cli/*.cpp
    compile gpu-tests "-O1 $linked" tests/backends/gpu/*.cpp
    compile cpu-tests "-O1 $linked" tests/backends/differential.cpp
    compile test-support -O0 tests/support/*.cpp
    compile bench-kernels "-O1 $linked" bench/kernels.cpp
    compile bench-gpu "-O1 $linked" bench/gpu/kernels.cpp
    compile peer-copy -O1 bench/peers/opencl.cpp
  } | in_parallel || return
  {
    link weft "" command "${runtime[@]}"
    link tests "" cpu-tests gpu-tests test-support "${runtime[@]}"
    link bench-kernels "" bench-kernels "${runtime[@]}"
    link bench-gpu "" bench-gpu "${runtime[@]}"
    link peer-copy "" peer-copy
  } | in_parallel || return
  {
    compile peer-cuda "-O1 -isystem $cuda/include" bench/peers/cuda.cpp
    link peer-cuda "-L$cuda/lib64 -lcudart -lcublas -lcudnn" peer-cuda
  } | bash -e 2>"$work/peer-cuda.log" || echo "There is no cuBLAS or no cuDNN to compare with."
  echo "$(grep -m 1 'model name' /proc/cpuinfo | cut -d : -f 2), $cores cores; $(${CXX:-c++} --version | head -1)."
  echo && echo '```' && "$work/weft" kernels matmul && echo '```'
}

stage_test() {
  local tags=(samples product-samples reproducible-samples gpu)
  tags+=("gpu-products]["{matmul,mma,conv,blocks} "gpu-samples]["{elementwise,copy,indexing,decoder,reduce,lines,small-groups})
  for tag in "${tags[@]}"; do
    echo "timeout ${TEST_SECONDS:-150} $work/tests '[$tag]' >'$work/test-$tag.log' 2>&1; echo \"| [$tag] | \$? |\""
  done | in_parallel | sort >"$work/statuses"
  printf '| tests | exit status (124: out of time) |\n| --- | --: |\n' && cat "$work/statuses"
  for tag in "${tags[@]}"; do
    grep -A 12 FAILED "$work/test-$tag.log" | head -100 | sed 's/^/    /'
  done
  ! grep -qv '| 0 |$' "$work/statuses"
}

# measure COLUMN PROGRAM FILTER [VARIABLE=VALUE...] writes the medians of three repetitions to COLUMN.json.
measure() {
  env "${@:4}" timeout "${BENCH_SECONDS:-90}" "$work/$2" --benchmark_filter="$3" --benchmark_min_time=0.02 \
    --benchmark_repetitions=3 --benchmark_report_aggregates_only --benchmark_format=json >"$work/$1.json" 2>"$work/$1.log"
}

# A row for each case of the first column. The others are given as their time over its time.
table() { (cd "$work" && awk -f "../../$here/table.awk" "${@/%/.json}"); }

stage_gpu() {
  "$work/weft" kernels relu | grep -i 'using'
  "$work/weft" kernels relu | grep -q '(GPU;' || echo "**That is not a GPU.**"
  measure weft bench-gpu "${GPU_CASES:-.}" BENCH_PRECISION=standard
  measure strict bench-gpu "${GPU_CASES:-matmul}" BENCH_PRECISION=strict
  measure copy peer-copy "${GPU_CASES:-.}"
  [[ -x $work/peer-cuda ]] && measure cuda peer-cuda "${GPU_CASES:-.}" || : >"$work/cuda.json"
  echo && table weft strict copy cuda
}

stage_amx() {
  grep -q amx_tile /proc/cpuinfo || printf '**This processor has no AMX, so both columns run the same kernels.**\n\n'
  local cases='^(matmul-large/|matmul-types/(f16|int8)|conv/|blocks-512-rows/.*x576x)'
  measure amx bench-kernels "$cases"
  measure without-amx bench-kernels "$cases" WEFT_MAX_ISA=vnni
  table amx without-amx
}

# Prints a digest of a model's results on some threads, and its milliseconds for a run or for a token.
run_model() {
  local inputs=() options=(--threads "$2") results=$work/results
  rm -rf "$results" && mkdir "$results"
  if [[ $1 == *.gguf ]]; then
    "$work/weft" generate "$1" --ids "$here/prompt.npy" --count 64 --logits "$results/logits.npy" --json "${options[@]}" |
      sed -E 's/.*"decode_tokens_per_second":([^,}]*).*/\1/' | awk '{ printf "%.2f ", 1000 / $1 }' || return
  else
    for file in "$1"/*.npy; do inputs+=(-i "$(basename "$file" .npy)=$file"); done
    "$work/weft" run "$1/model.onnx" "${inputs[@]}" -o "$results" "${options[@]}" || return
    "$work/weft" bench "$1/model.onnx" "${inputs[@]}" --seconds 0.5 "${options[@]}" |
      awk '$1 == "median_ns" { printf "%.2f ", $2 / 1e6 }' || return
  fi
  cat "$results"/* | cksum | cut -d ' ' -f 1
}

stage_threads() {
  local counts=() status=0
  for ((count = 1; count <= cores; count *= 2)); do counts+=("$count"); done
  for count in $(printf '%s\n' "${counts[@]}" | tac); do
    measure "$count-threads" bench-kernels '^(matmul-large|conv)/' BENCH_THREADS="$count"
  done
  mapfile -t columns < <(printf '%s-threads\n' "${counts[@]}" | tac)
  table "${columns[@]}"
  printf '\n| model | threads | ms for a run, or a token | the bits of one thread |\n| --- | --: | --: | --- |\n'
  shopt -s nullglob
  for model in "$carried"/models/*; do
    for count in "${counts[@]}"; do
      read -r milliseconds digest < <(run_model "$model" "$count")
      ((count == 1)) && first=$digest
      [[ -n $digest && $digest == "$first" ]] && same=yes || { same=NO && status=1; }
      echo "| $(basename "$model") | $count | $milliseconds | $same |"
    done
  done
  return $status
}

status=0
for stage in "${stages[@]}"; do
  echo "$stage, after $SECONDS s" >&2
  "stage_$stage" | tee "$out/$stage.md" || status=1
  [[ $stage != build || $status == 0 ]] || break
done
echo "ended after $SECONDS s" >&2
exit $status
