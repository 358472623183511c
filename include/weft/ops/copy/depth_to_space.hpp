// depth_to_space spreads each pixel's channels over a square block of pixels, as in sub-pixel
// convolution (Shi et al. 2016), and space_to_depth gathers them again:
//
//   deep [N, C b b, H, W]  <->  wide [N, C, H b, W b]
#pragma once

#include <cstdint>
#include <cstring>

#include <weft/registry/reference_index.hpp>

namespace weft {

/// How a deep channel's number is made of a wide channel and a row and a column in the block.
enum class BlockOrder : std::uint8_t {
  dcr,  ///< (row b + column) C + channel, as in TensorFlow.
  crd,  ///< (channel b + row) b + column, as in PyTorch's pixel_shuffle.
};

struct BlockAttributes {
  Index block = 2;  ///< b, the length of its side.
  BlockOrder order = BlockOrder::dcr;
};

namespace detail {

/// Where an image of four axes has each, after the batch.
struct PlanarAxes {
  int channel;
  int row;
  int column;

  WEFT_INLINE explicit PlanarAxes(const TensorDesc& image)
      : channel{image.layout() == Layout::nhwc ? 3 : 1},
        row{image.layout() == Layout::nhwc ? 1 : 2},
        column{row + 1} {}
};

inline Index checked_block(const char* op, const Problem& problem) {
  const Index block = problem.attributes<BlockAttributes>().block;
  if (problem.input(0).rank() != 4) {
    fail({op, ": it takes images of four axes, but x is ", problem.input(0)});
  }
  if (block < 1 || !product_fits(block, block)) {
    fail({op, ": the block size is ", block, "; it can be 1 to 2^30"});
  }
  return block;
}

inline TensorDesc infer_depth_to_space(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Index block = checked_block("depth_to_space", problem);
  const auto [channel, row, column] = PlanarAxes{x};
  Shape shape = x.shape();
  if (shape[channel] % (block * block) != 0) {
    fail({"depth_to_space: the channels of ", x, " do not fill blocks of ", block, " x ", block});
  }
  shape[channel] /= block * block;
  shape[row] = checked_product(shape[row], block);
  shape[column] = checked_product(shape[column], block);
  return {x.dtype(), shape, x.layout()};
}

inline TensorDesc infer_space_to_depth(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Index block = checked_block("space_to_depth", problem);
  const auto [channel, row, column] = PlanarAxes{x};
  Shape shape = x.shape();
  if (shape[row] % block != 0 || shape[column] % block != 0) {
    fail({"space_to_depth: the pixels of ", x, " do not fill blocks of ", block, " x ", block});
  }
  shape[channel] = checked_product(shape[channel], block * block);
  shape[row] /= block;
  shape[column] /= block;
  return {x.dtype(), shape, x.layout()};
}

WEFT_COLD inline Attributes read_block(const NodeReader& node) {
  if (!node.has("blocksize")) {
    fail({"blocksize is missing"});
  }
  return BlockAttributes{node.integer("blocksize", 0),
                         read_choice<BlockOrder>(node, "mode", "DCR", {"DCR", "CRD"})};
}

WEFT_UNIQUE inline constexpr Contract depth_to_space_contract{
    .name = "depth_to_space",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BlockAttributes>,
    .infer = infer_depth_to_space,
    .node = {"DepthToSpace", "blocksize mode", read_block},
    .demands_sizes = true,
    .types = keeps_type,
};

WEFT_UNIQUE inline constexpr Contract space_to_depth_contract{
    .name = "space_to_depth",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BlockAttributes>,
    .infer = infer_space_to_depth,
    .node = {"SpaceToDepth", "blocksize mode", read_block},
    .demands_sizes = true,
    .types = keeps_type,
};

namespace reference {

/// Where the deep image has what the wide one has at `index`.
inline Dims index_in_depth(const Call& call, const TensorDesc& wide, Dims index) {
  const auto [block, order] = call.attributes<BlockAttributes>();
  const auto [channel, row, column] = PlanarAxes{call.input(0)};
  const Index in_block = index[row] % block * block + index[column] % block;
  index[channel] = order == BlockOrder::dcr ? in_block * wide.size(channel) + index[channel]
                                            : index[channel] * block * block + in_block;
  index[row] /= block;
  index[column] /= block;
  return index;
}

inline RunStatus run_depth_to_space(const Call& call) noexcept {
  return fill_from(call.outputs[0], [&](const Dims& index) {
    return element_at(call.inputs[0], index_in_depth(call, call.output(0), index));
  });
}

inline RunStatus run_space_to_depth(const Call& call) noexcept {
  const Operand& x = call.inputs[0];
  for_each_index(x.desc, [&](const Dims& index) {
    std::memcpy(element_at(call.outputs[0], index_in_depth(call, x.desc, index)),
                element_at(x, index), size_of(x.desc.dtype()));
  });
  return {};
}

inline constexpr Kernel depth_to_space{
    .name = "depth_to_space.any.reference", .backend = "reference", .run = run_depth_to_space};
inline constexpr Kernel space_to_depth{
    .name = "space_to_depth.any.reference", .backend = "reference", .run = run_space_to_depth};

}  // namespace reference
}  // namespace detail
}  // namespace weft
