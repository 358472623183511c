// The discrete Fourier transform as its sums, in double: the definition of right.
#pragma once

#include <cmath>
#include <numbers>

#include <weft/core/unfused.hpp>
#include <weft/maths/portable_circular.hpp>
#include <weft/ops/signal/dft.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

struct ComplexNumber {
  double real;
  double imaginary;
};

/// Copies a signal's terms, with all that scales them.
WEFT_COLD inline void read_signal(const Call& call, const DftShape& shape, Index first,
                                  ComplexNumber* terms) {
  const Input x{call, 0};
  const Input window{call, 1, 1};
  const bool inverse = call.attributes<DftAttributes>().inverse;
  for (Index j = 0; j < shape.x.count; ++j) {
    // Each bin of a one-sided spectrum stands for its conjugate too, unless that is itself.
    const bool is_own_conjugate = !shape.y.is_complex && (j == 0 || 2 * j == shape.length);
    const double copies = shape.y.is_complex || is_own_conjugate ? 1 : 2;
    const double scale =
        inverse ? copies / static_cast<double>(shape.length) : window[j * call.input(1).stride(0)];
    const Index place = first + j * shape.x.stride;
    terms[j] = {scale * x[place],
                shape.x.is_complex && !is_own_conjugate ? scale * x[place + shape.x.imaginary] : 0};
  }
}

WEFT_COLD inline RunStatus run_dft(const Call& call) noexcept {
  if (call.output(0).count() == 0) {
    return {};
  }
  const DftShape shape{call};
  const Index n = shape.length;
  const double turn = (call.attributes<DftAttributes>().inverse ? 2 : -2) * std::numbers::pi;
  auto* roots = reinterpret_cast<ComplexNumber*>(call.workspace);
  ComplexNumber* terms = roots + n;
  for (Index j = 0; j < n; ++j) {
    const double angle = turn * static_cast<double>(j) / static_cast<double>(n);
    roots[j] = {portable::cos(angle).value, 2 * j == n ? 0 : portable::sin(angle).value};
  }
  const DType type = call.output(0).dtype();
  for (Index signal = 0; signal < shape.signals.count(); ++signal) {
    const Offsets<2> first = shape.signals.at(signal);
    read_signal(call, shape, first[0], terms);
    for (Index k = 0; k < shape.y.count; ++k) {
      ComplexNumber sum{0, 0};
      for (Index j = 0; j < shape.x.count; ++j) {
        const ComplexNumber& root = roots[j * k % n];
        sum.real +=
            unfused(terms[j].real * root.real) - unfused(terms[j].imaginary * root.imaginary);
        sum.imaginary +=
            unfused(terms[j].real * root.imaginary) + unfused(terms[j].imaginary * root.real);
      }
      const Index place = first[1] + k * shape.y.stride;
      set_value_at(type, call.outputs[0].data, place, sum.real);
      if (shape.y.is_complex) {
        set_value_at(type, call.outputs[0].data, place + shape.y.imaginary, sum.imaginary);
      }
    }
  }
  return {};
}

inline constexpr Kernel dft{
    .name = "dft.any.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          const Index length = problem.output(0).count() == 0 ? 0 : DftShape{problem}.length;
          plan.workspace_bytes = 2 * length * sizeof(ComplexNumber);
        },
    .run = run_dft,
};

}  // namespace weft::detail::reference
