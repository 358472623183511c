// An operator as a user would add it: y = x * factor, which finds a fault in an infinite x.
#pragma once

#include <cmath>

#include <weft/core/named_attributes.hpp>
#include <weft/registry/kernel.hpp>

inline constexpr weft::Contract scale_contract{
    .name = "Scale",
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .attributes = &weft::attribute_type<weft::NamedAttributes>,
    .infer = [](const weft::Problem& problem, int /*output*/) {
      if (problem.attributes<weft::NamedAttributes>().number("factor", 1) == 0) {
        weft::fail({"Scale: the factor is 0"});
      }
      return weft::TensorDesc{problem.input(0).dtype(), problem.input(0).shape()};
    }};

inline constexpr weft::Kernel scale_kernels[] = {{
    .name = "Scale.f32.plain",
    .plan =
        [](const weft::Problem& problem, weft::KernelPlan& plan) {
          plan.emplace<double>(problem.attributes<weft::NamedAttributes>().number("factor", 1));
        },
    .run = [](const weft::Call& call) noexcept -> weft::RunStatus {
      for (weft::Index i = 0; i < call.input(0).count(); ++i) {
        const float x = call.input_data<float>(0)[i];
        if (std::isinf(x)) {
          return {"x is infinite"};
        }
        call.output_data<float>(0)[i] = static_cast<float>(x * call.plan.state<double>());
      }
      return {};
    },
}};

inline constexpr weft::Operator scale_operator{&scale_contract, scale_kernels};
