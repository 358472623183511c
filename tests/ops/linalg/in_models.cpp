// The steps that an einsum becomes.
#include <string>

#include "text_model.hpp"

TEST_CASE("An einsum copies only what matmul cannot read", "[model]") {
  const auto steps = [](const std::string& operands, const std::string& equation) {
    const weft::Context context;
    const std::string text =
        "a = Abs x; b = Einsum " + operands + " equation=\"" + equation + "\"; y = Abs b";
    return steps_of(text_model(text, {{2}, {3}, {4}, {5}}).prepare(context));
  };
  CHECK(steps("a a", "bqhd,bkhd->bhqk") == "abs matmul abs");
  CHECK(steps("a w:5x4x6", "abcd,dce->abe") == "abs matmul abs");
  CHECK(steps("a w:3x5x6", "abcd,bde->ace") == "abs copy matmul abs");
  CHECK(steps("a w:4x5x6x7", "abcd,cdef->abef") == "abs matmul abs");
  CHECK(steps("w:6x3 a", "oc,bchw->bohw") == "abs matmul abs");
}
