// Python's tensors as weft's, and weft's as NumPy arrays. No elements are copied, unless weft
// cannot read them where they are.
//
// NumPy's arrays go through its own C API, which takes a tenth of the time that DLPack does.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#include <numpy/arrayobject.h>

#include <weft/core/foreign.hpp>
#include <weft/core/tensor.hpp>

namespace bindings {

namespace nb = nanobind;
using weft::DType;

/// Takes over a new reference from Python's C API. Null means that an exception has been set.
inline nb::object owned(void* object) {
  if (object == nullptr) {
    throw nb::python_error{};
  }
  return nb::steal(static_cast<PyObject*>(object));
}

inline constexpr std::pair<int, DType> numpy_types[] = {
    {NPY_FLOAT32, DType::f32},  {NPY_INT64, DType::i64},    {NPY_INT32, DType::i32},
    {NPY_FLOAT64, DType::f64},  {NPY_FLOAT16, DType::f16},  {NPY_BOOL, DType::boolean},
    {NPY_INT8, DType::i8},      {NPY_UINT8, DType::u8},     {NPY_INT16, DType::i16},
    {NPY_UINT16, DType::u16},   {NPY_UINT32, DType::u32},   {NPY_UINT64, DType::u64},
    {NPY_LONGLONG, DType::i64}, {NPY_ULONGLONG, DType::u64}};

inline DType dtype_of(PyArray_Descr* type) {
  for (const auto& [number, dtype] : numpy_types) {
    if (number == type->type_num) {
      return dtype;
    }
  }
  if (std::string_view{type->typeobj->tp_name}.ends_with("bfloat16")) {
    return DType::bf16;
  }
  weft::fail({"weft has no element type ",
              nb::str(nb::handle{reinterpret_cast<PyObject*>(type)}).c_str()});
}

/// A new reference. NumPy has no bf16 of its own, so that is ml_dtypes'.
inline PyArray_Descr* numpy_type(DType wanted) {
  for (const auto& [number, dtype] : numpy_types) {
    if (dtype == wanted) {
      return PyArray_DescrFromType(number);
    }
  }
  if (wanted != DType::bf16) {
    weft::fail({"NumPy has no element type ", wanted});
  }
  const nb::object bfloat16 = nb::module_::import_("ml_dtypes").attr("bfloat16");
  return PyArray_DescrFromTypeObject(bfloat16.ptr());
}

/// A contiguous array on `data`, which its base must then keep alive; or else on new memory.
inline nb::object new_array(const weft::TensorDesc& desc, void* data = nullptr) {
  return owned(PyArray_NewFromDescr(&PyArray_Type, numpy_type(desc.dtype()), desc.rank(),
                                    desc.shape().begin(), nullptr, data,
                                    data == nullptr ? 0 : NPY_ARRAY_CARRAY, nullptr));
}

/// The array takes the tensor over.
inline nb::object to_numpy(weft::AnyTensor tensor) {
  auto held = std::make_unique<weft::AnyTensor>(std::move(tensor));
  nb::object array = new_array(held->desc(), held->data());
  nb::object base = owned(PyCapsule_New(held.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<weft::AnyTensor*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value)
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), base.release().ptr());
  return array;
}

/// A view of a Python object's elements, which it keeps alive. It is made and destroyed with the
/// GIL held. A default one is absent.
class Borrowed {
 public:
  Borrowed() = default;

