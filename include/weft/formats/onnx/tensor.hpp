// Tensors, however they are stored. Each is first *found*, which checks its sizes against what the
// files hold and takes no memory. It is *read* only once the whole model is known to fit the
// limits.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/formats/onnx/external_data.hpp>
#include <weft/formats/onnx/schema.hpp>
#include <weft/io/file_bytes.hpp>

namespace weft::detail::onnx {

/// Its elements are in one of five places. With none of them, they are all zero.
struct FoundTensor {
  TensorDesc desc = {DType::u8, {0}};
  std::string lack = {};  ///< If weft cannot hold it: why. It then has no elements.

  StoredElements elements = {};  ///< In memory already.

  FilePart raw = {};  ///< In a file, as they would lie in memory.

  std::optional<Message> holder = {};  ///< In this message's list of numbers.
  FieldNumber list = 0;
  Wire wire = Wire::unknown;

  std::vector<FoundTensor> sparse = {};  ///< As two tensors: values, and their indices.

  std::vector<FoundTensor> pairs = {};  ///< As one tensor of bytes, which each hold two.
};

// NOLINTBEGIN(misc-no-recursion): the parts of a tensor have no parts
class TensorReader {
 public:
  TensorReader(const FileBytes& file, ExternalFiles& external) : file_{file}, external_{external} {}

  /// Of a TensorProto.
  [[nodiscard]] WEFT_COLD FoundTensor find(const Message& tensor) const {
    const Index type = static_cast<std::int32_t>(tensor.integer(TensorProto::data_type));
    const std::vector<Index> dims = tensor.integers(TensorProto::dims);
    if (type == TensorProto::string_type && dims.size() == 1) {
      return {.lack = lack_of(type), .holder = tensor, .list = TensorProto::string_data};
    }
    const DType nibble = nibble_type(type);
    for (const std::string& lack :
         {nibble == DType::none ? lack_of(type) : "", lack_of_rank(std::ssize(dims))}) {
      if (!lack.empty()) {
        return {.lack = lack};
      }
    }
    if (tensor.has(TensorProto::segment)) {
      return {.lack = "it is stored in segments"};
    }
    const ElementType& element = element_types[type];
    if (nibble == DType::none) {
      return find_elements(tensor, element, {element.dtype, Shape{dims}});
    }
    FoundTensor nibbles{.desc = {nibble, Shape{dims}}};
    nibbles.pairs.push_back(within({"it is ", nibbles.desc, ", two to a byte"}, [&] {
      return find_elements(tensor, element, {DType::u8, {divide_up(nibbles.desc.count(), 2)}});
    }));
    return nibbles;
  }

  [[nodiscard]] WEFT_COLD FoundTensor find_elements(const Message& tensor,
                                                    const ElementType& element,
                                                    const TensorDesc& desc) const {
    if (tensor.integer(TensorProto::data_location) == TensorProto::external_location) {
      return {.desc = desc, .raw = external_.find(tensor, desc)};
    }
    if (tensor.has(TensorProto::raw_data)) {
      const std::string_view raw = tensor.bytes(TensorProto::raw_data);
      if (std::ssize(raw) != desc.bytes()) {
        fail({"it is ", desc, ", which takes ", desc.bytes(), " bytes, but it has ", raw.size()});
      }
      return {.desc = desc, .raw = {&file_, raw}};
    }
    const Index count = tensor.count_numbers(element.list, element.wire);
    if (count != desc.count()) {
      fail({"it is ", desc, ", which has ", desc.count(), " elements, but it holds ", count});
    }
    return find_list(tensor, element.list, element.wire, desc);
  }

  /// Of a list that has as many numbers as `desc` has elements.
  [[nodiscard]] WEFT_COLD FoundTensor find_list(const Message& holder, FieldNumber list, Wire wire,
                                                const TensorDesc& desc) const {
    file_.give_back(holder.extent());
    const bool is_one_packed_field = holder.count(list) == 1 && !holder.has(list, wire);
    if (is_one_packed_field && wire != Wire::varint) {
      return {.desc = desc, .raw = {&file_, holder.bytes(list)}};
    }
    return {.desc = desc, .holder = holder, .list = list, .wire = wire};
  }

