// max_unpool: zeros, with each element of x at the place that max_pool gave for it, as ONNX's
// MaxUnpool. An index counts the elements of y in row-major order. Of two for one place, the later
// wins.
#pragma once

#include <cstring>
#include <string>

#include <weft/ops/conv/window.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/integer_list.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct MaxUnpoolAttributes {
  Dims kernel = {};
  Dims strides = {};
  Dims pads = {};
  Dims output_shape = {};  ///< With the batch and the channels. If empty, the windows give it.
};

namespace detail {

inline TensorDesc infer_max_unpool(const Problem& problem, int /*output*/) {
  constexpr const char* op = "max_unpool";
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const auto& [kernel, strides, pads, output_shape] = problem.attributes<MaxUnpoolAttributes>();
  const int sides = x.rank() - 2;
  check_floating(op, x);
  if (sides < 1 || kernel.rank() != sides || x.layout() == Layout::nhwc) {
    fail({op, ": x needs a batch, channels, and then an axis for each of the kernel's: x is ", x,
          ", kernel is ", kernel});
  }
  if (indices.dtype() != DType::i64 || indices.shape() != x.shape()) {
    fail({op, ": indices is ", indices, ", but must be i64", x.shape()});
  }
  check_list(op, "kernel", kernel, sides, 1);
  check_list(op, "strides", strides, sides, 1);
  check_list(op, "pads", pads, 2 * sides, 0);
  if (output_shape.rank() != 0 && output_shape.rank() != x.rank()) {
    fail({op, ": output_shape is ", output_shape, ", but needs the rank of x, which is ", x});
  }
  Shape shape = x.shape();
  for (int side = 0; side < sides; ++side) {
    shape[2 + side] = checked_product(x.size(2 + side) - 1, entry(strides, side, 1)) +
                      kernel[side] - entry(pads, side, 0) - entry(pads, sides + side, 0);
  }
  return {x.dtype(), output_shape.rank() != 0 ? output_shape : shape};
}

WEFT_COLD inline std::string locate_bad_place(const Problem& problem) {
  const IndexRange places[] = {{0, problem.output(0).count() - 1}};
  const BadIndex bad{"indices", problem.inputs[1], places};
  return bad.is_found ? join({bad, ", but y is ", problem.output(0)}) : "";
}

WEFT_COLD inline Attributes read_max_unpool(const NodeReader& node) {
  return MaxUnpoolAttributes{node.dims("kernel_shape"), node.dims("strides"), node.dims("pads")};
}

WEFT_UNIQUE inline constexpr Contract max_unpool_contract{
    .name = "max_unpool",
    .inputs = {{"x"}, {"indices"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MaxUnpoolAttributes>,
    .infer = infer_max_unpool,
    .node = {"MaxUnpool", "kernel_shape pads strides", read_max_unpool},
    .shape_operands = {{"output_shape", 2,
                        set_dims<MaxUnpoolAttributes, &MaxUnpoolAttributes::output_shape>}},
    .types = {{real_types, only(DType::i64)}},
    .locate_fault = locate_bad_place,
};

namespace reference {

inline RunStatus run_max_unpool(const Call& call) noexcept {
  const Operand& y = call.outputs[0];
  const Index size = size_of(y.desc.dtype());
  for_each_index(y.desc, [&](const Dims& index) { std::memset(element_at(y, index), 0, size); });
  const Loop<1> places = elements_of(y.desc);
  RunStatus status;
  for_each_index(call.input(0), [&](const Dims& index) {
    const Index place = integer_at(DType::i64, element_at(call.inputs[1], index), 0);
    if (place < 0 || place >= y.desc.count()) {
      status.fault = "an index is out of range";
      return;
    }
    std::memcpy(static_cast<std::byte*>(y.data) + places.at(place)[0] * size,
                element_at(call.inputs[0], index), size);
  });
  return status;
}

inline constexpr Kernel max_unpool{
    .name = "max_unpool.any.reference", .backend = "reference", .run = run_max_unpool};

}  // namespace reference
}  // namespace detail
}  // namespace weft
