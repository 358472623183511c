// Reads a shape operand that is one integer, such as a count.
#pragma once

#include <weft/registry/integer_list.hpp>

namespace weft::detail {

WEFT_COLD inline Index only_index(const InputView& given) {
  const IntegerList list{given};
  if (list.size() != 1) {
    fail({"it must be one integer, but is ", given.desc()});
  }
  return list[0];
}

/// A ShapeOperand's `apply`, for a member of the attribute struct.
template <class Held, auto member>
WEFT_COLD void set_index(const InputView& given, Attributes& attributes) {
  attributes.get_if<Held>()->*member = only_index(given);
}

}  // namespace weft::detail
