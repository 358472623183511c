// Random problems for the kernels that classical models are composed of.
#pragma once

#include <vector>

#include <weft/ops/ml/family.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

/// Adds an input of small whole numbers, and gives keys that some of them equal.
inline weft::detail::Keys add_keyed_input(Sample& s) {
  s.add_values({some_type(s, Domain::numbers), {s.edge(40), s.random.between(0, 3)}},
               [&] { return static_cast<double>(s.random.between(0, 5)); });
  return s.random.one_in(2) ? weft::detail::Keys{std::vector<Index>{4, 0, 2, 4}}
                            : weft::detail::Keys{std::vector<double>{3, 1.5, 1}};
}

inline void find_keys_sample(Sample& s) {
  s.attributes = add_keyed_input(s);
  s.add_inferred_output();
}

inline void one_hot_encoder_sample(Sample& s) {
  s.attributes = weft::detail::OneHotEncoderAttributes{
      add_keyed_input(s), true, s.random.one_in(2) ? weft::DType::f32 : weft::DType::f64};
  s.add_inferred_output();
}

inline void tf_idf_sample(Sample& s) {
  weft::detail::NgramAttributes pool{
      .width = 3, .longest = 2, .skips = s.random.between(0, 3), .counts_once = s.random.one_in(2)};
  pool.insert(std::vector<Index>{1}, {2, 0.5});
  pool.insert(std::vector<Index>{1, 0}, {0, 2});
  s.attributes = pool;
  const weft::DType type = s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64;
  s.add_values({type, s.shrunk({s.random.between(0, 4), s.edge(20)})},
               [&] { return static_cast<double>(s.random.between(0, 2)); });
  s.add_inferred_output();
}

/// Adds rows of values between 0 and 1.
inline void add_probabilities(Sample& s, Index columns) {
  s.add_values({some_type(s, Domain::reals), {s.random.between(0, 9), columns}},
               [&] { return s.random.around(0.5, 0.45); });
}

inline void post_transform_sample(Sample& s) {
  s.attributes =
      weft::detail::ScoreAttributes{static_cast<weft::Trees::Transform>(s.random.between(0, 4))};
  add_probabilities(s, s.random.between(0, 5));
  s.add_inferred_output();
}

inline void pairwise_sample(Sample& s) {
  const Index classes = s.random.between(2, 6);
  s.attributes = weft::detail::PairwiseAttributes{classes};
  add_probabilities(s, classes * (classes - 1) / 2);
  s.add_inferred_output();
}

inline const bool ml_samples = register_samples({
    {.op = "find_keys", .make = find_keys_sample, .small = 30, .large = 0},
    {.op = "one_hot_encoder", .make = one_hot_encoder_sample, .small = 30, .large = 0},
    {.op = "tf_idf_vectorizer", .make = tf_idf_sample, .small = 30, .large = 0},
    {.op = "post_transform", .make = post_transform_sample, .small = 30, .large = 0},
    {.op = "count_wins", .make = pairwise_sample, .small = 30, .large = 0},
    {.op = "couple_pairs", .make = pairwise_sample, .small = 30, .large = 0},
});
