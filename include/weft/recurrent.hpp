// LSTM, GRU and RNN layers. ops/recurrent/recurrence.hpp has the shapes and the exact meaning.
#pragma once

#include <weft/matmul.hpp>
#include <weft/ops/recurrent/layers.hpp>
#include <weft/ops/recurrent/recurrence_reference.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/recurrent/recurrence.hpp>
#endif

namespace weft {

/// Any may be left out. Only an LSTM has a cell state, c, and peepholes.
struct RecurrentOperands {
  InputView bias = {};
  InputView lengths = {};
  InputView initial_h = {};
  InputView initial_c = {};
  InputView peepholes = {};
  OutputView final_h = {};
  OutputView final_c = {};
};

inline namespace WEFT_FRONT {

inline Operator recurrence_operator() {
  return WEFT_BUILTIN_OPERATOR(recurrence);
}

}  // namespace WEFT_FRONT

namespace detail::WEFT_FRONT {

/// As the compositions do it.
WEFT_ON_DEMAND
void call_recurrent_layer(const Context& context, RecurrentCell cell, const InputView& x,
                          const InputView& w, const InputView& r, const OutputView& y,
                          const RecurrentOperands& more, RecurrentAttributes attributes) {
  attributes.cell = cell;
  if (x.desc().rank() != 3) {
    fail({cell_name(cell), ": x is ", x.desc(), ", but needs three axes"});
  }
  const AnyTensor copy = w.desc().contiguous() ? AnyTensor{} : AnyTensor{w};
  const InputView dense = w.desc().contiguous() ? w : InputView{copy};
  const InputView stacked{dense.data(), stacked_directions(dense.desc(), attributes)};
  AnyTensor projected{
      TensorDesc{x.desc().dtype(), {x.shape()[0], x.shape()[1], stacked.shape()[0]}}};
  within({cell_name(cell)}, [&] { weft::matmul(context, x, stacked.permute({1, 0}), projected); });

  Operand inputs[] = {
      InputView{projected}, r, more.bias, more.lengths, more.initial_h, more.initial_c,
      more.peepholes};
  Operand outputs[] = {y, more.final_h, more.final_c};
  AnyTensor unwanted;
  if (!y.desc().present()) {
    unwanted = AnyTensor{infer_output(recurrence_contract, {inputs, {}, &attributes}, 0)};
    outputs[0] = unwanted.view();
  }
  call_once(context, recurrence_operator(), &attributes, inputs, outputs);
}

}  // namespace detail::WEFT_FRONT

inline namespace WEFT_FRONT {

// y may be `{}`, if only the final state is wanted. Each call allocates x times w, and packs w and
// r. A model does those once.

WEFT_ON_DEMAND
void lstm(const Context& context, const InputView& x, const InputView& w, const InputView& r,
          const OutputView& y, const RecurrentOperands& more = {},
          const RecurrentAttributes& attributes = {}) {
  detail::WEFT_FRONT::call_recurrent_layer(context, RecurrentCell::lstm, x, w, r, y, more,
                                           attributes);
}

WEFT_ON_DEMAND
void lstm(const InputView& x, const InputView& w, const InputView& r, const OutputView& y,
          const RecurrentOperands& more = {}, const RecurrentAttributes& attributes = {}) {
  lstm(Context{}, x, w, r, y, more, attributes);
}

WEFT_ON_DEMAND
void gru(const Context& context, const InputView& x, const InputView& w, const InputView& r,
         const OutputView& y, const RecurrentOperands& more = {},
         const RecurrentAttributes& attributes = {}) {
  detail::WEFT_FRONT::call_recurrent_layer(context, RecurrentCell::gru, x, w, r, y, more,
                                           attributes);
}

WEFT_ON_DEMAND
void gru(const InputView& x, const InputView& w, const InputView& r, const OutputView& y,
         const RecurrentOperands& more = {}, const RecurrentAttributes& attributes = {}) {
  gru(Context{}, x, w, r, y, more, attributes);
}

WEFT_ON_DEMAND
void rnn(const Context& context, const InputView& x, const InputView& w, const InputView& r,
         const OutputView& y, const RecurrentOperands& more = {},
         const RecurrentAttributes& attributes = {}) {
  detail::WEFT_FRONT::call_recurrent_layer(context, RecurrentCell::rnn, x, w, r, y, more,
                                           attributes);
}

WEFT_ON_DEMAND
void rnn(const InputView& x, const InputView& w, const InputView& r, const OutputView& y,
         const RecurrentOperands& more = {}, const RecurrentAttributes& attributes = {}) {
  rnn(Context{}, x, w, r, y, more, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
