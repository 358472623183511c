// The conv family: convolutions.
#pragma once

#include <weft/ops/conv/col2im.hpp>
#include <weft/ops/conv/conv_reference.hpp>
#include <weft/ops/conv/deform_conv.hpp>
#include <weft/ops/conv/im2col_reference.hpp>

namespace weft::detail {

inline constexpr Operator conv_family[] = {
    with_reference(conv_contract, reference::conv),
    with_reference(conv_transpose_contract, reference::conv_transpose),
    with_reference(im2col_contract, reference::im2col),
    with_reference(col2im_contract, reference::col2im),
    with_reference(deform_im2col_contract, reference::deform_im2col),
    {&deform_conv_contract},
};

}  // namespace weft::detail
