// Einsum: results known by hand, and refusals.
#include <cmath>
#include <vector>

#include <weft/einsum.hpp>

#include "tensors.hpp"

TEST_CASE("Einsum by hand", "[ops]") {
  const Floats a({2, 2}, {1, 2, 3, 4});
  const auto result = [](const char* equation, const std::vector<weft::InputView>& operands,
                         const weft::Shape& shape) {
    Floats y = filled(shape, NAN);
    weft::einsum(equation, operands, y);
    return values(y);
  };
  CHECK(result("ij,jk", {a, a}, {2, 2}) == Values{7, 10, 15, 22});
  CHECK(result("ij, jk -> ki", {a, a}, {2, 2}) == Values{7, 15, 10, 22});
  CHECK(result("aB", {a}, {2, 2}) == Values{1, 3, 2, 4});
  CHECK(result("ii", {a}, {}) == Values{5});
  CHECK(result("ij,ji,kk->k", {a, a, a}, {2}) == Values{29, 116});
  CHECK(result("...i,...i->", {a, a.view().slice(0, 0, 1)}, {}) == Values{16});

  const weft::Tensor<Index> large({2}, {Index{1} << 31, 1});
  weft::Tensor<Index> exact{weft::Shape{}};
  weft::einsum("i,i", {large, large}, exact);
  CHECK(*exact.data() == (Index{1} << 62) + 1);
}

TEST_CASE("Einsum refuses equations and shapes that do not fit", "[ops]") {
  const Floats a({2, 3});
  const Floats b({3, 2});
  Floats y({2});
  CHECK_REFUSED("einsum: the equation has 2 terms, but there are 1", weft::einsum("i,j", {a}, y));
  CHECK_REFUSED("but one is \"i..j\"", weft::einsum("i..j", {a}, y));
  CHECK_REFUSED("the output \"k\" repeats a label, or has one", weft::einsum("ij->k", {a}, y));
  CHECK_REFUSED("the term \"i\" does not have the axes of f32[2, 3]", weft::einsum("i", {a}, y));
  CHECK_REFUSED("\"ii\" takes a diagonal of f32[2, 3]", weft::einsum("ii->i", {a}, y));
  CHECK_REFUSED("have sizes [2, 3], but the other operand's have [3, 2]",
                weft::einsum("ij,ij", {a, b}, y));
}
