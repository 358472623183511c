// Runs a C++ function of vectors over tensors, in one pass over memory and with broadcasting.
// It is compiled for the including file's instruction set, with weft::dispatch too.
#pragma once

#include <weft/simd/target.hpp>

#if WEFT_VECTOR_BITS != 0

#include <type_traits>
#include <utility>

#include <weft/backends/cpu/elementwise/elementwise.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/launch.hpp>

namespace weft {
namespace detail {

struct MapAttributes {
  Routine routine = nullptr;
  const void* function = nullptr;
  int inputs = 0;
};

WEFT_UNIQUE inline constexpr Contract map_contract = with_eight_inputs({
    .name = "map",
    .outputs = {{"y"}},
    .attributes = &attribute_type<MapAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return infer_fused("map", problem, problem.attributes<MapAttributes>().inputs);
        },
});

namespace WEFT_TARGET {

/// Every element goes through one copy of the function, so wherever it lies it gets the same bits,
/// however the compiler fuses the arithmetic. So the tail, and an input that is one element, are
/// read from buffers.
template <class Compute, int... Input>
WEFT_INLINE void map_lanes(const Elements* operands, float* out, Index count,
                           std::integer_sequence<int, Input...> /*inputs*/) {
  const Compute& compute = *static_cast<const Compute*>(operands[first_number].data);
  static_assert(std::is_convertible_v<decltype(compute(Vecs<1>{Input}...)), Vecs<1>>,
                "the function must return Lanes; where(mask, 1, 0) makes them of a mask");
  const Index masks[] = {(operands[Input].is_single ? 0 : -1)...};
  float buffers[sizeof...(Input) + 1][lanes];
  for (Index done = 0; done < count;) {
    const auto tail = static_cast<int>(count - done < lanes ? count - done : 0);
    const auto source = [&](int input) -> const float* {
      const auto* data = static_cast<const float*>(operands[input].data) + (done & masks[input]);
      if (tail == 0 && !operands[input].is_single) {
        return data;
      }
      store(buffers[input], operands[input].is_single ? splat(*data) : load_first(data, tail));
      return buffers[input];
    };
    const float* const in[] = {source(Input)...};
    float* to = tail == 0 ? out + done : buffers[sizeof...(Input)];
    const Index length = tail == 0 ? count & -lanes : lanes;
    for (Index i = 0; i < length; i += lanes) {
      store(to + i, Vecs<1>{compute(Vecs<1>{load(in[Input] + (i & masks[Input]))}...)}[0]);
    }
    if (tail != 0) {
      store_first(out + done, load(to), tail);
    }
    done += length;
  }
}

template <class Compute, int Inputs>
WEFT_FLATTEN const char* map_routine(const Elements* operands, void* out, Index count) noexcept {
  map_lanes<Compute>(operands, static_cast<float*>(out), count,
                     std::make_integer_sequence<int, Inputs>{});
  return nullptr;
}

inline constexpr KernelName map_name = cpu_name("map.f32.vector");

template <class Void>
inline constexpr Kernel map_kernel = cpu_kernel(
    map_name,
    {.declines =
         [](const Problem& problem) {
           return computing_type(problem) == DType::f32 ? nullptr : "it takes f32, f16 and bf16";
         },
     .plan =
         [](const Problem& problem, KernelPlan& plan) {
           plan_tiles(problem, plan, elementwise_loop(problem),
                      ElementwiseProgram{problem.attributes<MapAttributes>().routine},
                      {half_conversion, bool_conversion<Void>}, 4);
         },
     .run =
         [](const Call& call) noexcept {
           return call.plan.state<TilePlan>().run(call, call.attributes<MapAttributes>().function);
         },
     .unless_reproducible = unless_fused});

}  // namespace WEFT_TARGET
}  // namespace detail

inline namespace WEFT_TARGET {

/// What a mapped function takes and gives: some floats.
/// docs/reference/elementwise.md lists its operations.
using Lanes = detail::WEFT_TARGET::Vecs<1>;

/// y = function(inputs...). The function may run on any of the context's threads, and on lanes
/// past the end of a tensor. It must not throw.
template <class Compute, std::size_t Inputs>
void map(const Context& context, const Compute& function, const InputView (&inputs)[Inputs],
         const OutputView& y) {
  static_assert(Inputs <= detail::max_fused_inputs, "map takes at most eight inputs");
  const detail::MapAttributes attributes{detail::WEFT_TARGET::map_routine<Compute, Inputs>,
                                         &function, Inputs};
  detail::Operand operands[detail::max_fused_inputs];
  for (std::size_t i = 0; i < Inputs; ++i) {
    operands[i] = inputs[i];
  }
  detail::Operand outputs[] = {y};
  const Kernel& kernel = detail::WEFT_TARGET::map_kernel<std::void_t<Compute>>;
  detail::call_once(context, {&detail::map_contract, {&kernel, 1}}, &attributes, operands, outputs);
}

template <class Compute, std::size_t Inputs>
void map(const Compute& function, const InputView (&inputs)[Inputs], const OutputView& y) {
  map(Context{}, function, inputs, y);
}

}  // namespace WEFT_TARGET
}  // namespace weft

#endif
