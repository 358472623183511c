// Random Fourier transforms, windows and mel filters.
#pragma once

#include <cmath>

#include <weft/ops/signal/family.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline void dft_sample(Sample& s) {
  Random& random = s.random;
  const bool inverse = random.one_in(2);
  const Index length = s.large            ? random.among({20, 22})
                       : random.one_in(8) ? random.among({210, 256, 263, 400})
                                          : random.between(1, 50);
  weft::Shape shape{s.large       ? 1500
                    : length > 50 ? 1
                                  : s.edge(20),
                    random.between(1, 2), 1, random.between(1, 2)};
  const auto axis = static_cast<int>(random.between(0, 2));
  shape[2] = shape[axis];
  shape[axis] = random.one_in(2) ? length : random.between(0, length + 3);
  s.add_input(shape);
  if (!inverse && random.one_in(2)) {
    s.add_values({weft::DType::f32, {length}}, [&] { return random.real(); });
  }
  s.attributes = weft::DftAttributes{axis, length, inverse, random.one_in(2)};
  s.add_inferred_output();
  // The stated bound, for a signal whose parts are all as large as they may be.
  const auto n = static_cast<double>(length);
  const double norm = (s.integers ? 3 : 1) * std::sqrt(2.0) * (inverse ? 1 : n);
  s.tolerance.atol = (1 + std::log2(n) / 2) * 0x1p-23 * norm;
}

inline void cosine_window_sample(Sample& s) {
  s.attributes = weft::CosineWindowAttributes{
      s.edge(40), {0.42, 0.5, 0.08}, s.random.one_in(2), some_type(s, Domain::numbers)};
  s.add_inferred_output();
}

inline void mel_weight_matrix_sample(Sample& s) {
  s.add_values({weft::DType::i64, {}}, [] { return 8000.0; });
  s.add_values({weft::DType::f32, {}}, [] { return 20.0; });
  s.add_values({weft::DType::f32, {}}, [&] { return s.random.around(4000, 1000); });
  s.attributes = weft::MelWeightAttributes{s.edge(10), s.edge(70), some_type(s, Domain::reals)};
  s.add_inferred_output();
}

inline const bool signal_samples = register_samples({
    {.op = "dft", .make = dft_sample, .small = 240, .large = 4},
    {.op = "cosine_window", .make = cosine_window_sample, .small = 20, .large = 0},
    {.op = "mel_weight_matrix", .make = mel_weight_matrix_sample, .small = 20, .large = 0},
});
