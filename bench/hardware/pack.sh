#!/usr/bin/env bash
# Gathers in build/carried all that run.sh needs beside a compiler. Run it where `./setup.sh test` has run.
#
#   bench/hardware/pack.sh [MODEL...]
#
# A MODEL is a .gguf file, or a folder with a model.onnx and a .npy file for each input, as the zoo leaves them.
set -euo pipefail
carried=$(realpath -m "$(dirname "$0")/../../build/carried")
system=$(c++ -print-multiarch)

rm -rf "$carried"
mkdir -p "$carried"/{include,lib,models}
cp -rL /usr/include/{xsimd,nlohmann,protozero,openssl,catch2,benchmark,CL} "/usr/include/$system/openssl" "$carried/include"
cp -L "/usr/lib/$system"/{libcrypto.so.3,libbenchmark.so.1debian,libOpenCL.so.1} "$carried/lib"

for model in "$@"; do
  if [[ -d $model ]]; then
    mkdir "$carried/models/$(basename "$model")"
    cp -L "$model"/model.onnx* "$model"/*.npy "$carried/models/$(basename "$model")"
  else
    cp -L "$model" "$carried/models"
  fi
done
du -sh "$carried"
