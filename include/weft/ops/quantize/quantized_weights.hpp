// A matrix of quantised weights with its format, and the rounding of reals that makes one.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/core/transform.hpp>
#include <weft/ops/quantize/join_blocks.hpp>

namespace weft {

/// It has a row for each output of a product, or for each entry of a table. Copies share the bytes.
class QuantizedWeights {
 public:
  QuantizedWeights() = default;

  /// Refers to `bytes`, which hold a matrix of this shape as weight_format.hpp describes, and must
  /// outlive it unless `owner` keeps them. It reads every block's scale, to refuse a damaged one.
  /// `name` is for that message.
  WEFT_COLD QuantizedWeights(std::string_view name, const WeightFormat& format, const Shape& shape,
                             const InputView& bytes, std::shared_ptr<const void> owner = nullptr)
      : format_{format}, owner_{std::move(owner)} {
    detail::within({"tensor \"", name, "\""}, [&] {
      detail::check_format(format);
      if (shape.rank() != 2) {
        fail({"its shape is ", shape, ", but must be a matrix's"});
      }
      depth_ = TensorDesc{DType::f32, shape}.size(1);  // That refuses sizes that overflow.
      const Shape rows{shape[0], detail::layout_of(format).row_bytes(depth_)};
      if (bytes.count() != TensorDesc{DType::u8, rows}.count()) {
        fail({"it is ", bytes.desc(), ", but ", shape, " in its format takes u8", rows});
      }
      bytes_ = {bytes.data(), detail::reshaped(bytes.desc(), rows, Layout::plain)};
      detail::check_weight_rows(format, bytes_.desc(), depth_);
      detail::check_blocks(format, bytes_, depth_);
    });
  }

  /// For GGUF's types, by their names: Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K or Q6_K.
  WEFT_COLD static QuantizedWeights from_gguf(std::string_view name, std::string_view type,
                                              const Shape& shape, const InputView& bytes) {
    const WeightEncoding encoding = detail::gguf_encoding_named(type);
    if (encoding == WeightEncoding::linear) {
      fail({"tensor \"", name, "\": its type is \"", type,
            "\"; weft has Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K and Q6_K"});
    }
    return {name, {encoding}, shape, bytes};
  }

  [[nodiscard]] const WeightFormat& format() const { return format_; }
  [[nodiscard]] Index rows() const { return bytes_.desc().size(0); }
  [[nodiscard]] Index depth() const { return depth_; }             ///< How many weights a row has.
  [[nodiscard]] const InputView& bytes() const { return bytes_; }  ///< A row of u8 for each row.

 private:
  WeightFormat format_;
  Index depth_ = 0;
  InputView bytes_;
  std::shared_ptr<const void> owner_;
};

/// Which weights share a scale.
enum class Granularity : std::uint8_t {
  tensor,
  channel,  ///< Those of a row.
  block,    ///< `block_size` of them along a row.
};

struct QuantizeWeightsOptions {
  int bits = 4;  ///< From 2 to 8. Three take the room of four, and seven that of eight.
  Granularity granularity = Granularity::block;
  Index block_size = 32;     ///< A multiple of 16.
  bool zero_points = false;  ///< They suit weights that are not centred on 0, at a byte a block.
  DType scale_type = DType::f32;  ///< Or f16.
};

namespace detail {

/// The least and the greatest of some weights and 0.
struct WeightRange {
  float low = 0;
  float high = 0;

