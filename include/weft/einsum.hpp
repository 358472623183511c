// Sums of products in Einstein's notation. ops/linalg/einsum.hpp says how they become matmuls.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weft/families/copy.hpp>
#include <weft/families/elementwise.hpp>
#include <weft/families/gemm.hpp>
#include <weft/families/linalg.hpp>
#include <weft/families/reduce.hpp>
#include <weft/families/shape.hpp>
#include <weft/registry/eager.hpp>

namespace weft {
inline namespace WEFT_FRONT {

/// `einsum("bij,bjk->bik", {a, b}, y)`. It allocates its intermediate results, and copies the last
/// to y.
template <Function product = Function::mul>  // Only a call compiles the families.
void einsum(const Context& context, std::string_view equation,
            const std::vector<InputView>& operands, const OutputView& y) {
  // Never destroyed, so that a call from a static destructor still finds it.
  static const auto& parts =
      *new Families{families::linalg(), families::gemm(),   families::copy(),
                    families::shape(),  families::reduce(), families::elementwise<product>()};
  detail::EagerComposer{context, parts}.call(detail::einsum_contract, operands, {&y, 1},
                                             EinsumAttributes{std::string{equation}});
}

WEFT_ON_DEMAND
void einsum(std::string_view equation, const std::vector<InputView>& operands,
            const OutputView& y) {
  einsum(Context{}, equation, operands, y);
}

}  // namespace WEFT_FRONT
}  // namespace weft