  /// Of a SparseTensorProto. Each index is a place in the flat tensor, or a row of coordinates.
  [[nodiscard]] WEFT_COLD FoundTensor find_sparse(const Message& tensor) const {
    FoundTensor values = find(tensor.child(SparseTensorProto::values));
    const std::vector<Index> dims = tensor.integers(SparseTensorProto::dims);
    for (const std::string& lack : {values.lack, lack_of_rank(std::ssize(dims))}) {
      if (!lack.empty()) {
        return {.lack = lack};
      }
    }
    FoundTensor dense{.desc = {values.desc.dtype(), Shape{dims}}};
    const Index count = values.desc.count();
    if (count == 0) {
      return dense;
    }
    FoundTensor indices = find(tensor.child(SparseTensorProto::indices));
    const Shape& shape = indices.desc.shape();
    if (values.desc.rank() != 1 || indices.desc.dtype() != DType::i64 ||
        (shape != Shape{count} && shape != Shape{count, dims.size()})) {
      fail({"it is a sparse ", dense.desc, " whose values are ", values.desc,
            ", but its indices are not i64[", count, "] or i64[", count, ", ", dims.size(), "]"});
    }
    dense.sparse.push_back(std::move(values));
    dense.sparse.push_back(std::move(indices));
    return dense;
  }

  [[nodiscard]] WEFT_COLD StoredElements read(const FoundTensor& tensor) const {
    const TensorDesc& desc = tensor.desc;
    if (tensor.elements != nullptr) {
      return tensor.elements;
    }
    if (!tensor.pairs.empty()) {
      return split_pairs(tensor);
    }
    if (tensor.raw.file != nullptr && desc.dtype() != DType::boolean) {
      return tensor.raw.file->elements(tensor.raw.bytes, desc.dtype());
    }
    if (tensor.raw.file == nullptr && !tensor.holder) {
      return make_dense(tensor);
    }
    const std::shared_ptr<char> elements =
        tensor.holder ? new_elements(desc.bytes()) : tensor.raw.file->copy(tensor.raw.bytes);
    if (tensor.holder) {
      tensor.holder->read_numbers(tensor.list, tensor.wire, elements.get(), desc.count(),
                                  size_of(desc.dtype()));
      file_.give_back(tensor.holder->extent());
    }
    if (desc.dtype() == DType::boolean) {
      make_zeros_and_ones(elements.get(), desc.count());
    }
    return elements;
  }

 private:
  WEFT_NOINLINE static void make_zeros_and_ones(char* bytes, Index count) {
    for (Index i = 0; i < count; ++i) {
      bytes[i] = bytes[i] != 0 ? 1 : 0;
    }
  }

  /// The first of each pair is in the low bits.
  WEFT_NOINLINE StoredElements split_pairs(const FoundTensor& tensor) const {
    const StoredElements pairs = read(tensor.pairs[0]);
    const auto* from = static_cast<const std::uint8_t*>(pairs.get());
    const Index count = tensor.desc.count();
    const std::shared_ptr<char> elements = new_elements(count);
    const int sign_bit = tensor.desc.dtype() == DType::i4 ? 8 : 0;
    char* to = elements.get();
    for (Index i = 0; i < count; ++i) {
      to[i] = static_cast<char>(((from[i / 2] >> i % 2 * 4 & 15) ^ sign_bit) - sign_bit);
    }
    return elements;
  }

  /// The zeros of calloc take no memory until they are touched.
  WEFT_NOINLINE StoredElements make_dense(const FoundTensor& tensor) const {
    const Index bytes = larger(tensor.desc.bytes(), 1);
    const std::shared_ptr<char> dense{static_cast<char*>(std::calloc(addressable(bytes), 1)),
                                      [](char* memory) { std::free(memory); }};
    if (dense == nullptr) {
      fail({"out of memory: could not allocate ", bytes, " bytes"});
    }
    if (tensor.sparse.empty()) {
      return dense;
    }
    const StoredElements values = read(tensor.sparse[0]);
    const StoredElements indices = read(tensor.sparse[1]);
    const bool is_flat = tensor.sparse[1].desc.rank() == 1;
    const Shape bounds = is_flat ? Shape{tensor.desc.count()} : tensor.desc.shape();
    const Index width = size_of(tensor.desc.dtype());
    const auto* next_index = static_cast<const Index*>(indices.get());
    for (Index i = 0; i < tensor.sparse[0].desc.count(); ++i) {
      Index place = 0;
      for (const Index bound : bounds) {
        const Index index = *next_index++;
        if (index < 0 || index >= bound) {
          fail({"it is sparse, and has the index ", index, " for a size of ", bound});
        }
        place = place * bound + index;
      }
      std::copy_n(static_cast<const char*>(values.get()) + i * width, width,
                  dense.get() + place * width);
    }
    return dense;
  }

  const FileBytes& file_;
  ExternalFiles& external_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace weft::detail::onnx
