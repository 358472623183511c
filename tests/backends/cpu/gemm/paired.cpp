// The kernels that save multiplications. Where the paired one pairs it is as accurate as `strict`,
// and elsewhere it has its bits.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "../../held_weights.hpp"
#include "kernels.hpp"
#include "random.hpp"

namespace pairs {

using Element = std::function<float(Index row, Index column)>;

Floats matrix(Index rows, Index columns, const Element& element) {
  Floats values({rows, columns});
  for (Index i = 0; i < values.count(); ++i) {
    values.data()[i] = element(i / columns, i % columns);
  }
  return values;
}

Floats product(const weft::Context& context, const Floats& a, const Floats& b) {
  Floats c({a.shape()[0], b.shape()[1]});
  weft::matmul(context, a, b, c);
  return c;
}

Floats strict_product(const Floats& a, const Floats& b) {
  weft::Context context{{.precision = weft::Precision::strict}};
  return product(context, a, b);
}

/// The norm of the difference from sums in double, and that of those sums.
std::array<double, 2> error_and_norm(const Floats& a, const Floats& b, const Floats& c) {
  const Index depth = b.shape()[0];
  const Index columns = b.shape()[1];
  std::array<double, 2> squares{};
  for (Index i = 0; i < c.count(); ++i) {
    double sum = 0;
    for (Index k = 0; k < depth; ++k) {
      sum += 1.0 * a.data()[i / columns * depth + k] * b.data()[k * columns + i % columns];
    }
    squares[0] += (c.data()[i] - sum) * (c.data()[i] - sum);
    squares[1] += sum * sum;
  }
  return {std::sqrt(squares[0]), std::sqrt(squares[1])};
}

/// Calls `check(context)` with each kernel forced in turn whose name has this start. AVX2 and
/// AVX-512 must have one each.
template <class Check>
void with_each_kernel(weft::ContextOptions options, const Check& check,
                      std::string_view start = "matmul.f32.paired_") {
  const weft::Operator op = weft::matmul_operator();
  int wide_sets = 0;
  int found = 0;
  for (const weft::Kernel& kernel : runnable_kernels(op)) {
    const std::string_view name = kernel.name;
    const bool is_wide = kernel.isa == weft::Isa::avx2 || kernel.isa == weft::Isa::avx512;
    wide_sets += is_wide && name.starts_with("matmul.f32.tiled_") ? 1 : 0;
    if (name.starts_with(start)) {
      CAPTURE(name);
      ++found;
      weft::Context context{options};
      context.registry().force(op, name);
      check(context);
    }
  }
  CHECK(found == wide_sets);
}

struct Operands {
  const char* name;
  Element a;
  Element b;
};

}  // namespace pairs

TEST_CASE("Pairs are within 1.5 times strict's error", "[backends]") {
  Random random{1};
  const auto normal = [&](Index = 0, Index = 0) {
    return random.real() + random.real() + random.real();
  };
  const auto positive = [&](Index, Index) { return 1 + random.real(); };
  // From 2^-bits to 2^bits, in no order.
  const auto factor = [](Index i, float bits) {
    return std::exp2(bits * (static_cast<float>(i * 37 % 101) / 50 - 1));
  };
  const auto opposed = [&](float bits) {
    return pairs::Operands{"large elements meet small ones",
                           [=](Index, Index k) { return normal() * factor(k, bits); },
                           [=](Index k, Index) { return normal() / factor(k, bits); }};
  };
  const auto sparse = [&](Index one_in) {
    return [&, one_in](Index, Index) { return random.one_in(one_in) ? normal() : 0; };
  };
  const auto in_step = [&](Index k, Index flipped) {
    return (k % 8 == flipped ? -1.0F : 1.0F) + normal() / 8;
  };
  const pairs::Operands usual[] = {
      {"normal", normal, normal},
      {"positive", positive, positive},
      {"rectified", [&](Index, Index) { return std::fmax(normal(), 0.0F); }, normal},
      {"an offset", [&](Index, Index) { return 100 + normal(); }, normal},
      {"rows of many sizes", [&](Index i, Index) { return normal() * factor(i, 20); }, normal},
      {"columns of some sizes", normal, [&](Index, Index j) { return normal() * factor(j, 1); }},
      {"small weights", normal, [&](Index, Index) { return normal() * 1e-5F; }}};
  const pairs::Operands awkward[] = {
      opposed(0.5F),
      opposed(1),
      opposed(1.5F),
      opposed(2),
      opposed(4),
      {"columns of many sizes", normal, [&](Index, Index j) { return normal() * factor(j, 9); }},
      {"a third of a", sparse(3), normal},
      {"a tenth of a", sparse(10), normal},
      {"half of b", normal, sparse(2)},
      {"outliers", [&](Index, Index k) { return normal() * (k % 97 == 5 ? 20.0F : 1.0F); }, normal},
      {"a in step with one sign", [&](Index, Index k) { return in_step(k, 4); }, normal},
      {"a in step with another", [&](Index, Index k) { return in_step(k, 6); }, normal},
      {"b in step with one sign", normal, [&](Index k, Index) { return in_step(k, 4); }},
      {"b in step with another", normal, [&](Index k, Index) { return in_step(k, 6); }}};

  const auto check = [](const pairs::Operands& operands, Index depth, bool must_pair) {
    CAPTURE(operands.name, depth);
    const Floats a = pairs::matrix(23, depth, operands.a);
    const Floats b = pairs::matrix(depth, 128, operands.b);
    const Floats strict = pairs::strict_product(a, b);
    const auto [strict_error, norm] = pairs::error_and_norm(a, b, strict);
    pairs::with_each_kernel({}, [&, most = 1.5 * strict_error](const weft::Context& context) {
      const Floats c = pairs::product(context, a, b);
      CHECK(pairs::error_and_norm(a, b, c)[0] <= most);
      CHECK_FALSE((must_pair && same_bits(c, strict)));
    });
    pairs::with_each_kernel(
        {.precision = weft::Precision::fast},
        [&, most = 1e-5 * norm](const weft::Context& context) {
          CHECK(pairs::error_and_norm(a, b, pairs::product(context, a, b))[0] <= most);
        });
  };
  for (const Index depth : {100, 203, 790}) {
    for (const pairs::Operands& operands : usual) {
      check(operands, depth, true);
    }
    for (const pairs::Operands& operands : awkward) {
      check(operands, depth, false);
    }
  }
}

