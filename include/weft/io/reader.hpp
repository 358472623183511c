// Reads a model's files, and checks the payload against the manifest.
#pragma once

#include <cstddef>
#include <cstring>
#include <filesystem>
#include <span>
#include <string_view>

#include <weft/core/tensor.hpp>
#include <weft/io/file.hpp>
#include <weft/io/manifest_parse.hpp>
#include <weft/io/sha256.hpp>

namespace weft::detail {

struct ModelFiles {
  Manifest manifest;
  Tensor<std::uint8_t> payload;
};

/// `read(to)` is called only once the size has been found right.
template <class Read>
Tensor<std::uint8_t> read_payload(const Manifest::Payload& expected, Index bytes,
                                  const Read& read) {
  if (bytes != expected.bytes) {
    fail({expected.file, bytes < expected.bytes ? " is truncated" : " is too long", ": it has ",
          bytes, " bytes, but the manifest says ", expected.bytes});
  }
  Tensor<std::uint8_t> payload({bytes});
  read(payload.data());
  const std::string digest = sha256(payload.data(), static_cast<std::size_t>(bytes));
  if (digest != expected.sha256) {
    fail({expected.file, " is damaged: its SHA-256 is ", digest, ", but the manifest says ",
          expected.sha256});
  }
  return payload;
}

inline Manifest parse_manifest_file(std::string_view text, const Limits& limits) {
  return within({manifest_file}, [&] { return parse_manifest(text, limits); });
}

inline ModelFiles read_model(std::string_view text, std::span<const std::byte> bytes,
                             const Limits& limits) {
  ModelFiles files{parse_manifest_file(text, limits), {}};
  files.payload = read_payload(files.manifest.payload, std::ssize(bytes), [&](void* to) {
    std::ranges::copy(bytes, static_cast<std::byte*>(to));
  });
  return files;
}

inline ModelFiles read_model(const std::filesystem::path& folder, const Limits& limits) {
  if (std::error_code ignored; is_regular_file(folder, ignored)) {
    fail({"this is a file, but a model is a folder with a ", manifest_file,
          folder.extension() == ".onnx" ? "; models/import_onnx.py makes one from ONNX" : ""});
  }
  check_limit("manifest bytes", size_of_file(folder / manifest_file), "manifest_bytes",
              limits.manifest_bytes);
  ModelFiles files{parse_manifest_file(read_file(folder / manifest_file), limits), {}};
  const auto path = folder / files.manifest.payload.file;
  files.payload = read_payload(files.manifest.payload, size_of_file(path), [&](void* to) {
    read_file(path, to, files.manifest.payload.bytes);
  });
  return files;
}

}  // namespace weft::detail
