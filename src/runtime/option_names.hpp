// The names by which the command, the C API and Python know weft's options.
#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>

#include <weft/io/manifest.hpp>
#include <weft/ops/quantize/weight_format.hpp>
#include <weft/registry/problem.hpp>

namespace weft::detail {

template <class T>
struct Choice {
  std::string_view name;
  T value;
};

/// The value of that name. Any other name is refused, with a list of those that `option` takes.
template <class T, std::size_t count>
const T& choose(const Choice<T> (&choices)[count], std::string_view option, std::string_view name) {
  std::string names;
  for (std::size_t i = 0; i < count; ++i) {
    if (choices[i].name == name) {
      return choices[i].value;
    }
    append(names, {i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i].name});
  }
  fail({option, " takes ", names, ", not \"", name, "\""});
}

inline constexpr Choice<Precision> precision_names[] = {{"strict", Precision::strict},
                                                        {"standard", Precision::standard},
                                                        {"fast", Precision::fast},
                                                        {"reproducible", Precision::reproducible}};

inline constexpr Choice<BlockActivations> block_activation_names[] = {
    {"int8", BlockActivations::int8}, {"fp32", BlockActivations::fp32}};

inline constexpr Choice<DType> cache_type_names[] = {{"f32", DType::f32}, {"f16", DType::f16}};

struct AdjustableLimit {
  Index Limits::*member;
  Index most = largest_size;
};

inline constexpr Choice<AdjustableLimit> limit_names[] = {
    {"manifest_bytes", {&Limits::manifest_bytes}},
    {"manifest_values", {&Limits::manifest_values}},
    {"manifest_depth", {&Limits::manifest_depth, 1024}},  // Nested graphs take stack.
    {"nodes", {&Limits::nodes}},
    {"payload_bytes", {&Limits::payload_bytes}},
    {"planned_bytes", {&Limits::planned_bytes}},
    {"constant_work", {&Limits::constant_work}},
    {"expanded_bytes", {&Limits::expanded_bytes}},
};
static_assert(std::size(limit_names) * sizeof(Index) == sizeof(Limits),
              "each of the Limits needs a row here, and its name in the command's usage");

/// The one that a refusal names, or else nothing.
inline std::string_view limit_named_in(std::string_view refusal) {
  for (const auto& [name, limit] : limit_names) {
    if (refusal.find(join({"(Limits::", name, ")"})) != std::string_view::npos) {
      return name;
    }
  }
  return {};
}

}  // namespace weft::detail