  /// Of an array, any DLPack tensor, a number or nested lists. The last two get the type `wanted`,
  /// if that keeps their kind: integers may become floats, but not the other way round.
  static Borrowed for_reading(nb::handle object, DType wanted = DType::none) {
    if (PyArray_Check(object.ptr()) || PyArray_IsScalar(object.ptr(), Generic)) {
      return of_array(with_natural_elements(object));
    }
    const bool is_literal = PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) ||
                            PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr());
    return is_literal ? of_array(from_literal(object, wanted)) : of_dlpack<nb::ro>(object);
  }

  static Borrowed for_writing(nb::handle object) {
    if (!PyArray_Check(object.ptr())) {
      return of_dlpack<>(object);
    }
    if (const bool is_usable = PyArray_ISBEHAVED(reinterpret_cast<PyArrayObject*>(object.ptr()));
        !is_usable) {
      weft::fail({"it must be writable, aligned, and in the machine's byte order"});
    }
    return of_array(nb::borrow(object));
  }

  [[nodiscard]] const weft::TensorDesc& desc() const { return view_.desc(); }
  [[nodiscard]] void* data() const { return view_.data(); }

 private:
  /// An array whose elements are aligned and in the machine's byte order: itself, or else a copy.
  static nb::object with_natural_elements(nb::handle object) {
    if (PyArray_Check(object.ptr()) &&
        PyArray_ISBEHAVED_RO(reinterpret_cast<PyArrayObject*>(object.ptr()))) [[likely]] {
      return nb::borrow(object);
    }
    return owned(PyArray_FROM_OF(object.ptr(), NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED));
  }

  static nb::object from_literal(nb::handle literal, DType wanted) {
    nb::object natural = with_natural_elements(literal);
    auto* array = reinterpret_cast<PyArrayObject*>(natural.ptr());
    const bool keeps_kind = PyArray_SIZE(array) == 0 ||
                            (PyArray_ISINTEGER(array) && wanted != DType::boolean) ||
                            (PyArray_ISFLOAT(array) && is_floating(wanted));
    if (wanted == DType::none || !keeps_kind) {
      return natural;
    }
    // From the literal again, so that NumPy refuses an integer that is out of range.
    return owned(PyArray_FromAny(literal.ptr(), numpy_type(wanted), 0, 0,
                                 NPY_ARRAY_ALIGNED | NPY_ARRAY_FORCECAST, nullptr));
  }

  static Borrowed of_array(nb::object object) {
    auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
    const DType dtype = dtype_of(PyArray_DESCR(array));
    weft::Shape shape;
    weft::Strides strides;
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
      shape.push_back(PyArray_DIM(array, axis));
      strides.push_back(PyArray_STRIDE(array, axis) / size_of(dtype));
    }
    Borrowed borrowed;
    borrowed.view_ = {PyArray_DATA(array), PyArray_IS_C_CONTIGUOUS(array)
                                               ? weft::TensorDesc{dtype, shape}
                                               : weft::TensorDesc{dtype, shape, strides}};
    borrowed.array_ = std::move(object);
    return borrowed;
  }

  template <class... Access>
  static Borrowed of_dlpack(nb::handle object) {
    nb::ndarray<Access...> tensor;
    if (!nb::try_cast(object, tensor, false)) {
      if (nb::hasattr(object, "__dlpack__")) {
        object.attr("__dlpack__")();  // If it refuses, it says why.
      }
      weft::fail({"it must be a ", sizeof...(Access) == 0 ? "writable " : "",
                  "NumPy array or DLPack tensor, not ", Py_TYPE(object.ptr())->tp_name});
    }
    Borrowed borrowed;
    borrowed.view_ =
        weft::view_of(nb::dlpack::dltensor{.data = const_cast<void*>(tensor.data_handle()),
                                           .device = {tensor.device_type(), tensor.device_id()},
                                           .ndim = static_cast<int>(tensor.ndim()),
                                           .dtype = tensor.dtype(),
                                           .shape = const_cast<weft::Index*>(tensor.shape_ptr()),
                                           .strides = const_cast<weft::Index*>(tensor.stride_ptr()),
                                           .byte_offset = tensor.byte_offset()});
    borrowed.tensor_ = nb::ndarray<nb::ro>{tensor};
    return borrowed;
  }

  weft::OutputView view_;
  nb::object array_;
  nb::ndarray<nb::ro> tensor_;
};

}  // namespace bindings
