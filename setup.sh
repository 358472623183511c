#!/usr/bin/env bash
# For Debian 12. Installs what is missing, builds in build/release, and then
#   ./setup.sh        classifies a sample digit
#   ./setup.sh test   runs the quick tests; further arguments go to pytest
#   ./setup.sh gpu    tests and times the GPU back end at length; further arguments go to bench/compare.py
#   ./setup.sh zoo    compares real models with ONNX Runtime; further arguments go to bench/zoo/main.py
# `./setup.sh tools` only installs, in build/conda and build/conda-arm, what the workbench and the other presets need.
set -euo pipefail
cd "$(dirname "$0")"

mode=${1:-run}
packages=(g++ make cmake libxsimd-dev nlohmann-json3-dev libssl-dev libprotozero-dev libdlpack-dev libzip-dev
  catch2 libbenchmark-dev opencl-c-headers python3-dev python3-venv)
if [[ $mode == tools || $mode == zoo ]] && ! command -v micromamba >/dev/null; then
  echo "This needs micromamba, to install Emscripten, PyTorch and newer libraries from conda-forge." >&2
  exit 1
fi
case $mode in
  run | zoo) ;;
  test) packages+=(qemu-user libx11-dev ocl-icd-libopencl1 pocl-opencl-icd) ;;
  gpu) packages+=(ocl-icd-opencl-dev libclblast-dev) ;;
  tools)
    # The workbench names this Emscripten's prebuilt libraries.
    [[ -x build/conda/bin/em++ ]] || micromamba create -y -q -p "$PWD/build/conda" -c conda-forge \
      emscripten=4.0.9 typescript=5.9 xsimd=14 catch2=3 mdspan=0.6
    [[ -d build/conda-arm/lib ]] || micromamba create -y -q -p "$PWD/build/conda-arm" -c conda-forge \
      --platform linux-aarch64 openssl=3
    exit
    ;;
  *) echo "usage: $0 [test|gpu|zoo|tools]" >&2 && exit 2 ;;
esac
read -ra packages <<<"${packages[*]} ${WEFT_EXTRA_PACKAGES:-}"

if ! command -v apt-get >/dev/null; then
  echo "This script is for Debian. README.md has the CMake commands for other systems." >&2
  exit 1
fi
missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
if ((${#missing[@]} > 0)); then
  echo "Installing ${missing[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

cmake --preset release --log-level=WARNING
if [[ $mode == run ]]; then
  cmake --build --preset release -j "$(nproc)" --target weft-cli
  build/release/bin/weft verify models/mlp
  echo && echo "A handwritten 2:"
  build/release/bin/weft run models/mlp -i x=models/mlp/samples/2.npy
  exit
fi

if [[ $mode == zoo ]]; then
  cmake --build --preset release -j "$(nproc)" --target weft-cli
  # PyPI's PyTorch for Linux cannot be imported without gigabytes of CUDA.
  [[ -x build/zoo-env/bin/pip ]] || micromamba create -y -q -p "$PWD/build/zoo-env" -c conda-forge \
    python=3.11 'pytorch=2.13.0=cpu_generic*' torchvision=0.28.0 numpy=2.4.6 pip
  build/zoo-env/bin/pip install -q --disable-pip-version-check --no-compile -r bench/zoo/requirements.txt
  exec build/zoo-env/bin/python bench/zoo/main.py "${@:2}"
fi

[[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
build/venv/bin/pip install -q --disable-pip-version-check -r tests/requirements.txt
cmake --preset release --log-level=WARNING -DWEFT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python"
cmake --build --preset release -j "$(nproc)" --target quick-tests
if [[ $mode == test ]]; then
  ctest --preset release -j "$(nproc)" -LE slow
  build/venv/bin/pytest tests -n "$(nproc)" -m "not slow" "${@:2}"
else
  export WEFT_GPU_TENSOR_CORES=1 WEFT_TEST_GPU_PROGRAMS=${WEFT_TEST_GPU_PROGRAMS:-8}
  build/release/bin/weft verify models/mlp
  build/release/bin/weft-tests "[gpu],[gpu-products],[gpu-samples]"
  build/venv/bin/pytest tests -n "$(nproc)" -k gpu
  build/venv/bin/pip install -q --disable-pip-version-check -r bench/requirements.txt
  build/venv/bin/python bench/compare.py --gpu --rounds 5 --also strict fast "${@:2}"
fi
