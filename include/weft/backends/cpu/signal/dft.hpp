// The DFT kernels. Both copy signals into a buffer, run a forward complex FFT, and copy it out:
//
//   lanes       a signal in each lane (stockham.hpp), for many signals or short ones
//   four_step   one signal at a time (four_step.hpp)
//
// An inverse transform is a forward one between conjugates. A real signal of even length n is read
// as n / 2 complex numbers, whose spectrum is then untangled. No signal shares a transform with
// another, so a quiet one never takes on the rounding errors or the NaN of a loud one.
#pragma once

#include <type_traits>

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/signal/bluestein.hpp>
#include <weft/backends/cpu/signal/four_step.hpp>
#include <weft/ops/signal/dft.hpp>

namespace weft::detail::WEFT_TARGET {

/// Copies `rows` floats from each of `signals` signals to a lane of its own. A buffer's rows have
/// `width` lanes, and every `step`-th is written.
WEFT_INLINE void load_rows(const float* from, const Matrix& rows_by_signals, float* to, int width,
                           int step) {
  if (width == 1 && step == 1) {
    copy_rows(from, rows_by_signals.transposed(), to, 0);
  } else {
    copy_rows(from, rows_by_signals, to, step * width);
  }
}

/// The reverse, for a matrix of the result's.
WEFT_NOINLINE inline void store_rows(const float* from, int width, int step,
                                     const Matrix& rows_by_signals, float* to) {
  const auto [rows, signals, row_stride, signal_stride] = rows_by_signals;
  if (row_stride == 1) {
    return copy_rows(from, {signals, rows, 1, step * width}, to, signal_stride);
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index signal = 0; signal < signals; ++signal) {
      to[rows_by_signals.offset(row, signal)] = from[row * step * width + signal];
    }
  }
}

/// Whether a signal's real and imaginary parts alternate evenly, as they do in a buffer.
WEFT_INLINE bool parts_alternate(const SignalLayout& layout) {
  return layout.is_complex && layout.stride == 2 * layout.imaginary;
}

/// One problem, for a tile of signals at a time: as many as `Fft` transforms at once.
template <class Fft>
class Transform {
 public:
  using V = typename Fft::Number;
  static constexpr int width = std::is_same_v<V, Vec> ? lanes : 1;

  WEFT_INLINE Transform(const Problem& problem, Carver&& carver, int threads)
      : shape_{problem},
        attributes_{problem.attributes<DftAttributes>()},
        across_{shape_.signals.take_inner()},
        tiles_across_{divide_up(across_.size, width)},
        is_halved_{!shape_.x.is_complex && shape_.y.is_complex && shape_.length % 2 == 0},
        fft_{is_halved_ ? shape_.length / 2 : shape_.length, carver},
        untangling_roots_{take_roots(carver, is_halved_ ? shape_.length / 4 + 1 : 0)},
        buffer_size_{round_up(larger(fft_.buffer_size(), shape_.y.count), lanes)},
        buffers_{carver.take<ComplexOf<V>>(2 * threads * buffer_size_)},
        bytes_{carver.bytes()} {}

  [[nodiscard]] WEFT_INLINE Index bytes() const { return bytes_; }
  [[nodiscard]] WEFT_INLINE Index tiles() const { return shape_.signals.count() * tiles_across_; }

  void write_tables() const {
    fft_.write_tables(buffers_of(0));
    if (is_halved_) {
      write_roots(untangling_roots_, shape_.length / 4 + 1, shape_.length);
    }
  }

  void run(const Call& call, Index tile, int part) const {
    const Index first = tile % tiles_across_ * width;
    const Index signals = smaller(width, across_.size - first);
    const Offsets<2> start = shape_.signals.at(tile / tiles_across_);
    FftBuffers<V> buffers = buffers_of(part);
    load(advanced(call.input_data<float>(0), start[0] + first * across_.strides[0]), signals,
         buffers.data);
    if (call.input(1).present()) {
      apply_window(call.input_data<float>(1), call.input(1).stride(0), buffers.data);
    }
    if (attributes_.inverse && !is_halved_) {
      conjugate(buffers.data, shape_.x.count, 1);
    }
    if (!shape_.y.is_complex) {
      mirror(buffers.data);
    }
    fft_.run(buffers);
    if (is_halved_) {
      untangle(buffers.data);
    }
    if (is_halved_ && !attributes_.onesided) {
      mirror(buffers.data);
    }
    if (attributes_.inverse) {
      conjugate(buffers.data, shape_.length, 1 / static_cast<float>(shape_.length));
    }
    store(buffers.data, signals,
          call.output_data<float>(0) + start[1] + first * across_.strides[1]);
  }

 private:
  [[nodiscard]] WEFT_INLINE FftBuffers<V> buffers_of(int part) const {
    ComplexOf<V>* own = buffers_ + 2 * part * buffer_size_;
    return {own, own + buffer_size_};
  }

  WEFT_INLINE void load(const float* x, Index signals, ComplexOf<V>* data) const {
    const SignalLayout& layout = shape_.x;
    const Index apart = across_.strides[0];
    auto* rows = reinterpret_cast<float*>(data);
    if (signals < width || layout.count < shape_.length || !(is_halved_ || layout.is_complex)) {
      __builtin_memset(rows, 0, (is_halved_ ? 1 : 2) * shape_.length * sizeof(V));
    }
    if (parts_alternate(layout)) {
      return load_rows(x, {2 * layout.count, signals, layout.imaginary, apart}, rows, width, 1);
    }
    const Matrix parts{layout.count, signals, layout.stride, apart};
    load_rows(x, parts, rows, width, is_halved_ ? 1 : 2);
    if (layout.is_complex && layout.count > 0) {
      load_rows(x + layout.imaginary, parts, rows + width, width, 2);
    }
  }

