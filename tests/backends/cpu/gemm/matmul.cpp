// The CPU's matrix products: which kernel is chosen, its workspace, and the split kernels'
// accuracy.
#include <cstdint>

#include "kernels.hpp"
#include "precision.hpp"

using weft::Context;
using SignedBytes = weft::Tensor<std::int8_t>;

TEST_CASE("Splitting keeps its precision's promises on this processor", "[backends]") {
  const bool has_amx = weft::detail::reason_against(weft::Isa::amx) == nullptr;
  CHECK(check_split_kernels(weft::matmul_operator()) == (has_amx ? 2 : 0));
}

TEST_CASE("Large products are cut into pieces, in little workspace", "[backends]") {
  // c[i, j] = i - j, which shows a piece that is out of place.
  constexpr Index rows = 1200;
  constexpr Index columns = 1100;
  Floats a({2, rows});
  SignedBytes narrow({2, columns});
  Floats b({2, columns});
  Floats want({rows, columns});
  for (Index i = 0; i < rows; ++i) {
    a(0, i) = static_cast<float>(i);
    a(1, i) = 1;
    for (Index j = 0; j < columns; ++j) {
      b(0, j) = narrow(0, j) = 1;
      b(1, j) = narrow(1, j) = static_cast<std::int8_t>(-(j % 127));
      want(i, j) = static_cast<float>(i - j % 127);
    }
  }
  for_each_kernel(weft::matmul_operator(), [&](Context& context) {
    Floats c(want.shape());
    weft::matmul(context, a.view().permute({1, 0}), b, c);
    CHECK(same_bits(c, want));
  });
  Floats c(want.shape());
  weft::matmul(a.view().permute({1, 0}), narrow, c, {.b_scale = filled({}, 1)});
  CHECK(same_bits(c, want));

  const Context context;
  for (const weft::DType type :
       {weft::DType::f32, weft::DType::f64, weft::DType::f16, weft::DType::bf16}) {
    const weft::TensorDesc transposed{type, {50'000, 50'000}, {1, 50'000}};
    CHECK(weft::plan_matmul(context, transposed, transposed).workspace_bytes() <= 5 << 20);
  }
}

TEST_CASE("Each class of shape gets its own kernel", "[backends]") {
  const Context context{{.precision = weft::Precision::strict}};
  const auto kernel = [&](const weft::Shape& a, const weft::TensorDesc& b) {
    return std::string{weft::plan_matmul(context, {weft::DType::f32, a}, b).kernel()};
  };
  const weft::DType f32 = weft::DType::f32;
  check_contains(kernel({1, 16}, {f32, {16, 32}}), ".row_");
  check_contains(kernel({1, 700}, {f32, {700, 900}}), ".streams_");
  check_contains(kernel({1, 700}, {f32, {700, 900}, {1, 700}}), ".dot_");
  check_contains(kernel({900, 300}, {f32, {300, 3}}), ".dot_");
  check_contains(kernel({3, 700}, {f32, {700, 900}}), ".slices_");
  check_contains(kernel({90, 300}, {f32, {300, 90}}), ".tiled_");
  check_contains(kernel({90, 1, 300}, {f32, {300, 90}}), ".tiled_");  // One product of 90 rows.
}
