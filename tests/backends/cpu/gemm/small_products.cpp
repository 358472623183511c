// The short cuts for small products, at every edge of their tiles.
#include <span>
#include <string>
#include <string_view>

#include <weft/matmul.hpp>

#include "guarded.hpp"
#include "kernels.hpp"

using weft::Context;

namespace {

constexpr weft::DType f32 = weft::DType::f32;

void square(std::span<float> values, const void* /*argument*/) noexcept {
  for (float& value : values) {
    value *= value;
  }
}

/// Two equal products in a batch never take a short cut. This checks one alone against those, with
/// b as it is and packed. The batch in turn is what the random samples check against the reference.
void check_against_loop_nest(const Context& context, Random& random, Index m, Index n, Index k) {
  CAPTURE(m, n, k);
  const Floats a = random.tensor({m, k});
  const Floats b = random.tensor({k, n});
  const Floats bias = random.tensor({n});
  const weft::Activation activations[] = {{}, weft::Relu{}, weft::Apply{square}};
  const weft::MatmulOptions options{
      .alpha = random.one_in(4) ? -0.5 : 1,
      .bias = random.one_in(3) ? weft::InputView{} : weft::InputView{bias},
      .activation = activations[random.between(0, 2)]};

  Floats twice({2, m, n});
  weft::matmul(context, a, Floats{b.view().broadcast({2, k, n})}, twice, options);
  const auto want = twice.view().slice(0, 0, 1).reshape({m, n});

  const GuardedTensor guarded_a{a.desc(), true};
  const GuardedTensor guarded_b{b.desc(), true};
  const GuardedTensor c{{f32, {m, n}, {n + random.between(0, 1), 1}}, true};
  guarded_a.fill([next = a.data()]() mutable { return *next++; });
  guarded_b.fill([next = b.data()]() mutable { return *next++; });

  weft::matmul(context, guarded_a.view, guarded_b.view, c.view, options);
  CHECK(same_bits(c.view, want));
  CHECK(c.only_elements_written());

  weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, b), options, c.view.desc())
      .run(guarded_a.view, c.view);
  CHECK(same_bits(c.view, want));
  CHECK(c.only_elements_written());
}

}  // namespace

TEST_CASE("A small product has the same bits by its short cut as by the loop nest", "[backends]") {
  for (const weft::Kernel& kernel : runnable_kernels(weft::matmul_operator())) {
    const std::string_view name = kernel.name;
    const bool is_row = name.starts_with("matmul.f32.row");
    if (!is_row && !name.starts_with("matmul.f32.dot") && !name.starts_with("matmul.f32.tiled")) {
      continue;
    }
    CAPTURE(name);
    Context context;
    context.registry().force(weft::matmul_operator(), kernel.name);
    Random random{1};
    for (const Index n :
         {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 49, 64, 65, 130}) {
      for (const Index m : {1, 2, 3, 4, 5, 7, 8, 9, 17}) {
        check_against_loop_nest(context, random, is_row ? 1 : m, n, random.between(1, 36));
      }
    }
  }
}

TEST_CASE("One row times a few constant columns is taken as dot products", "[backends]") {
  const Context context;
  const Floats b = filled({30, 3}, 1);
  const weft::TensorDesc a{f32, {1, 30}};
  const weft::Plan constant = weft::plan_matmul(context, a, weft::pack_matmul(context, b));
  const weft::Plan varying = weft::plan_matmul(context, a, b.desc());
  // With four lanes, thirty steps take too many vectors for dot products to pay.
  const bool has_four_lanes = constant.kernel().find(".avx") == std::string_view::npos;
  check_contains(std::string{constant.kernel()}, has_four_lanes ? ".row_" : ".dot_");
  check_contains(std::string{varying.kernel()}, ".row_");
}
