// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
//
// A file is "\x93NUMPY", two version bytes, the header's length (2 bytes in version 1, else 4), the
// header, and the elements. The header is a Python dictionary:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>
#include <string>
#include <string_view>

#include <weft/core/tensor.hpp>
#include <weft/io/file.hpp>
#include <weft/io/manifest.hpp>
#include <weft/io/staging.hpp>

namespace weft {
namespace detail {

static_assert(std::endian::native == std::endian::little, "weft's files need a little-endian host");

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyType {
  DType dtype;
  std::string_view code;
};

inline constexpr NpyType npy_types[] = {
    {DType::f32, "f4"}, {DType::f64, "f8"}, {DType::f16, "f2"}, {DType::i8, "i1"},
    {DType::u8, "u1"},  {DType::i32, "i4"}, {DType::i64, "i8"}, {DType::boolean, "b1"},
    {DType::i16, "i2"}, {DType::u16, "u2"}, {DType::u32, "u4"}, {DType::u64, "u8"},
};

class NpyHeader {
 public:
  DType dtype = DType::none;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;

  explicit NpyHeader(std::string_view text) : rest_{text} {
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        seen |= 1U;
        read_type();
      } else if (key == "fortran_order") {
        seen |= 2U;
        fortran_order = !accept("False") && expect("True");
      } else if (key == "shape") {
        seen |= 4U;
        read_shape();
      } else {
        fail({"the header has an unknown key, '", key, "'"});
      }
      accept(",");
    }
    if (seen != 7) {
      fail({"the header lacks one of 'descr', 'fortran_order' and 'shape'"});
    }
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(static_cast<std::size_t>(
        std::find_if(rest_.begin(), rest_.end(), [](char c) { return c != ' '; }) - rest_.begin()));
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  bool expect(std::string_view token) {
    if (!accept(token)) {
      fail({"the header is damaged: expected ", token});
    }
    return true;
  }

  std::string_view quoted() {
    const std::string_view quote = !accept("\"") && expect("'") ? "'" : "\"";
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void read_type() {
    const std::string_view descr = accept("[") ? "a record" : quoted();
    for (const NpyType& type : npy_types) {
      if (descr.find_first_of("<>|=") == 0 && descr.substr(1) == type.code) {
        dtype = type.dtype;
        big_endian = descr[0] == '>';
        return;
      }
    }
    fail({"the element type is ", descr,
          "; weft reads float16, float32, float64, bool, and integers of 8 to 64 bits"});
  }

  void read_shape() {
    shape = {};
    expect("(");
    while (!accept(")")) {
      Index size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc{}) {
        fail({"the header is damaged: the shape is not a tuple of 64-bit integers"});
      }
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      shape.push_back(size);
      accept("L");  // Python 2's long integers.
      accept(",");
    }
  }

  std::string_view rest_;
};

inline Dims reversed(const Dims& dims) {
  Dims result;
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    result.push_back(dims[axis]);
  }
  return result;
}

/// Goes through a file of `left` bytes by `read(to, bytes)`. The elements are not read unless the
/// size is right.
template <class Read>
AnyTensor decode_npy(Index left, const Read& read, const Limits& limits) {
  const auto take = [&](Index count) {
    if (left < count) {
      fail({"the file is truncated inside its header"});
    }
    check_limit("header bytes", count, "manifest_bytes", limits.manifest_bytes);
    std::string bytes(count, '\0');
    read(bytes.data(), count);
    left -= count;
    return bytes;
  };
  if (const std::string magic = take(smaller(left, npy_magic.size())); magic != npy_magic) {
    fail({"not a .npy file", magic.starts_with("PK") ? ", but an archive such as .npz" : ""});
  }
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) {
    fail({"unknown .npy version ", version});
  }
  std::uint32_t header_bytes = 0;
  const std::string length = take(version == 1 ? 2 : 4);
  std::memcpy(&header_bytes, length.data(), length.size());
  const std::string text = take(header_bytes);
  const NpyHeader header{text};

  const TensorDesc desc{header.dtype, header.shape};
  if (left != desc.bytes()) {
    fail({left < desc.bytes() ? "the file is truncated: " : "the file is too long: ", desc,
          " takes ", desc.bytes(), " bytes, but ", left, " follow the header"});
  }
  check_limit("tensor bytes", left, "payload_bytes", limits.payload_bytes);
  AnyTensor tensor{desc};
  auto* elements = static_cast<char*>(tensor.data());
  read(elements, left);
  const Index width = size_of(desc.dtype());
  for (Index i = 0; header.big_endian && i < desc.bytes(); i += width) {
    std::reverse(elements + i, elements + i + width);
  }
  for (Index i = 0; desc.dtype() == DType::boolean && i < desc.bytes(); ++i) {
    elements[i] = elements[i] == 0 ? 0 : 1;
  }
  if (!header.fortran_order) {
    return tensor;
  }
  const TensorDesc stored{desc.dtype(), reversed(desc.shape())};
  return AnyTensor{
      InputView{elements, TensorDesc{desc.dtype(), desc.shape(), reversed(stored.strides())}}};
}

}  // namespace detail

/// The tensor in the bytes of a .npy file, contiguous and in this machine's byte order.
inline AnyTensor parse_npy(std::string_view bytes, const Limits& limits = {}) {
  const auto read = [&](char* to, Index count) { bytes.remove_prefix(bytes.copy(to, count)); };
  return detail::decode_npy(std::ssize(bytes), read, limits);
}

/// The bytes of a version 1 .npy file. NumPy has no bf16.
inline std::string format_npy(const InputView& tensor) {
  const TensorDesc& desc = tensor.desc();
  const auto* type = std::ranges::find(detail::npy_types, desc.dtype(), &detail::NpyType::dtype);
  if (type == std::end(detail::npy_types)) {
    fail({".npy files cannot hold ", desc});
  }
  std::string header = detail::join({"{'descr': '", size_of(desc.dtype()) == 1 ? "|" : "<",
                                     type->code, "', 'fortran_order': False, 'shape': ("});
  for (const Index size : desc.shape()) {
    detail::append(header, {size, ", "});
  }
  header += "), }";

  constexpr Index preamble = 10;  // The elements start at a multiple of 64 bytes.
  const Index length = detail::round_up(preamble + std::ssize(header) + 1, 64) - preamble;
  header.resize(static_cast<std::size_t>(length) - 1, ' ');
  std::string bytes{detail::npy_magic};
  bytes += {1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  bytes += header + '\n';
  bytes.resize(static_cast<std::size_t>(preamble + length + desc.bytes()));
  detail::copy_elements(tensor, bytes.data() + preamble + length);
  return bytes;
}

inline AnyTensor read_npy(const std::filesystem::path& path, const Limits& limits = {}) {
  detail::FileReader file{path};
  const auto read = [&](char* to, Index count) { file.read(to, count); };
  return detail::within({path.string()},
                        [&] { return detail::decode_npy(file.size(), read, limits); });
}

/// Replaces the file whole, or not at all.
inline void write_npy(const std::filesystem::path& path, const InputView& tensor) {
  // Searching all of the folder each time would make it quadratic to fill a large one.
  constexpr Index most_entries_searched = 256;
  detail::StagedFiles files{most_entries_searched};
  files.add(path, format_npy(tensor));
  files.commit();
}

}  // namespace weft