TEST_CASE("What pairs would spoil has strict's bits", "[backends]") {
  Random random{2};
  const auto real = [&](Index, Index) { return random.real(); };
  const auto identity = [](Index i, Index j) { return i == j ? 1.0F : 0.0F; };
  const auto integer = [&](Index, Index) { return static_cast<float>(random.between(-255, 255)); };
  const auto diagonal_of = [&](float value) {
    return [&, value](Index i, Index j) { return i == j ? value : random.real(); };
  };
  const pairs::Operands all[] = {
      {"times the identity", real, identity},
      {"the identity times", identity, real},
      {"integers", integer, integer},
      {"one-hot rows", [&](Index i, Index k) { return i == k ? random.real() : 0; }, real},
      {"blocks", real, [&](Index k, Index j) { return k / 32 == j / 32 ? random.real() : 0; }},
      {"NaN in a", diagonal_of(NAN), real},
      {"NaN in b", real, diagonal_of(NAN)},
      {"infinity in a", diagonal_of(INFINITY), real},
      {"infinity in b", real, diagonal_of(-INFINITY)},
      {"huge at the end",
       [&](Index, Index k) { return random.real() * (k == 130 ? 1e35F : 1e-6F); }, real},
      {"huge", [&](Index, Index) { return random.real() * 1e36F; }, real},
      {"subnormal", real, [&](Index, Index) { return random.real() * 1e-40F; }}};
  for (const pairs::Operands& operands : all) {
    CAPTURE(operands.name);
    const Floats a = pairs::matrix(128, 131, operands.a);
    const Floats b = pairs::matrix(131, 128, operands.b);
    const Floats strict = pairs::strict_product(a, b);
    for (const weft::Precision precision : {weft::Precision::standard, weft::Precision::fast}) {
      pairs::with_each_kernel({.precision = precision}, [&](const weft::Context& context) {
        CHECK(same_bits(pairs::product(context, a, b), strict));
      });
    }
  }
  pairs::with_each_kernel({.precision = weft::Precision::strict}, [](const weft::Context& context) {
    const Floats square({128, 128});
    check_contains(refusal_of([&] { pairs::product(context, square, square); }),
                   "the precision does not allow it");
  });
}

