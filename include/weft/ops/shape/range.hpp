// range: the vector start, start + step, ..., up to `limit` and without it.
#pragma once

#include <cmath>
#include <concepts>

#include <weft/core/unfused.hpp>
#include <weft/core/values.hpp>
#include <weft/registry/kernel.hpp>

namespace weft {

struct RangeAttributes {
  /// An integer or a real. A double does not hold every integer.
  struct Number {
    double real = 0;
    Index integer = 0;
    bool is_integer = false;
    DType given_as = DType::none;  ///< The type of the shape operand that it came from, if any.

    Number(double number) : real{number} {}
    template <std::integral I>
    Number(I number)
        : real{static_cast<double>(number)},
          integer{static_cast<Index>(number)},
          is_integer{true} {}
  };

  DType type = DType::i64;
  Number start = 0;
  Number limit = 0;
  Number step = 1;
};

namespace detail {

inline TensorDesc infer_range(const Problem& problem, int /*output*/) {
  const auto& [type, start, limit, step] = problem.attributes<RangeAttributes>();
  const bool is_real = is_floating(type);
  bool is_in_range = step.real != 0;
  for (const RangeAttributes::Number& number : {start, limit, step}) {
    if (number.given_as != DType::none && number.given_as != type) {
      fail({"range: it takes numbers of one type, but got ", start.given_as, ", ", limit.given_as,
            " and ", step.given_as});
    }
    if (type == DType::none || type == DType::boolean || (!is_real && !number.is_integer)) {
      fail({"range: it makes reals, or integers from integers, but its type is ", type});
    }
    const Index least =
        number.given_as == DType::u64 ? 0 : -largest_size;  // From 2^63 on it looks negative.
    is_in_range =
        is_in_range && (is_real || (least <= number.integer && number.integer <= largest_size));
  }
  const double count = std::ceil((limit.real - start.real) / step.real);
  if (!is_in_range || !(count <= static_cast<double>(largest_size))) {
    fail({"range: the step is 0, or a number is NaN or past 2^60"});
  }
  if (is_real) {
    return {type, {static_cast<Index>(std::fmax(count, 0))}};
  }
  const Index distance =
      step.integer < 0 ? start.integer - limit.integer : limit.integer - start.integer;
  return {type, {divide_up(larger(distance, 0), magnitude(step.integer))}};
}

template <RangeAttributes::Number RangeAttributes::*member>
WEFT_COLD void set_range(const InputView& given, Attributes& attributes) {
  if (given.count() != 1) {
    fail({"it must be one number, but is ", given.desc()});
  }
  RangeAttributes& range = *attributes.get_if<RangeAttributes>();
  range.type = given.desc().dtype();
  if (is_floating(range.type)) {
    range.*member = value_at(range.type, given.data(), 0);
  } else {
    range.*member = integer_at(range.type, given.data(), 0);
  }
  (range.*member).given_as = range.type;
}

/// `stash_type` is not heeded: reals are computed in double.
WEFT_UNIQUE inline constexpr Contract range_contract{
    .name = "range",
    .outputs = {{"y"}},
    .attributes = &attribute_type<RangeAttributes>,
    .infer = infer_range,
    .node = {"Range", "stash_type"},
    .shape_operands = {{"start", 0, set_range<&RangeAttributes::start>, true},
                       {"limit", 1, set_range<&RangeAttributes::limit>, true},
                       {"delta", 2, set_range<&RangeAttributes::step>, true}},
    .types = {.inputs = {number_types}, .alike = 0b111},
};

namespace reference {

inline RunStatus run_range(const Call& call) noexcept {
  const auto& [type, start, limit, step] = call.attributes<RangeAttributes>();
  const Operand& y = call.outputs[0];
  for (Index i = 0; i < y.desc.count(); ++i) {
    const Index offset = i * y.desc.stride(0);
    if (is_floating(type)) {
      set_value_at(type, y.data, offset, start.real + unfused(static_cast<double>(i) * step.real));
    } else {
      set_integer_at(type, y.data, offset, start.integer + i * step.integer);
    }
  }
  return {};
}

inline constexpr Kernel number_range{
    .name = "range.any.reference", .backend = "reference", .run = run_range};

}  // namespace reference
}  // namespace detail
}  // namespace weft
