// Makes a kernel of an Algorithm. The kernel packs the filters, runs each phase of a transposed
// convolution, shares the regions among threads and keeps to the caller's options and workspace
// limit. It also estimates its time, so that the registry can choose among the algorithms.
#pragma once

#include <weft/backends/cpu/conv/epilogue.hpp>
#include <weft/backends/cpu/conv/partition.hpp>
#include <weft/backends/cpu/conv/phases.hpp>
#include <weft/backends/cpu/copy/corrections.hpp>
#include <weft/backends/cpu/entry.hpp>

namespace weft::detail::WEFT_TARGET {

/// For the outputs of a transposed convolution that no tap reaches. Their sums are 0, but they
/// still go through the epilogue.
inline constexpr Algorithm zero_sums_algorithm{
    .id = ConvAlgorithm::automatic,
    .name = "zeros",
    .blocking =
        [](const Conv& /*conv*/) {
          return Blocking{.unit = {},
                          .largest = {.rows = unbounded, .columns = unbounded, .outputs = 256},
                          .workspace_floats = 4096};
        },
    .cost =
        [](const Conv& conv, const RegionSizes& sizes) {
          const Index floats =
              odd_cache_lines(capped_product(sizes.rows, sizes.columns, sizes.outputs) + lanes);
          const double cycles =
              real_product(sizes.rows, sizes.columns) * cycles_to_finish_pixel(conv, sizes.outputs);
          return RegionCost{workspace_for_sums(conv, floats), cycles};
        },
    .run =
        [](const Conv& conv, const ConvData& data, const OutputRegion& region,
           float* workspace) noexcept {
          const Index row = region.columns.size * region.outputs.size;
          const Index floats = odd_cache_lines(region.rows.size * row + lanes);
          __builtin_memset(workspace, 0, floats * sizeof(float));
          run_epilogue(conv, data, region, {workspace, {1, row, region.outputs.size}, floats});
        }};

/// The phases of the filters are packed one after another, this far apart.
WEFT_NOINLINE inline Index floats_per_phase(const FilterPacking& packing,
                                            const FilterPhases& phases) {
  Index floats = 0;
  for (Index i = 0; i < phases.count(); ++i) {
    floats = larger(floats, packing.floats(phases[i]));
  }
  return round_up(floats, floats_per_cache_line);
}

WEFT_NOINLINE inline void pack_phases(const FilterPacking& packing, const Problem& problem,
                                      bool transposed, void* to) noexcept {
  const FilterPhases phases{problem, transposed};
  const Index floats = floats_per_phase(packing, phases);
  for (Index i = 0; i < phases.count(); ++i) {
    if (const Filters w = phases[i]; packing.floats(w) > 0) {
      packing.pack(w, problem.input_data<float>(ConvInput::w),
                   static_cast<float*>(to) + i * floats);
    }
  }
}

WEFT_NOINLINE inline void unpack_phases(const FilterPacking& packing, const Problem& problem,
                                        bool transposed, const void* from, void* to) noexcept {
  const FilterPhases phases{problem, transposed};
  const Index floats = floats_per_phase(packing, phases);
  for (Index i = 0; i < phases.count(); ++i) {
    if (const Filters w = phases[i]; packing.floats(w) > 0) {
      packing.unpack(w, static_cast<const float*>(from) + i * floats, static_cast<float*>(to));
    }
  }
}

/// An algorithm's FilterPacking, in the form that the registry uses for constant weights.
template <const FilterPacking* packing, bool transposed>
inline constexpr Packing filter_packing{
    .input = ConvInput::w,
    .bytes = [](const Problem& problem) -> ByteCount {
      const FilterPhases phases{problem, transposed};
      return capped_product(phases.count(), floats_per_phase(*packing, phases)) * sizeof(float);
    },
    .pack = [](const Problem& problem,
               void* to) { pack_phases(*packing, problem, transposed, to); },
    .unpack = packing->only_moves
                  ? nullptr
                  : +[](const Problem& problem, const void* from,
                        void* to) { unpack_phases(*packing, problem, transposed, from, to); },
    .for_any_precision = true,
    .only_moves = packing->only_moves,
    .corrector = packing->rounds ? &float_corrector : nullptr};

/// One algorithm's plan for one problem. The workspace has, in order:
///
///   the packed filters                  unless they were packed beforehand
///   the bias, the scale and the shift   contiguous copies of any that are strided
///   each thread's own workspace         for one region at a time
class ConvPlan {
 public:
  WEFT_NOINLINE ConvPlan(const Algorithm* algorithm, const Problem& problem, bool transposed,
                         bool is_packed, int threads)
      : algorithm_{algorithm},
        conv_{problem, transposed},
        transposed_{transposed},
        threads_{threads} {
    const FilterPhases phases{problem, transposed};
    phase_floats_ = floats_per_phase(*algorithm->packing, phases);
    filter_floats_ = is_packed ? 0 : capped_product(phases.count(), phase_floats_);
    shared_floats_ = filter_floats_;
    for (const std::size_t input : per_channel_inputs) {
      shared_floats_ += floats_to_copy(problem.input(input));
    }
    const auto limit =
        static_cast<Index>(problem.attributes<ConvAttributes>().workspace_limit / sizeof(float));
    const Index left_for_threads = larger(0, limit - shared_floats_);
    thread_limit_floats_ = left_for_threads / threads;

    // Every batch of more than one image is estimated as a multiple of a batch of four. A session
    // serves all the batches up to its own, so the choice of algorithm must not change among them.
    const Index images = conv_.y.batch.size == 1 ? 1 : 4;
    for_each_phase(conv_, transposed, [&](const Conv& conv, Index filter_phase) {
      const OutputPartition partition{algorithm_for(filter_phase), conv, thread_limit_floats_};
      thread_floats_ = larger(thread_floats_, partition.workspace_floats());
      cycles_ +=
          partition.cycles(conv, images) * real_product(conv.y.batch.size) / real_product(images);
      partition_ = partition;
    });
    cycles_ += real_product(filter_floats_) * cycles_to_pack;

    // If even the smallest region passes a thread's share of the limit, fewer threads run.
    const Index affordable_threads = left_for_threads / larger(thread_floats_, 1);
    threads_ = static_cast<int>(larger(1, smaller(threads, affordable_threads)));
    if (!transposed) {
      partition_.divide_among(conv_, threads_);
    }
  }