TEST_CASE("A row's pairs depend on no other row, thread or layout", "[backends]") {
  constexpr Index rows = 173;
  constexpr Index depth = 811;
  Random random{3};
  // Some rows and panels are plain in one block of the depth, and paired in the other.
  const Floats a = pairs::matrix(rows, depth, [&](Index i, Index k) {
    return (i % 3 == 0 && k < 500) || (i % 7 == 0 && k > 400) ? 0 : random.real();
  });
  const Floats b = pairs::matrix(depth, 267, [&](Index k, Index j) {
    return random.real() * (j == 70 && k < 300 ? 9.0F : 1.0F);
  });
  const auto shuffled = [](const Floats& x) {
    return pairs::matrix(rows, x.shape()[1], [&](Index i, Index j) { return x(i * 31 % rows, j); });
  };
  const Floats b_transposed{b.view().permute({1, 0})};
  const Floats strict = pairs::strict_product(a, b);

  pairs::with_each_kernel({}, [&](const weft::Context& context) {
    const Floats want = pairs::product(context, a, b);
    CHECK_FALSE(same_bits(want, strict));
    check_close(want, strict, {.atol = 1e-4});
    CHECK(same_bits(pairs::product(context, shuffled(a), b), shuffled(want)));

    Floats c(want.shape());
    weft::matmul(context, a, b_transposed.view().permute({1, 0}), c);
    CHECK(same_bits(c, want));
    weft::Plan plan = weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, b));
    plan.run(a, c);
    CHECK(same_bits(c, want));

    weft::Context threaded{{.threads = 5}};
    threaded.registry().force(weft::matmul_operator(), plan.kernel());
    CHECK(same_bits(pairs::product(threaded, a, b), want));
  });
}

TEST_CASE("Pointwise convolution pairs too, and holds its filters once", "[backends]") {
  Random random{5};
  const Floats w = random.tensor({2 * 150, 801, 1, 1});
  const weft::ConvOptions options{.groups = 2, .activation = weft::Relu{}};
  const weft::Operator op = weft::conv_operator();
  for (const weft::Kernel& kernel : runnable_kernels(op)) {
    if (!std::string_view{kernel.name}.starts_with("conv.f32.pointwise_paired")) {
      continue;
    }
    check_held_once(op, kernel, weft::ConvAttributes{.groups = 2},
                    {weft::DType::f32, {1, 2 * 801, 3, 3}}, w.desc(), 0);
    for (const Floats& x : {random.tensor({1, 2 * 801, 13, 15}),
                            random.tensor({1, 13, 15, 2 * 801}, weft::Layout::nhwc)}) {
      CAPTURE(kernel.name, x.desc());
      const auto result = [&](weft::ContextOptions how) {
        weft::Context context{how};
        if (how.precision != weft::Precision::strict) {
          context.registry().force(op, kernel.name);
        }
        weft::Plan plan = weft::plan_conv(context, x.desc(), w, options);
        Floats y{plan.output().shape(), plan.output().layout()};
        plan.run(x, y);
        return y;
      };
      const Floats paired = result({});
      const Floats strict = result({.precision = weft::Precision::strict});
      check_close(paired, strict, {.atol = 1e-4});
      CHECK_FALSE(same_bits(paired, strict));
      CHECK(same_bits(result({.threads = 3}), paired));
    }
  }
}

TEST_CASE("Strassen's sums keep fast's bound, and spread no NaN", "[backends]") {
  Random random{4};
  const Floats b = random.tensor({301, 259});
  Floats a = random.tensor({161, 301});
  const weft::ContextOptions fast{.precision = weft::Precision::fast};
  pairs::with_each_kernel(
      fast,
      [&](const weft::Context& context) {
        const Floats c = pairs::product(context, a, b);
        const auto [error, norm] = pairs::error_and_norm(a, b, c);
        CHECK(error <= 1e-5 * norm);
        // The usual product would give a row the same bits beside any other rows.
        Floats other{a.view()};
        other(100, 0) += 1;
        CHECK_FALSE(
            std::equal(c.data(), c.data() + 80 * 259, pairs::product(context, other, b).data()));
      },
      "matmul.f32.strassen");

  // The large half of a meets the large half of b only in Strassen's sums.
  const Floats uneven_a =
      pairs::matrix(161, 301, [&](Index i, Index k) { return a(i, k) * (k < 150 ? 1e3F : 1.0F); });
  const Floats uneven_b =
      pairs::matrix(301, 259, [&](Index k, Index j) { return b(k, j) * (k < 150 ? 1e-3F : 1.0F); });
  pairs::with_each_kernel(
      fast,
      [&](const weft::Context& context) {
        const Floats c = pairs::product(context, uneven_a, uneven_b);
        const auto [error, norm] = pairs::error_and_norm(uneven_a, uneven_b, c);
        CHECK(error <= 1e-5 * norm);
      },
      "matmul.f32.strassen");

  for (const Index row : {0, 100, 160}) {
    for (const Index k : {0, 200, 300}) {
      CAPTURE(row, k);
      const float before = std::exchange(a(row, k), k == 0 ? NAN : INFINITY);
      const Floats want = pairs::strict_product(a, b);
      pairs::with_each_kernel(
          fast,
          [&](const weft::Context& context) {
            check_close(pairs::product(context, a, b), want, {.atol = 1e-3});
          },
          "matmul.f32.strassen");
      a(row, k) = before;
    }
  }
}
