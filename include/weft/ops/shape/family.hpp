// The shape family: shapes, ranges, constants and views. Most need the copy family too.
#pragma once

#include <weft/ops/shape/compositions.hpp>
#include <weft/ops/shape/diagonals.hpp>
#include <weft/ops/shape/range.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/size.hpp>

namespace weft::detail {

inline constexpr Operator shape_family[] = {
    with_reference(shape_contract, reference::shape_of),
    with_reference(size_contract, reference::element_count),
    with_reference(range_contract, reference::number_range),
    with_reference(diagonal_offsets_contract, reference::diagonal_offsets),
    {&same_view},
    {&squeeze_view},
    {&unsqueeze_view},
    {&reshape_view},
    {&flatten_view},
    {&expand_view},
    {&reshape_contract},
    {&flatten_contract},
    {&expand_contract},
    {&constant_contract},
    {&constant_of_shape_contract},
    {&dropout_contract},
};

}  // namespace weft::detail
