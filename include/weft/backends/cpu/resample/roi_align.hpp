// roi_align that averages. A bin's samples form a grid, so its weights are separable: each row of
// bins has a list of x's rows with their weights, and each column likewise. Samples that share a
// pixel share its entry, which leaves about a quarter of the reads where they are dense. The lanes
// hold channels: see channel_block.hpp.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/resample/channel_block.hpp>
#include <weft/ops/resample/roi_align.hpp>

namespace weft::detail::WEFT_TARGET {

struct RoiAlignPlan {
  Image x;
  Image y;
  Index staged_images = 0;
  int parts = 1;
  Index part_bytes = 0;

  WEFT_INLINE explicit RoiAlignPlan(const Problem& problem)
      : x{problem.input(0)}, y{problem.output(0), problem.input(0).layout()} {}

  /// Each is one block of channels of one region.
  [[nodiscard]] WEFT_INLINE Index tiles() const {
    return divide_up(y.channel.size, block_channels) * y.batch.size;
  }
};

/// For each bin along one axis of a region, the pixels that it reads.
class BinTaps {
 public:
  struct Entry {
    Index offset;
    float weight;
  };

  WEFT_INLINE BinTaps(Index bins, Index size, Index sampling_ratio, Carver& memory)
      : bins_{bins},
        starts_{memory.take<Index>(bins + 1)},
        entries_{memory.take<Entry>(bins * (sampling_ratio > 0 ? 2 * sampling_ratio : size))} {}

  [[nodiscard]] WEFT_INLINE const Entry* begin(Index bin) const { return entries_ + starts_[bin]; }
  [[nodiscard]] WEFT_INLINE const Entry* end(Index bin) const { return begin(bin + 1); }

  WEFT_NOINLINE void fill(const RoiAxis axis, Index stride) noexcept {
    const double share = axis.samples() > 0 ? 1 / axis.samples() : 0;
    Index count = 0;
    for (Index bin = 0; bin < bins_; ++bin) {
      starts_[bin] = count;
      // A pixel that is listed already is the last or the one before, and those are neighbours.
      Index last = -1;
      axis.for_each_tap(bin, [&](Index pixel, double weight) WEFT_INLINE_LAMBDA {
        if (pixel > last) {
          entries_[count++] = {pixel * stride, 0};
          last = pixel;
        }
        entries_[count - 1 - (last - pixel)].weight += static_cast<float>(weight * share);
      });
    }
    starts_[bins_] = count;
  }

 private:
  Index bins_;
  Index* starts_;
  Entry* entries_;
};

/// One thread's work, with its part of the workspace.
class RoiAligner {
 public:
  WEFT_INLINE RoiAligner(const Problem& problem, const RoiAlignPlan& plan, Carver& memory)
      : problem_{problem},
        attributes_{problem.attributes<RoiAlignAttributes>()},
        plan_{plan},
        block_{problem.input_data<float>(0), plan.x, plan.staged_images, memory},
        rows_{plan.y.row().size, plan.x.row().size, attributes_.sampling_ratio, memory},
        columns_{plan.y.column().size, plan.x.column().size, attributes_.sampling_ratio, memory},
        tile_{memory.take(bins() * block_channels + lanes)} {}

  WEFT_NOINLINE void write_tile(Index tile, float* y) noexcept {
    const Index region = tile % plan_.y.batch.size;
    const Index channel = tile / plan_.y.batch.size * block_channels;
    block_.move_to(0, channel);
    const RoiAxis down = along(row_axis, region);
    const RoiAxis across = along(column_axis, region);
    if (down.is_finite() && across.is_finite()) {
      rows_.fill(down, block_.image().row().stride);
      columns_.fill(across, block_.image().column().stride);
      const Index image = problem_.input_data<Index>(2)[region * problem_.input(2).stride(0)];
      sum_bins(image * block_.image().batch.stride);
    } else {
      for (Index i = 0; i < bins() * block_.width(); i += lanes) {
        store(tile_ + i, splat(__builtin_nanf("")));
      }
    }
    copy_image(tile_, with_channels_last(plan_.y, block_.width()),
               y + plan_.y.offset(region, channel, 0, 0, 0), plan_.y, block_.width());
  }

 private:
  [[nodiscard]] WEFT_INLINE Index bins() const {
    return plan_.y.row().size * plan_.y.column().size;
  }

