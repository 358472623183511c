// random: uniform or normal numbers. Each is a function of the seed and of its place in row-major
// order, which is the counter of threefry.hpp.
//
//   uniform   the first bits as a fraction, as many as the type holds, so that it stays below 1
//   normal    sqrt(-2 log(1 - u)) cos(2 pi v), for fractions u and v of 24 bits
//
// Box and Muller, "A Note on the Generation of Random Normal Deviates", 1958.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include <weft/core/values.hpp>
#include <weft/maths/elementary.hpp>
#include <weft/maths/lane.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/random/attributes.hpp>
#include <weft/ops/random/threefry.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

inline DType random_type(const void* attributes, const DType* inputs) {
  const DType chosen_type = static_cast<const RandomAttributes*>(attributes)->type;
  if (chosen_type != DType::none) {
    return chosen_type;
  }
  return inputs[0] != DType::none ? inputs[0] : DType::f32;
}

inline TensorDesc infer_random(const Problem& problem, int /*output*/) {
  const TensorDesc& like = problem.input(0);
  const DType given = like.dtype();
  const TensorDesc y{random_type(problem.attribute_data, &given),
                     like.present() ? like.shape() : problem.attributes<RandomAttributes>().shape};
  if (!is_floating(y.dtype())) {
    fail({"random: it makes f32, f64, f16 or bf16, but is asked for ", y});
  }
  return y;
}

/// A draw takes about as long as copying this many elements.
inline constexpr double work_per_draw = 16;

WEFT_UNIQUE inline constexpr Contract random_contract{
    .name = "random",
    .inputs = {{.name = "like", .optional = true, .access = Access::shape}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RandomAttributes>,
    .infer = infer_random,
    .cost = [](const Problem& /*problem*/) { return work_per_draw; },
    .types = {.inputs = {all_types}, .result = random_type},
};

WEFT_INLINE constexpr int significant_bits(DType type) {
  return type == DType::f64 ? 53 : type == DType::f32 ? 24 : type == DType::f16 ? 11 : 8;
}

/// Box and Muller's transform of two fractions, in FP32.
template <maths::Lanes V>
WEFT_INLINE V normal_draw(const V& u, const V& v) {
  // cos(2 pi v) as the sine of an angle within a quarter of a turn, which rounds less.
  return sqrt(log(1 - u) * -2) * sin((abs(v - 0.5F) - 0.25F) * (2 * std::numbers::pi));
}

namespace reference {

/// From [0, 1), with as many bits as the type holds.
inline double random_fraction(std::uint32_t high, std::uint32_t low, DType type) {
  const int bits = significant_bits(type);
  return std::ldexp(static_cast<double>((std::uint64_t{high} << 32 | low) >> (64 - bits)), -bits);
}

inline RunStatus run_random(const Call& call) noexcept {
  const auto& attributes = call.attributes<RandomAttributes>();
  const TensorDesc& y = call.output(0);
  const Loop<1> loop = elements_of(y);
  for (Index i = 0; i < y.count(); ++i) {
    const auto [first, second] = random_words(attributes.seed.value_or(0), i);
    const bool is_normal = attributes.distribution == Distribution::normal;
    const double u = random_fraction(first, 0, DType::f32);
    const double v = random_fraction(second, 0, DType::f32);
    const auto give = [&](auto draw) {
      set_value_at(y.dtype(), call.outputs[0].data, loop.at(i)[0],
                   multiply_add(draw, attributes.scale, attributes.offset).value);
    };
    if (call.is_reproducible() && y.dtype() == DType::f32) {
      give(is_normal ? normal_draw<maths::Lane>(u, v) : u);
    } else {
      give(is_normal ? sqrt(-2 * portable::log(1 - u)) * portable::cos(2 * std::numbers::pi * v)
                     : random_fraction(first, second, y.dtype()));
    }
  }
  return {};
}

inline constexpr Kernel random{
    .name = "random.any.reference", .backend = "reference", .run = run_random};

}  // namespace reference
}  // namespace weft::detail