  /// The time on one thread, and the workspace for all of them.
  [[nodiscard]] WEFT_INLINE Estimate estimate() const {
    return {cycles_,
            static_cast<ByteCount>(shared_floats_ + threads_ * thread_floats_) * sizeof(float)};
  }

  WEFT_NOINLINE void run(const Call& call) const noexcept {
    auto* workspace = reinterpret_cast<float*>(call.workspace);
    if (call.packed == nullptr) {
      pack_phases(*algorithm_->packing, call, transposed_, workspace);
    }
    const auto* filters =
        static_cast<const float*>(call.packed != nullptr ? call.packed : workspace);

    const float* per_channel[3];
    float* next_copy = workspace + filter_floats_;
    for (int i = 0; i < 3; ++i) {
      const TensorDesc& desc = call.input(per_channel_inputs[i]);
      per_channel[i] = call.input_data<float>(per_channel_inputs[i]);
      if (const Index floats = floats_to_copy(desc); floats > 0) {
        copy_rows(per_channel[i], {1, desc.count(), 0, desc.stride(0)}, next_copy, 0);
        per_channel[i] = next_copy;
        next_copy += floats;
      }
    }

    for_each_phase(conv_, transposed_, [&](const Conv& conv, Index filter_phase) {
      const Algorithm& algorithm = algorithm_for(filter_phase);
      OutputPartition partition =
          transposed_ ? OutputPartition{algorithm, conv, thread_limit_floats_} : partition_;
      if (transposed_) {
        partition.divide_among(conv, threads_);
      }
      const ConvData data{
          .x = call.input_data<float>(ConvInput::x),
          .filters = filters + larger(filter_phase, 0) * phase_floats_,
          .bias = per_channel[0],
          .residual = call.input_data<float>(ConvInput::residual) + conv.residual_origin,
          .scale = per_channel[1],
          .shift = per_channel[2],
          .y = call.output_data<float>(0) + conv.y_origin};
      const auto run_parts = [&](Index begin, Index end, int worker) {
        float* own_workspace = workspace + shared_floats_ + worker * thread_floats_;
        for (Index part = begin; part < end; ++part) {
          partition.for_each_region(part, [&](const OutputRegion& region) {
            algorithm.run(conv, data, region, own_workspace);
          });
        }
      };
      parallel_for(call.executor, partition.parts(), partition.parts(), run_parts);
    });
  }

