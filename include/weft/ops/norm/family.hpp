// The norm family: batch, layer, RMS, group, instance and local response norms.
#pragma once

#include <weft/ops/norm/batch_norm_reference.hpp>
#include <weft/ops/norm/group_norm_reference.hpp>
#include <weft/ops/norm/layer_norm_reference.hpp>
#include <weft/ops/norm/local_response_norm.hpp>
#include <weft/ops/norm/older_opsets.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// By default, each channel is a group.
WEFT_COLD inline Attributes read_instance_norm(const NodeReader& node) {
  return GroupNormAttributes{.epsilon = read_epsilon(node)};
}

WEFT_UNIQUE inline constexpr Contract instance_norm_contract = spelling_of<group_norm_contract>(
    "instance_norm", {"InstanceNormalization", "epsilon", read_instance_norm});

inline constexpr Operator norm_family[] = {
    with_reference(batch_norm_contract, reference::batch_norm),
    with_reference(norm_contract<Norm::layer>, reference::norm<Norm::layer>),
    with_reference(norm_contract<Norm::rms>, reference::norm<Norm::rms>),
    with_reference(group_norm_contract, reference::group_norm),
    {&instance_norm_contract},
    {&local_response_norm_contract},
    {&old_batch_norm_contract},
    {&old_group_norm_contract},
};

}  // namespace weft::detail
