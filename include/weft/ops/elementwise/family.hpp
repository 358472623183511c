// The elementwise family: maths, activations, arithmetic, comparisons and casts.
#pragma once

#include <array>

#include <weft/ops/elementwise/bit_cast.hpp>
#include <weft/ops/elementwise/cast_like.hpp>
#include <weft/ops/elementwise/compositions.hpp>
#include <weft/ops/elementwise/elementwise_reference.hpp>
#include <weft/ops/elementwise/gates.hpp>
#include <weft/ops/elementwise/older_opsets.hpp>

namespace weft::detail {

/// For a program that needs only some functions.
template <Function... functions>
inline constexpr Operator function_family[sizeof...(functions)] = {
    with_reference(function_contract<functions>, reference::function<functions>)...};

/// It takes every function, so that nothing is compiled until it is used.
template <Function... functions>
inline constexpr auto elementwise_family = std::to_array<Operator>({
    with_reference(function_contract<functions>, reference::function<functions>)...,
    with_reference(biased_contract<Function::add>, reference::biased<Function::add>),
    with_reference(biased_contract<Function::add_relu>, reference::biased<Function::add_relu>),
    with_reference(biased_contract<Function::gelu>, reference::biased<Function::gelu>),
    with_reference(cast_contract, reference::cast),
    with_reference(evaluate_contract, reference::evaluate<sizeof...(functions)>),
    with_reference(late_cast_contract, reference::late_cast),
    with_reference(bit_cast_contract, reference::bit_cast),
    {&cast_like_contract},
    {&either_gelu_contract},
    {&extreme_of_all_contract<Function::maximum>},
    {&extreme_of_all_contract<Function::minimum>},
    {&sum_of_all_contract},
    {&mean_of_all_contract},
    {&either_mod_contract},
    {&either_shift_contract},
    {&is_inf_contract},
    {&thresholded_relu_contract},
    {&shrink_contract},
    {&swiglu_contract},
    {&geglu_contract},
    {&old_clip_contract},
    {&aligned_contract<Function::add>},
    {&aligned_contract<Function::sub>},
    {&aligned_contract<Function::mul>},
    {&aligned_contract<Function::div>},
    {&aligned_contract<Function::pow>},
    {&aligned_contract<Function::prelu>},
    {&aligned_contract<Function::equal>},
    {&aligned_contract<Function::less>},
    {&aligned_contract<Function::greater>},
    {&aligned_contract<Function::logical_and>},
    {&aligned_contract<Function::logical_or>},
    {&aligned_contract<Function::logical_xor>},
});

}  // namespace weft::detail