  [[nodiscard]] WEFT_INLINE RoiAxis along(SpatialAxis axis, Index region) const {
    const Matrix rois = last_two_axes(problem_.input(1));
    const float* from =
        problem_.input_data<float>(1) + rois.offset(region, axis == row_axis ? 1 : 0);
    return {attributes_,
            DType::f32,
            *from,
            from[rois.offset(0, 2)],
            plan_.y.along[axis].size,
            plan_.x.along[axis].size};
  }

  WEFT_INLINE void sum_bins(Index image_offset) {
    const Index width = plan_.y.column().size;
    const BinTaps columns = columns_;  // The compiler knows that no store changes a local copy.
    for (Index h = 0; h < plan_.y.row().size; ++h) {
      const BinTaps::Entry* first_row = rows_.begin(h);
      const BinTaps::Entry* rows_end = rows_.end(h);
      const auto for_each_tap = [&](Index w, const auto& add) WEFT_INLINE_LAMBDA {
        for (const BinTaps::Entry* row = first_row; row != rows_end; ++row) {
          for (const BinTaps::Entry* column = columns.begin(w); column != columns.end(w);
               ++column) {
            add(image_offset + row->offset + column->offset, row->weight * column->weight);
          }
        }
      };
      block_.sum_pixels(width, for_each_tap, tile_ + h * width * block_.width());
    }
  }

  const Problem& problem_;
  const RoiAlignAttributes& attributes_;
  const RoiAlignPlan& plan_;
  ChannelBlock block_;
  BinTaps rows_;
  BinTaps columns_;
  float* tile_;
};

inline RunStatus run_roi_align(const Call& call) noexcept {
  const auto& plan = call.plan.state<RoiAlignPlan>();
  for (Index region = 0; region < plan.y.batch.size; ++region) {
    const Index image = call.input_data<Index>(2)[region * call.input(2).stride(0)];
    if (image < 0 || image >= plan.x.batch.size) {
      return {bad_batch_index};
    }
  }
  parallel_for(call.executor, plan.parts, plan.tiles(), [&](Index begin, Index end, int part) {
    Carver memory{call.workspace + part * plan.part_bytes};
    RoiAligner aligner{call, plan, memory};
    for (Index tile = begin; tile < end; ++tile) {
      aligner.write_tile(tile, call.output_data<float>(0));
    }
  });
  return {};
}

inline const char* declines_roi_align(const Problem& problem) {
  const auto& attributes = problem.attributes<RoiAlignAttributes>();
  if (attributes.pooling != RoiPooling::average) {
    return "it only averages";
  }
  // So that the workspace's size cannot overflow.
  constexpr Index longest_side = Index{1} << 20;
  const Image x{problem.input(0)};
  if (larger(larger(x.row().size, x.column().size),
             larger(attributes.output_height, attributes.output_width)) > longest_side) {
    return "a side is too long";
  }
  return unless_f32(problem);
}

inline void plan_roi_align(const Problem& problem, KernelPlan& kernel_plan) {
  auto& plan = kernel_plan.emplace<RoiAlignPlan>(problem);
  // As with two samples each way, which is what detectors use.
  constexpr double reads_per_bin = 16;
  const Index bins = plan.y.batch.size * plan.y.row().size * plan.y.column().size;
  const double reads = reads_per_bin * static_cast<double>(bins);
  const auto vectors = static_cast<double>(divide_up(plan.y.channel.size, lanes));
  plan.staged_images = is_worth_staging(plan.x, plan.x.batch.size, reads) ? plan.x.batch.size : 0;
  plan.parts = parts_for(kernel_plan.threads, plan.tiles(), vectors * reads);
  Carver memory{nullptr};
  [[maybe_unused]] const RoiAligner measured{problem, plan, memory};
  plan.part_bytes = memory.bytes();
  kernel_plan.workspace_bytes = plan.parts * plan.part_bytes;
}

inline constexpr KernelName roi_align_name = cpu_name("roi_align.f32.channels");
inline constexpr Kernel roi_align_kernels[] = {
    cpu_kernel(roi_align_name,
               {.declines = declines_roi_align, .plan = plan_roi_align, .run = run_roi_align})};

}  // namespace weft::detail::WEFT_TARGET
