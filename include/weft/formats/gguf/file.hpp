// A GGUF file: its metadata by key, and its tensors by name. It knows no architecture.
#pragma once

#include <cmath>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/formats/gguf/header.hpp>
#include <weft/io/file_bytes.hpp>

namespace weft {

/// One tensor's elements, as GraphBuilder::weight() takes them.
struct GgufTensor {
  TensorDesc desc;  ///< For blocks it is u8, with bytes along the last axis.
  std::optional<WeightFormat> blocks;
  std::shared_ptr<const void> elements;
};

/// Opening one checks all its header. A getter refuses a value of another kind, and one that is
/// missing unless it has a fallback.
class GgufFile {
 public:
  /// The file is mapped. Without `map_weights`, each tensor is copied from it.
  WEFT_COLD explicit GgufFile(const std::filesystem::path& path, const Limits& limits = {},
                              bool map_weights = true)
      : GgufFile{detail::FileBytes{path, checked_size(path, limits), map_weights}, limits} {}

  /// The bytes must outlive this, but not its tensors, which are copied.
  WEFT_COLD explicit GgufFile(std::span<const std::byte> bytes, const Limits& limits = {})
      : GgufFile{detail::FileBytes{bytes}, limits} {}

  [[nodiscard]] WEFT_COLD std::string_view text(
      std::string_view key, std::optional<std::string_view> fallback = {}) const {
    return get(key, "a text", fallback);
  }

  /// An integer from 1 to 2^31 - 1.
  [[nodiscard]] WEFT_COLD Index size(std::string_view key,
                                     std::optional<Index> fallback = {}) const {
    const Index found = get(key, "an integer", fallback);
    if (found < 1 || found > INT32_MAX) {
      fail({"key \"", key, "\" is ", found, ", which is not a size"});
    }
    return found;
  }

  /// A finite real that is not negative.
  [[nodiscard]] WEFT_COLD double number(std::string_view key,
                                        std::optional<double> fallback = {}) const {
    const double found = get(key, "a real", fallback);
    if (!std::isfinite(found) || found < 0) {
      fail({"key \"", key, "\" is negative or not finite"});
    }
    return found;
  }

  [[nodiscard]] WEFT_COLD std::vector<std::string_view> tensor_names() const {
    std::vector<std::string_view> names;
    names.reserve(header_.tensors.size());
    for (const auto& [name, entry] : header_.tensors) {
      names.push_back(name);
    }
    return names;
  }

  [[nodiscard]] bool has_tensor(std::string_view name) const {
    return header_.tensors.contains(name);
  }

  /// Outermost first, as PyTorch has it: a matrix has a row for each output.
  [[nodiscard]] const Shape& shape(std::string_view name) const { return entry_of(name).shape; }

  /// It reads the scale of each block, to refuse a damaged one.
  [[nodiscard]] WEFT_COLD GgufTensor tensor(std::string_view name) const {
    const detail::gguf::TensorEntry& entry = entry_of(name);
    const std::string_view part = header_.data.substr(detail::addressable(entry.offset),
                                                      detail::addressable(entry.stored.bytes()));
    GgufTensor found{entry.stored, {}, bytes_.elements(part, entry.stored.dtype())};
    if (entry.encoding != WeightEncoding::linear) {
      found.blocks = WeightFormat{entry.encoding};
      const Index row_bytes = entry.stored.size(-1);
      const TensorDesc rows{DType::u8,
                            {std::ssize(part) / detail::larger(row_bytes, 1), row_bytes}};
      detail::within({"tensor \"", detail::abridged(name), "\""}, [&] {
        detail::check_blocks(*found.blocks, {found.elements.get(), rows},
                             entry.shape[entry.shape.rank() - 1]);
      });
    }
    bytes_.give_back(part);
    return found;
  }

 private:
  WEFT_COLD GgufFile(detail::FileBytes bytes, const Limits& limits)
      : bytes_{std::move(bytes)},
        header_{detail::gguf::HeaderReader{bytes_.bytes(), limits}.read()} {
    bytes_.give_back(bytes_.bytes());
    if (const auto parts = get<Index>("split.count", "an integer", 1); parts > 1) {
      fail({"it is one of ", parts, " parts of a model; llama-gguf-split --merge joins them"});
    }
  }

  static Index checked_size(const std::filesystem::path& path, const Limits& limits) {
    const Index bytes = detail::size_of_file(path);
    detail::check_limit("bytes of the file", bytes, "payload_bytes", limits.payload_bytes);
    return bytes;
  }

  template <class T>
  WEFT_COLD T get(std::string_view key, const char* kind, std::optional<T> fallback) const {
    const auto found = header_.metadata.find(key);
    if (found == header_.metadata.end() && fallback) {
      return *fallback;
    }
    const T* value = found == header_.metadata.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr) {
      fail({"key \"", key, "\" is missing, or is not ", kind});
    }
    return *value;
  }

  [[nodiscard]] WEFT_COLD const detail::gguf::TensorEntry& entry_of(std::string_view name) const {
    const auto found = header_.tensors.find(name);
    if (found == header_.tensors.end()) {
      fail({"tensor \"", name, "\" is missing"});
    }
    return found->second;
  }

  detail::FileBytes bytes_;
  detail::gguf::Header header_;
};

}  // namespace weft
