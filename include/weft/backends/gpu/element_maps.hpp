// For kernels that have a work-item for each element of a tensor, in row-major order: macros that
// turn the item's number into an offset, or into its index along one axis.
#pragma once

#include <string>

#include <weft/backends/gpu/recipe.hpp>

namespace weft::detail::gpu {

/// NAME(i) is the sum of the i-th element's indices, each times `stride_of(axis)`.
template <class StrideOf>
void add_map(ProgramBuilder& program, const std::string& name, const Shape& shape,
             const StrideOf& stride_of) {
  Loop<1> loop;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    loop.add(shape[axis], {stride_of(axis)});
  }
  program.loop(name, loop);
}

/// NAME(i) is its offset in a tensor with these strides.
inline void add_offsets(ProgramBuilder& program, const std::string& name, const Shape& shape,
                        const TensorDesc& tensor) {
  add_map(program, name, shape, [&](int axis) { return tensor.stride(axis); });
}

/// NAME(i) is its index along one axis, or 0 if there is no such axis.
inline void add_index(ProgramBuilder& program, const std::string& name, const Shape& shape,
                      int along) {
  add_map(program, name, shape, [&](int axis) { return Index{axis == along ? 1 : 0}; });
}

/// Gives the code RAW(NAME, offset): an element of an operand of the first output's type, as bits
/// that can be read or assigned.
inline void add_raw_elements(ProgramBuilder& program) {
  const Index bytes = size_of(program.problem().output(0).dtype());
  program.define("Raw", {bytes == 1   ? "uchar"
                         : bytes == 2 ? "ushort"
                         : bytes == 4 ? "uint"
                                      : "ulong"});
  program.define("RAW(X, offset)", {"(*(__global Raw*)X##_ADDRESS(offset))"});
}

}  // namespace weft::detail::gpu
