// The recurrent family: layers that carry a state from step to step. The LSTM, the GRU and the RNN
// need the gemm and copy families too.
#pragma once

#include <weft/ops/recurrent/causal_conv.hpp>
#include <weft/ops/recurrent/layers.hpp>
#include <weft/ops/recurrent/linear_attention.hpp>
#include <weft/ops/recurrent/recurrence_reference.hpp>

namespace weft::detail {

inline constexpr Operator recurrent_family[] = {
    with_reference(recurrence_contract, reference::recurrence),
    with_reference(linear_recurrence_contract, reference::linear_recurrence),
    with_reference(causal_conv_contract, reference::causal_conv),
    {&stacked_directions_view},
    {&lstm_contract},
    {&gru_contract},
    {&rnn_contract},
    {&linear_attention_contract},
};

}  // namespace weft::detail