  WEFT_INLINE void store(const ComplexOf<V>* data, Index signals, float* y) const {
    const SignalLayout& layout = shape_.y;
    const Index apart = across_.strides[1];
    const auto* rows = reinterpret_cast<const float*>(data);
    if (parts_alternate(layout)) {
      return store_rows(rows, width, 1, {2 * layout.count, signals, layout.imaginary, apart}, y);
    }
    const Matrix parts{layout.count, signals, layout.stride, apart};
    store_rows(rows, width, 2, parts, y);
    if (layout.is_complex) {
      store_rows(rows + width, width, 2, parts, y + layout.imaginary);
    }
  }

  WEFT_INLINE void apply_window(const float* window, Index stride, ComplexOf<V>* data) const {
    const Index count = shape_.x.count;
    if (is_halved_) {
      auto* samples = reinterpret_cast<V*>(data);
      for (Index j = 0; j < count; ++j) {
        samples[j] *= V(window[j * stride]);
      }
      return;
    }
    for (Index j = 0; j < count; ++j) {
      data[j] = data[j].scaled(V(window[j * stride]));
    }
  }

  WEFT_INLINE static void conjugate(ComplexOf<V>* data, Index count, float scale) {
    for (Index j = 0; j < count; ++j) {
      data[j] = {data[j].re * V(scale), data[j].im * V(-scale)};
    }
  }

  /// Completes a real signal's spectrum from its first half.
  WEFT_INLINE void mirror(ComplexOf<V>* data) const {
    const Index n = shape_.length;
    data[0].im = data[n % 2 == 0 ? n / 2 : 0].im = V(0.0F);
    for (Index k = 1; 2 * k < n; ++k) {
      data[n - k] = data[k].conjugate();
    }
  }

  /// The even samples were the real parts, and the odd ones the imaginary. Their spectra are what
  /// bins k and n / 2 - k have in common and what they do not, and a butterfly joins them.
  WEFT_INLINE void untangle(ComplexOf<V>* data) const {
    const Index half = shape_.length / 2;
    const ComplexOf<float>* roots = untangling_roots_;
    data[half] = {data[0].re - data[0].im, V(0.0F)};
    data[0] = {data[0].re + data[0].im, V(0.0F)};
    for (Index k = 1; 2 * k <= half; ++k) {
      const ComplexOf<V> low = data[k].scaled(V(0.5F));
      const ComplexOf<V> high = data[half - k].conjugate().scaled(V(0.5F));
      const ComplexOf<V> even = low + high;
      const ComplexOf<V> odd_times_i = (low - high) * ComplexOf<V>::of(roots[k]);
      data[k] = even.minus_i_times(odd_times_i);
      data[half - k] = even.plus_i_times(odd_times_i).conjugate();
    }
  }

  DftShape shape_;  // Its loop lacks the axis that a tile lies across.
  const DftAttributes& attributes_;
  Loop<2>::Axis across_;
  Index tiles_across_;
  bool is_halved_;
  AnyLengthFft<Fft> fft_;
  ComplexOf<float>* untangling_roots_;
  Index buffer_size_;
  ComplexOf<V>* buffers_;
  Index bytes_;
};

template <class Fft>
WEFT_FLATTEN RunStatus run_dft(const Call& call) noexcept {
  if (call.output(0).count() == 0) {
    return {};
  }
  const int parts = call.plan.state<int>();
  const Transform<Fft> transform{call, Carver{call.workspace}, parts};
  transform.write_tables();
  parallel_for(call.executor, parts, transform.tiles(), [&](Index begin, Index end, int part) {
    for (Index tile = begin; tile < end; ++tile) {
      transform.run(call, tile, part);
    }
  });
  return {};
}

template <class Fft>
WEFT_FLATTEN void plan_dft(const Problem& problem, KernelPlan& plan) {
  if (problem.output(0).count() == 0) {
    return;
  }
  constexpr double cycles_per_result = 2;
  const int parts = plan.emplace<int>(
      parts_for(plan.threads, Transform<Fft>{problem, Carver{nullptr}, 1}.tiles(),
                cycles_per_result * static_cast<double>(problem.output(0).count())));
  plan.workspace_bytes = Transform<Fft>{problem, Carver{nullptr}, parts}.bytes();
}

WEFT_FLATTEN inline const char* unless_lanes_pay(const Problem& problem) {
  // The shortest signal that fills the lanes by itself, and the longest whose tile stays in L2.
  constexpr Index short_length = lanes * lanes;
  constexpr Index long_length = 32768 / lanes;
  const DftShape shape{problem};
  if (shape.length > long_length) {
    return "a tile of such long signals would not stay in the cache";
  }
  const bool fills_lanes = 2 * shape.signals.inner().size >= lanes;
  return fills_lanes || shape.length < short_length ? nullptr : "there are too few signals";
}

inline constexpr KernelName dft_lanes_name = cpu_name("dft.f32.lanes");
inline constexpr KernelName dft_four_step_name = cpu_name("dft.f32.four_step");
inline constexpr Kernel dft_kernels[] = {
    cpu_kernel(dft_lanes_name, {.declines = declines_other_types,
                                .defers = unless_lanes_pay,
                                .plan = plan_dft<Stockham>,
                                .run = run_dft<Stockham>}),
    cpu_kernel(
        dft_four_step_name,
        {.declines = declines_other_types, .plan = plan_dft<FourStep>, .run = run_dft<FourStep>})};

}  // namespace weft::detail::WEFT_TARGET