  void include(const float* weights, Index count) {
    for (Index i = 0; i < count; ++i) {
      low = weights[i] < low ? weights[i] : low;
      high = weights[i] > high ? weights[i] : high;
    }
  }
};

/// Rounds one block to the nearest of 2^bits levels that cover a range. Without a zero point there
/// is one more level below 0 than above, so the scale takes the sign that puts the extreme there.
inline void quantize_block(const float* weights, Index count, WeightRange range, int bits,
                           const WeightFormat& format, std::uint8_t* to) {
  const double levels = 1 << bits;
  const bool has_zero_point = format.zero_point_type != DType::none;
  const double extreme = -range.low > range.high ? range.low : range.high;
  const double exact =
      has_zero_point ? (double{range.high} - range.low) / (levels - 1) : extreme / (-levels / 2);
  const double scale =
      format.scale_type == DType::f16 ? float{Float16{exact}} : static_cast<float>(exact);
  if (!std::isfinite(scale)) {
    fail({"quantize_weights: the weights are too large for scales of ", format.scale_type});
  }
  const auto steps = [&](double value) { return scale == 0 ? 0 : std::nearbyint(value / scale); };
  const double zero =
      has_zero_point ? std::fmin(-steps(range.low), levels - 1) : layout_of(format).zero;
  const double lowest = has_zero_point ? 0 : zero - levels / 2;
  const BlockWriter block{format, to, 1};
  block.set_header(scale, zero);
  block.set_codes(count, [&](Index i) {
    return static_cast<int>(
        std::fmin(std::fmax(steps(weights[i]) + zero, lowest), lowest + levels - 1));
  });
}

WEFT_COLD inline WeightFormat format_for(const QuantizeWeightsOptions& options, Index depth) {
  if (options.bits < 2 || options.bits > 8) {
    fail({"quantize_weights: bits is ", options.bits, "; it can be 2 to 8"});
  }
  const WeightFormat format{
      .bits = options.bits == 3 || options.bits == 7 ? options.bits + 1 : options.bits,
      .block_size = options.granularity == Granularity::block ? options.block_size
                                                              : round_up(larger(depth, 1), 32),
      .scale_type = options.scale_type,
      .zero_point_type = options.zero_points ? DType::u8 : DType::none};
  within({"quantize_weights"}, [&] { check_format(format); });
  return format;
}

}  // namespace detail

/// Rounds each weight to the nearest level. `w` is an f32 matrix with a row for each output; for
/// one with a column for each, pass a permuted view.
WEFT_ON_DEMAND
QuantizedWeights quantize_weights(const InputView& w, const QuantizeWeightsOptions& options = {}) {
  const TensorDesc& desc = w.desc();
  if (desc.dtype() != DType::f32 || desc.rank() != 2 || desc.on_device()) {
    fail({"quantize_weights: w is ", desc, ", but must be an f32 matrix"});
  }
  const Index depth = desc.size(1);
  const WeightFormat format = detail::format_for(options, depth);
  const detail::BlockLayout layout = detail::layout_of(format);

  std::vector<float> row(detail::addressable(depth));
  const auto read_row = [&](Index i) {
    for (Index k = 0; k < depth; ++k) {
      row[k] = static_cast<const float*>(w.data())[i * desc.stride(0) + k * desc.stride(1)];
      if (!std::isfinite(row[k])) {
        fail({"quantize_weights: w[", i, ", ", k, "] is not finite"});
      }
    }
  };
  detail::WeightRange shared;
  for (Index i = 0; options.granularity == Granularity::tensor && i < desc.size(0); ++i) {
    read_row(i);
    shared.include(row.data(), depth);
  }

  const auto bytes =
      std::make_shared<Tensor<std::uint8_t>>(Shape{desc.size(0), layout.row_bytes(depth)});
  std::uint8_t* block = bytes->data();
  for (Index i = 0; depth > 0 && i < desc.size(0); ++i) {
    read_row(i);
    for (Index k = 0; k < depth; k += layout.elements, block += layout.bytes) {
      const Index count = detail::smaller(layout.elements, depth - k);
      detail::WeightRange range = shared;
      range.include(&row[k], count);
      detail::quantize_block(&row[k], count, range, options.bits, format, block);
    }
  }
  return {"w", format, desc.shape(), *bytes, bytes};
}

}  // namespace weft