 private:
  /// For each packed float. Weights usually have their taps innermost, and so are read one by one.
  static constexpr double cycles_to_pack = 1.5;

  static constexpr std::size_t per_channel_inputs[] = {ConvInput::bias, ConvInput::scale,
                                                       ConvInput::shift};

  /// The workspace for a contiguous copy of a vector, or 0 if it needs none.
  WEFT_INLINE static Index floats_to_copy(const TensorDesc& vector) {
    const bool is_strided = vector.count() > 1 && vector.stride(0) != 1;
    return is_strided ? round_up(vector.count(), floats_per_cache_line) : 0;
  }

  [[nodiscard]] WEFT_INLINE const Algorithm& algorithm_for(Index filter_phase) const {
    return filter_phase == no_taps ? zero_sums_algorithm : *algorithm_;
  }

  const Algorithm* algorithm_;
  Conv conv_;
  bool transposed_;
  int threads_;
  // For a plain convolution. A transposed one has too many to keep, and makes them as it runs.
  OutputPartition partition_;
  Index phase_floats_ = 0;
  Index filter_floats_ = 0;        // The packed filters, if they are in the workspace.
  Index shared_floats_ = 0;        // Everything that comes before the threads' own workspaces.
  Index thread_limit_floats_ = 0;  // One thread's share of the caller's limit.
  Index thread_floats_ = 0;        // What one thread needs.
  double cycles_ = 0;
};

/// The estimate is for one thread, so that the choice of algorithm does not depend on their number.
WEFT_NOINLINE inline Estimate estimate_conv(const Algorithm& algorithm, const Problem& problem,
                                            bool transposed) {
  return ConvPlan{&algorithm, problem, transposed, problem.is_constant(ConvInput::w), 1}.estimate();
}

/// Why an algorithm cannot or may not do a problem, or null.
WEFT_NOINLINE inline const char* declines_conv(const Algorithm& algorithm, const Problem& problem,
                                               bool transposed) {
  const auto& attributes = problem.attributes<ConvAttributes>();
  if (attributes.algorithm != ConvAlgorithm::automatic && attributes.algorithm != algorithm.id) {
    return "another algorithm was asked for";
  }
  if (const char* reason = unless_f32(problem)) {
    return reason;
  }
  if (problem.input(0).count() == 0 || problem.output(0).count() == 0) {
    return "a tensor is empty";
  }
  const char* objection = nullptr;
  for_each_phase(Conv{problem, transposed}, transposed, [&](const Conv& conv, Index filter_phase) {
    if (objection == nullptr && filter_phase != no_taps && algorithm.declines != nullptr) {
      objection = algorithm.declines(conv);
    }
  });
  if (objection != nullptr) {
    return objection;
  }
  if (!allows(problem.precision, algorithm.least_precision)) {
    return for_other_precisions;
  }
  if (algorithm.is_winograd && !attributes.winograd) {
    return "Winograd is switched off";
  }
  const bool fits =
      attributes.workspace_limit == SIZE_MAX ||
      estimate_conv(algorithm, problem, transposed).workspace_bytes <= attributes.workspace_limit;
  return fits ? nullptr : "it needs more workspace than the limit";
}

template <const Algorithm& algorithm, bool transposed>
inline constexpr KernelName conv_name =
    cpu_name(transposed ? "conv_transpose" : "conv", ".f32.", algorithm.name);

/// Fills in `kernel`, which may already have other fields set.
template <const Algorithm& algorithm, bool transposed>
constexpr Kernel conv_kernel(const KernelName& name = conv_name<algorithm, transposed>,
                             Kernel kernel = {}) {
  kernel.declines = [](const Problem& problem) {
    return declines_conv(algorithm, problem, transposed);
  };
  kernel.estimate = [](const Problem& problem) {
    return estimate_conv(algorithm, problem, transposed);
  };
  kernel.unless_reproducible = algorithm.unless_reproducible;
  kernel.packing = &filter_packing<algorithm.packing, transposed>;
  kernel.plan = [](const Problem& problem, KernelPlan& plan) {
    const ConvPlan& state =
        plan.emplace<ConvPlan>(&algorithm, problem, transposed, plan.packed, plan.threads);
    plan.workspace_bytes = state.estimate().workspace_bytes;
  };
  kernel.run = [](const Call& call) noexcept {
    call.plan.state<ConvPlan>().run(call);
    return RunStatus{};
  };
  return cpu_kernel(name, kernel);
}

}  // namespace weft::detail::WEFT_TARGET
