// Repeats a tensor, and moves an image's channels to and from blocks of pixels. ops/copy/tile.hpp
// and ops/copy/depth_to_space.hpp have the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/copy/depth_to_space.hpp>
#include <weft/ops/copy/tile.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/copy/depth_to_space.hpp>
#include <weft/backends/cpu/copy/tile.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {

inline Operator tile_operator() {
  return WEFT_BUILTIN_OPERATOR(tile);
}

inline Operator depth_to_space_operator() {
  return WEFT_BUILTIN_OPERATOR(depth_to_space);
}

inline Operator space_to_depth_operator() {
  return WEFT_BUILTIN_OPERATOR(space_to_depth);
}

inline void tile(const Context& context, const InputView& x, const OutputView& y,
                 const TileAttributes& attributes) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, tile_operator(), &attributes, inputs, outputs);
}

inline void tile(const InputView& x, const OutputView& y, const TileAttributes& attributes) {
  tile(Context{}, x, y, attributes);
}

inline void depth_to_space(const Context& context, const InputView& x, const OutputView& y,
                           const BlockAttributes& attributes = {}) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, depth_to_space_operator(), &attributes, inputs, outputs);
}

inline void depth_to_space(const InputView& x, const OutputView& y,
                           const BlockAttributes& attributes = {}) {
  depth_to_space(Context{}, x, y, attributes);
}

inline void space_to_depth(const Context& context, const InputView& x, const OutputView& y,
                           const BlockAttributes& attributes = {}) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, space_to_depth_operator(), &attributes, inputs, outputs);
}

inline void space_to_depth(const InputView& x, const OutputView& y,
                           const BlockAttributes& attributes = {}) {
  space_to_depth(Context{}, x, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
