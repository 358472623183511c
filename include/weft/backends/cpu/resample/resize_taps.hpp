// The tables of a resize, and the loops that apply them along one axis.
//
// Across rows, or across pixels of many channels, a tap is a whole run of elements with one weight,
// and blend() adds such runs up. Along a row of few channels, each lane has taps of its own, and a
// LaneTable has them a vector at a time.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/workspace.hpp>
#include <weft/ops/resample/resize.hpp>
#include <weft/simd/lookup.hpp>

namespace weft::detail::WEFT_TARGET {

struct Tap {
  std::int32_t source;
  float weight;
};

/// Writes `axis.tap_count()` taps for each index of y.
WEFT_NOINLINE inline void list_taps(const ResizeAxis axis, Tap* taps) noexcept {
  const Index count = axis.tap_count();
  for (Index output = 0; output < axis.outputs; ++output) {
    const ResizeTaps found = axis.taps(output);
    for (Index tap = 0; tap < count; ++tap) {
      *taps++ = {static_cast<std::int32_t>(axis.source(found, tap)), axis.share(found, tap)};
    }
  }
}

/// A cubic filter's taps are added in one pass.
inline constexpr int most_blended_runs = 4;

struct WeightedRun {
  const float* data;
  float weight;
};

template <int Count, bool adds, class RunAt>
WEFT_INLINE void blend_group(const RunAt& run_at, Index first, float* to, Index length) {
  const float* from[Count];
  Vec weights[Count];
  WEFT_UNROLL
  for (int run = 0; run < Count; ++run) {
    const WeightedRun found = run_at(first + run);
    from[run] = found.data;
    weights[run] = splat(found.weight);
  }
  for_each_vector(length, [&](Index i, int count) WEFT_INLINE_LAMBDA {
    const Vec front = gather(from[0] + i, 1, count);
    Vec sum = adds ? multiply_add(front, weights[0], gather(to + i, 1, count)) : front * weights[0];
    WEFT_UNROLL
    for (int run = 1; run < Count; ++run) {
      sum = multiply_add(gather(from[run] + i, 1, count), weights[run], sum);
    }
    scatter(to + i, 1, sum, count);
  });
}

/// The weighted sum of an even number of runs. `run_at(i)` gives one, which has to last only until
/// most_blended_runs more have been asked for.
template <class RunAt>
WEFT_INLINE void blend(Index count, const RunAt& run_at, float* to, Index length) {
  const Index first = count % most_blended_runs == 0 ? most_blended_runs : 2;
  if (first == 2) {
    blend_group<2, false>(run_at, 0, to, length);
  } else {
    blend_group<most_blended_runs, false>(run_at, 0, to, length);
  }
  for (Index done = first; done < count; done += most_blended_runs) {
    blend_group<most_blended_runs, true>(run_at, done, to, length);
  }
}

/// For each vector of a row of y and each tap, where its lanes come from.
class LaneTable {
 public:
  LaneTable() = default;

  /// `length` is that of y's rows, in elements.
  WEFT_INLINE LaneTable(Carver& memory, Index length, Index taps)
      : length_{length},
        taps_{taps},
        entries_{divide_up(length, lanes) * taps},
        starts_{memory.take<std::int32_t>(entries_)},
        indices_{memory.take<std::int32_t>(entries_ * lanes)},
        weights_{memory.take(taps > 1 ? entries_ * lanes : 0)} {}

  /// From the taps of each pixel. `input_length` is that of x's rows.
  WEFT_NOINLINE void fill(const Tap* taps, Index channels, Index input_length) noexcept {
    Index channel = 0;
    for (Index i = 0; i < round_up(length_, lanes); ++i) {
      for (Index tap = 0; tap < taps_; ++tap) {
        const Index place = (i / lanes * taps_ + tap) * lanes + i % lanes;
        indices_[place] = static_cast<std::int32_t>(taps[tap].source * channels + channel);
        if (taps_ > 1) {
          weights_[place] = taps[tap].weight;
        }
      }
      if (i + 1 < length_ && ++channel == channels) {  // Lanes past the end repeat the last.
        channel = 0;
        taps += taps_;
      }
    }
    find_starts(input_length);
  }

