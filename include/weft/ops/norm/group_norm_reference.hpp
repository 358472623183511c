// Group norm as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/core/unfused.hpp>
#include <weft/ops/norm/group_norm.hpp>
#include <weft/ops/norm/ordered_moments.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline void normalise_group_in_order(const Call& call, const GroupNormShape& shape, Index group) {
  const auto pixels_of = [&](Index plane) {
    return maths::ScalarLine{
        shape.pixels.count(), [&, plane](Index pixel) {
          return Input{call, 0}[shape.offset(plane, 0) + shape.pixels.at(pixel)[0]];
        }};
  };
  const Index first = group * shape.group;
  const GroupMoments moments{
      shape.group, call.attributes<GroupNormAttributes>().epsilon, [&](Index i) {
        const auto [estimate, correction, variance] =
            OrderedMoments<Lane>{pixels_of(first + i), true};
        return GroupMoments::Channel{double{estimate.value} + correction.value, variance.value};
      }};
  for (Index plane = first; plane < first + shape.group; ++plane) {
    const auto of_channel = [&](std::size_t input, double if_absent) {
      const Index offset = plane % shape.channel.size * call.input(input).stride(0);
      return static_cast<float>(Input{call, input, if_absent}[offset]);
    };
    const auto [centre, factor, offset] = moments.terms_for(of_channel(1, 1), of_channel(2, 0));
    for (Index pixel = 0; pixel < shape.pixels.count(); ++pixel) {
      set_value_at(call.output(0).dtype(), call.outputs[0].data,
                   shape.offset(plane, 1) + shape.pixels.at(pixel)[1],
                   multiply_add(Lane{pixels_of(plane).at(pixel)} - centre, factor, offset).value);
    }
  }
}

inline RunStatus run_group_norm(const Call& call) noexcept {
  const GroupNormShape shape{call};
  const Input in{call, 0};
  const Input scales{call, 1, 1};
  const Input biases{call, 2};
  const auto count = static_cast<double>(shape.group * shape.pixels.count());

  for (Index group = 0; group < shape.count; ++group) {
    if (is_ordered(call, call.input(0).dtype())) {
      normalise_group_in_order(call, shape, group);
      continue;
    }
    const auto for_each = [&](const auto& visit) {
      for (Index plane = group * shape.group; plane < (group + 1) * shape.group; ++plane) {
        for (Index pixel = 0; pixel < shape.pixels.count(); ++pixel) {
          const Offsets<2> at = shape.pixels.at(pixel);
          visit(in[shape.offset(plane, 0) + at[0]], plane % shape.channel.size,
                shape.offset(plane, 1) + at[1]);
        }
      }
    };
    double mean = 0;
    for_each([&](double x, Index /*channel*/, Index /*to*/) { mean += x; });
    mean /= count;
    double squares = 0;
    for_each([&](double x, Index /*channel*/, Index /*to*/) {
      squares += unfused((x - mean) * (x - mean));
    });
    const double deviation =
        std::sqrt(squares / count + call.attributes<GroupNormAttributes>().epsilon);
    for_each([&](double x, Index channel, Index to) {
      set_value_at(call.output(0).dtype(), call.outputs[0].data, to,
                   unfused((x - mean) / deviation * scales[channel * call.input(1).stride(0)]) +
                       biases[channel * call.input(2).stride(0)]);
    });
  }
  return {};
}

inline constexpr Kernel group_norm{
    .name = "group_norm.any.reference",
    .backend = "reference",
    .run = run_group_norm,
};

}  // namespace weft::detail::reference
