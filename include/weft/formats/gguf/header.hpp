// The front of a GGUF file, which says what is in the rest. Numbers are little-endian.
//
//     "GGUF" | version | tensors | keys | each key: name, kind, value
//            | each tensor: name, rank, sizes from the innermost, type, offset | padding | data
//
// A text is its length and its bytes. Nothing is copied: the results are views of the file.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <weft/formats/gguf/tensor_types.hpp>
#include <weft/formats/onnx/other_files.hpp>
#include <weft/io/manifest.hpp>

namespace weft::detail::gguf {

/// Lists, which hold a tokeniser's vocabulary, are skipped.
struct List {};
using Metadatum = std::variant<Index, double, std::string_view, List>;

struct TensorEntry {
  Shape shape;  ///< Outermost first.
  WeightEncoding encoding;
  TensorDesc stored;  ///< For blocks, with bytes along the last axis.
  Index offset;       ///< From the start of the data.
};

struct Header {
  std::map<std::string_view, Metadatum> metadata;
  std::map<std::string_view, TensorEntry> tensors;
  std::string_view data;
};

class HeaderReader {
 public:
  HeaderReader(std::string_view file, const Limits& limits) : file_{file}, limits_{limits} {}

  WEFT_COLD Header read() && {
    read_signature();
    const Index tensors = count();
    const Index keys = count();
    check_limit("tensors", tensors, "nodes", limits_.nodes);
    check_limit("keys", keys, "manifest_values", limits_.manifest_values);
    for (Index i = 0; i < keys; ++i) {
      add_named("key", header_.metadata, [&] { return value(take<std::uint32_t>(), 0); });
    }
    for (Index i = 0; i < tensors; ++i) {
      add_named("tensor", header_.tensors, [&] { return tensor(); });
    }
    find_data();
    return std::move(header_);
  }

 private:
  enum Kind : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, flag, text, list, u64, i64, f64 };

  static constexpr Index default_alignment = 32;

  std::string_view take_bytes(Index size) {
    if (size > std::ssize(file_) - place_) {
      fail({"the file is cut short: it ends within its header, after ", file_.size(), " bytes"});
    }
    check_limit("bytes of header", place_ + size, "manifest_bytes", limits_.manifest_bytes);
    return file_.substr(static_cast<std::size_t>(std::exchange(place_, place_ + size)),
                        static_cast<std::size_t>(size));
  }

  template <class T>
  T take() {
    T number;
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return number;
  }

  Index count() {
    const auto number = take<std::uint64_t>();
    if (number > largest_size) {
      fail({"the header is damaged: the size at byte ", place_ - 8, " is too large"});
    }
    return static_cast<Index>(number);
  }

  WEFT_COLD void read_signature() {
    if (!file_.starts_with("GGUF")) {
      const bool is_pointer = onnx::is_lfs_pointer(file_);
      fail({"it is not a GGUF file: ",
            is_pointer ? onnx::lfs_pointer_advice : "it does not begin with those four letters"});
    }
    take_bytes(4);
    const auto version = take<std::uint32_t>();
    if (version != 0 && (version & 0xFFFF) == 0) {
      fail({"it is big-endian; weft reads little-endian GGUF files"});
    }
    if (version != 2 && version != 3) {
      fail({"its version is ", version, "; weft reads versions 2 and 3 of GGUF"});
    }
  }

  template <class Map, class Read>
  WEFT_COLD void add_named(const char* what, Map& map, const Read& read_one) {
    const std::string_view name = take_bytes(count());
    within({what, " \"", abridged(name), "\""}, [&] {
      if (!map.emplace(name, read_one()).second) {
        fail({"it is defined twice"});
      }
    });
  }

  // NOLINTNEXTLINE(misc-no-recursion): its depth is limited
  Metadatum value(std::uint32_t kind, Index depth) {
    switch (kind) {
      case u8:
      case flag:
        return Index{take<std::uint8_t>()};
      case i8:
        return Index{take<std::int8_t>()};
      case u16:
        return Index{take<std::uint16_t>()};
      case i16:
        return Index{take<std::int16_t>()};
      case u32:
        return Index{take<std::uint32_t>()};
      case i32:
        return Index{take<std::int32_t>()};
      case u64:
        return static_cast<Index>(std::min<std::uint64_t>(take<std::uint64_t>(), INT64_MAX));
      case i64:
        return take<Index>();
      case f32:
        return double{take<float>()};
      case f64:
        return take<double>();
      case text:
        return take_bytes(count());
      case list: {
        check_limit("nested lists", depth + 1, "manifest_depth", limits_.manifest_depth);
        const auto of_items = take<std::uint32_t>();
        for (Index left = count(); left > 0; --left) {  // Each takes a byte at least.
          value(of_items, depth + 1);
        }
        return List{};
      }
      default:
        fail({"its value is of kind ", kind, ", which GGUF does not have"});
    }
  }

  WEFT_COLD TensorEntry tensor() {
    const auto rank = take<std::uint32_t>();
    if (rank < 1 || rank > 4) {
      fail({"it has ", rank, " axes, but can have 1 to 4"});
    }
    std::vector<Index> sizes(rank);
    std::generate(sizes.rbegin(), sizes.rend(), [&] { return count(); });
    const Shape shape{sizes};
    const auto [dtype, encoding] = tensor_type(take<std::uint32_t>());
    if (encoding != WeightEncoding::linear) {
      const BlockLayout layout = layout_of({encoding});
      if (sizes.back() % layout.elements != 0) {
        fail({"its rows of ", sizes.back(), " are no whole number of blocks of ", layout.elements});
      }
      sizes.back() = checked_product(sizes.back() / layout.elements, layout.bytes);
    }
    return {shape, encoding, {dtype, Shape{sizes}}, count()};
  }

  /// Each tensor must lie in the file, aligned, and apart from the others.
  WEFT_COLD void find_data() {
    Index step = default_alignment;
    if (const auto given = header_.metadata.find("general.alignment");
        given != header_.metadata.end()) {
      const Index* number = std::get_if<Index>(&given->second);
      if (number == nullptr || *number > INT32_MAX ||
          !std::has_single_bit(static_cast<std::uint64_t>(larger(*number, 0)))) {
        fail({"general.alignment is not a power of two"});
      }
      step = *number;
    }
    header_.data = file_.substr(addressable(smaller(round_up(place_, step), std::ssize(file_))));

    std::multimap<Index, std::string_view> by_offset;
    for (const auto& [name, entry] : header_.tensors) {
      by_offset.emplace(entry.offset, name);
    }
    Index end = 0;
    for (const auto& [offset, name] : by_offset) {
      const Index bytes = header_.tensors.at(name).stored.bytes();
      if (offset % step != 0 || (offset < end && bytes > 0)) {
        fail({"tensor \"", abridged(name), "\" is at offset ", offset, ", which ",
              offset % step != 0 ? "is not aligned" : "is within another tensor"});
      }
      end = larger(end, offset + bytes);
      if (end > std::ssize(header_.data)) {
        fail({"the file is cut short: tensor \"", abridged(name), "\" ends ",
              end - std::ssize(header_.data), " bytes after it does"});
      }
    }
  }

  std::string_view file_;
  const Limits& limits_;
  Index place_ = 0;
  Header header_;
};

}  // namespace weft::detail::gguf
