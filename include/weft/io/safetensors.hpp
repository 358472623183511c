// Reads safetensors files: eight bytes with the length of a JSON header, that header, and then the
// tensors' bytes, one after another with no gap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/io/file.hpp>
#include <weft/io/json.hpp>
#include <weft/io/out_of_memory.hpp>

namespace weft {

struct Safetensors {
  std::map<std::string, AnyTensor> tensors;
  std::map<std::string, std::string> metadata;
};

namespace detail {

struct SafetensorsHeader {
  std::vector<Manifest::Weight> tensors;  ///< In the file's order, with offsets from its start.
  std::map<std::string, std::string> metadata;
};

inline DType safetensors_dtype(const Field& field) {
  using enum DType;
  constexpr std::pair<const char*, DType> names[] = {
      {"F32", f32}, {"F64", f64}, {"F16", f16}, {"BF16", bf16},    {"I8", i8},
      {"U8", u8},   {"I32", i32}, {"I64", i64}, {"BOOL", boolean}, {"I16", i16},
      {"U16", u16}, {"U32", u32}, {"U64", u64}};
  for (const auto& [name, dtype] : names) {
    if (field.text() == name) {
      return dtype;
    }
  }
  field.refuse("one of F32, F64, F16, BF16, I8, U8, I32, I64 and BOOL");
}

inline Manifest::Weight parse_safetensor(const Field& field, Index start) {
  const DType dtype = safetensors_dtype(field["dtype"]);
  const std::vector<Index> shape = field["shape"].list(&Field::size);
  const TensorDesc desc = within({field.path()}, [&] { return TensorDesc{dtype, Shape{shape}}; });
  const std::vector<Index> range = field["data_offsets"].list(&Field::size);
  if (range.size() != 2 || range[1] - range[0] != desc.bytes()) {
    fail({"tensor \"", field.path(), "\" is ", desc, ", but its data_offsets do not span ",
          desc.bytes(), " bytes"});
  }
  return {field.path(), desc, start + range[0]};
}

/// Leaves the reader at the first tensor. The header has the limits of a manifest.
inline SafetensorsHeader read_safetensors_header(FileReader& file, const Limits& limits) {
  check_limit("file bytes", file.size(), "payload_bytes", limits.payload_bytes);
  std::uint64_t length = 0;
  if (file.size() >= 8) {
    file.read(&length, 8);
  }
  if (file.size() < 8 || length > static_cast<std::uint64_t>(file.size() - 8)) {
    fail({"it is not a safetensors file, or is truncated: its header would end past its ",
          file.size(), " bytes"});
  }
  check_limit("header bytes", static_cast<Index>(length), "manifest_bytes", limits.manifest_bytes);
  std::string text(length, ' ');
  file.read(text.data(), std::ssize(text));
  const JsonDocument json{text, limits};
  const Field root{json};

  SafetensorsHeader header;
  Index end = 8 + std::ssize(text);
  if (root.has("__metadata__")) {
    header.metadata = root["__metadata__"].members<decltype(header.metadata)>(&Field::text);
  }
  root.for_each_member([&](std::string_view name, const Field& tensor) {
    if (name != "__metadata__") {
      header.tensors.push_back(parse_safetensor(tensor, end));
    }
  });
  std::ranges::sort(header.tensors, {}, [](const Manifest::Weight& tensor) {
    return std::pair{tensor.offset, tensor.desc.bytes()};
  });
  for (const auto& [name, desc, offset] : header.tensors) {
    if (offset != end) {
      fail({"tensor \"", name, "\" starts at byte ", offset, ", but what is before it ends at ",
            end});
    }
    end += desc.bytes();
  }
  if (end != file.size()) {
    fail({end > file.size() ? "it is truncated" : "it is too long", ": it has ", file.size(),
          " bytes, but its tensors end at ", end});
  }
  return header;
}

}  // namespace detail

inline Safetensors read_safetensors(const std::filesystem::path& path, const Limits& limits = {}) {
  return detail::refuse_if_out_of_memory([&] {
    detail::FileReader file{path};
    detail::SafetensorsHeader header = detail::within(
        {path.string()}, [&] { return detail::read_safetensors_header(file, limits); });
    Safetensors all{{}, std::move(header.metadata)};
    for (const auto& [name, desc, offset] : header.tensors) {
      file.read(all.tensors.try_emplace(name, desc).first->second.data(), desc.bytes());
    }
    return all;
  });
}

}  // namespace weft
