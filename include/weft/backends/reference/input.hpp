// How a reference that serves several element types reads its inputs.
#pragma once

#include <weft/core/values.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

inline double input_at(const Call& call, std::size_t input, Index offset, double if_absent = 0) {
  return call.input(input).present()
             ? value_at(call.input(input).dtype(), call.input_data<void>(input), offset)
             : if_absent;
}

}  // namespace weft::detail::reference