  /// Resizes `rows` rows. `row_at(i)` gives one of x's.
  template <class RowAt>
  WEFT_INLINE void apply(Index rows, const RowAt& row_at, float* to, Index to_stride) const {
    if (reach_ == 1) {
      apply_with<1>(rows, row_at, to, to_stride);
    } else if (reach_ == 2) {
      apply_with<2>(rows, row_at, to, to_stride);
    } else {
      apply_with<0>(rows, row_at, to, to_stride);
    }
  }

 private:
  /// If every entry's elements are near each other, its indices are made to count from a start.
  WEFT_INLINE void find_starts(Index input_length) {
    Index widest = 1;
    for (Index entry = 0; entry < entries_; ++entry) {
      Index lowest = input_length;
      Index highest = 0;
      for (int lane = 0; lane < lanes; ++lane) {
        lowest = smaller(lowest, indices_[entry * lanes + lane]);
        highest = larger(highest, indices_[entry * lanes + lane]);
      }
      starts_[entry] = static_cast<std::int32_t>(lowest);
      widest = larger(widest, highest - lowest + 1);
    }
    reach_ = divide_up(widest, lanes);
    reach_ = reach_ <= 2 && reach_ * lanes <= input_length ? reach_ : 0;
    for (Index entry = 0; reach_ > 0 && entry < entries_; ++entry) {
      const auto start =
          static_cast<std::int32_t>(smaller(starts_[entry], input_length - reach_ * lanes));
      starts_[entry] = start;
      write(indices_ + entry * lanes, read<SignedWords>(indices_ + entry * lanes) - start);
    }
  }

  template <int Reach, class RowAt>
  WEFT_INLINE void apply_with(Index rows, const RowAt& row_at, float* to, Index to_stride) const {
    const LaneTable table = *this;  // The compiler knows that no store changes a local copy.
    for (Index row = 0; row < rows; ++row) {
      const float* from = row_at(row);
      float* out = to + row * to_stride;
      Index entry = 0;
      const auto next_elements = [&]() WEFT_INLINE_LAMBDA {
        const std::int32_t* indices = table.indices_ + entry * lanes;
        const Index start = table.starts_[entry++];
        if constexpr (Reach == 0) {
          return look_up(from, indices);
        } else {
          return look_up_near<Reach>(from + start, indices);
        }
      };
      if (table.taps_ == 1) {
        // Choosing lanes costs more than storing them, so a repeated row is written with its twin.
        row += row + 1 < rows && row_at(row + 1) == from ? 1 : 0;
        float* twin = to + row * to_stride;
        for_each_vector(table.length_, [&](Index i, int count) WEFT_INLINE_LAMBDA {
          const Vec elements = next_elements();
          scatter(out + i, 1, elements, count);
          scatter(twin + i, 1, elements, count);
        });
        continue;
      }
      for_each_vector(table.length_, [&](Index i, int count) WEFT_INLINE_LAMBDA {
        Vec sum = splat(-0.0F);
        for (Index tap = 0; tap < table.taps_; tap += 2) {
          const float* weights = table.weights_ + entry * lanes;
          sum = multiply_add(next_elements(), load(weights), sum);
          sum = multiply_add(next_elements(), load(weights + lanes), sum);
        }
        scatter(out + i, 1, sum, count);
      });
    }
  }

  Index length_ = 0;
  Index taps_ = 1;
  Index entries_ = 0;
  std::int32_t* starts_ = nullptr;
  std::int32_t* indices_ = nullptr;
  float* weights_ = nullptr;
  Index reach_ = 0;  // How many vectors from its start hold an entry's elements, or 0 if too many.
};

}  // namespace weft::detail::WEFT_TARGET
