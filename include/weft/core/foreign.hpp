// Views of other libraries' tensors. They are known by their members, so none of their headers is
// included and no version is required.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/view.hpp>

namespace weft {
namespace detail {

template <class T>
concept StridedMdspan = T::is_always_strided() && requires(const T& span) {
  { span.data_handle() } -> std::same_as<typename T::element_type* const&>;
  requires std::same_as<typename T::reference, typename T::element_type&>;
};

template <class T>
concept EigenMatrix = requires(T& matrix) {
  *matrix.data();
  matrix.rowStride();
  matrix.colStride();
  matrix.IsVectorAtCompileTime;
};

template <class T>
concept EigenTensor = requires(T& tensor) {
  *tensor.data();
  tensor.dimension(0);
  tensor.NumIndices;
  tensor.Layout;
};

template <class T>
concept DlTensor = requires(const T& tensor) {
  tensor.device.device_type;
  tensor.dtype.lanes;
  tensor.byte_offset;
};

/// Each type's DLDataTypeCode.
inline constexpr std::pair<int, DType> dlpack_codes[] = {
    {2, DType::f32}, {0, DType::i64}, {0, DType::i32},  {0, DType::i8},      {1, DType::u8},
    {2, DType::f16}, {2, DType::f64}, {4, DType::bf16}, {6, DType::boolean}, {0, DType::i16},
    {1, DType::u16}, {1, DType::u32}, {1, DType::u64}};

/// 0 for a type that DLPack lacks.
inline int dlpack_code(DType wanted) {
  for (const auto& [code, dtype] : dlpack_codes) {
    if (dtype == wanted) {
      return code;
    }
  }
  return 0;
}

/// For a DLDataType.
inline DType dlpack_dtype(int code, int bits, int lanes) {
  for (const auto& [its_code, dtype] : dlpack_codes) {
    if (code == its_code && bits == 8 * size_of(dtype) && lanes == 1) {
      return dtype;
    }
  }
  fail({"view_of: weft has no element type for DLPack's code ", code, " with ", bits, " bits and ",
        lanes, lanes == 1 ? " lane" : " lanes"});
}

}  // namespace detail

/// Of a std::mdspan with a strided layout and plain pointers.
template <detail::StridedMdspan Span>
TensorView<typename Span::element_type> view_of(const Span& span, Layout layout = Layout::plain) {
  return [&]<std::size_t... Axis>(const auto& mapping, std::index_sequence<Axis...>) {
    // A mapping need not put the first element first.
    const auto first = span.size() == 0 ? 0 : mapping((Axis * 0)...);
    return TensorView<typename Span::element_type>{span.data_handle() + first,
                                                   Shape{span.extent(Axis)...},
                                                   Strides{mapping.stride(Axis)...}, layout};
  }(span.mapping(), std::make_index_sequence<Span::rank()>{});
}

/// Of an Eigen matrix or array, or a map, block or transpose of one. A vector has one axis.
template <detail::EigenMatrix Matrix>
auto view_of(Matrix&& matrix) {
  using View = TensorView<std::remove_pointer_t<decltype(matrix.data())>>;
  if constexpr (std::remove_cvref_t<Matrix>::IsVectorAtCompileTime) {
    return View{matrix.data(), {matrix.size()}, Strides{matrix.innerStride()}};
  } else {
    return View{matrix.data(),
                {matrix.rows(), matrix.cols()},
                Strides{matrix.rowStride(), matrix.colStride()}};
  }
}

/// Of an Eigen::Tensor or an Eigen::TensorMap.
template <detail::EigenTensor Tensor>
auto view_of(Tensor&& tensor, Layout layout = Layout::plain) {
  using Type = std::remove_cvref_t<Tensor>;
  constexpr bool is_row_major = static_cast<int>(Type::Layout) == 1;
  Dims stored_shape;
  Dims axes;
  for (int axis = 0; axis < Type::NumIndices; ++axis) {
    axes.push_back(is_row_major ? axis : Type::NumIndices - 1 - axis);
    stored_shape.push_back(tensor.dimension(axes[axis]));
  }
  using View = TensorView<std::remove_pointer_t<decltype(tensor.data())>>;
  return View{tensor.data(), stored_shape}.permute(axes, layout);
}

/// Of a DLTensor in memory that the CPU can reach. `as<T>()` gives the view its type.
template <detail::DlTensor Tensor>
OutputView view_of(const Tensor& tensor, Layout layout = Layout::plain) {
  // kDLCPU, and the pinned host memory of CUDA and of ROCm.
  const int device = tensor.device.device_type;
  if (device != 1 && device != 3 && device != 11) {
    fail({"view_of: the tensor is on DLPack's device type ", device, ", not on the host"});
  }
  const DType dtype =
      detail::dlpack_dtype(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape.push_back(tensor.shape[axis]);
    strides.push_back(tensor.strides == nullptr ? 0 : tensor.strides[axis]);
  }
  void* first =
      tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return {first, tensor.strides == nullptr ? TensorDesc{dtype, shape, layout}
                                           : TensorDesc{dtype, shape, strides, layout}};
}

}  // namespace weft
