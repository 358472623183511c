// The CPU's element-wise results that are too large for the caches, and so are streamed.
#include <weft/elementwise.hpp>

#include "guarded.hpp"
#include "kernels.hpp"

TEST_CASE("An element-wise result past the caches, misaligned and in place", "[backends]") {
  constexpr Index rows = 2'800'001;  // 32 MiB and more, in no whole number of cache lines.
  const weft::TensorDesc desc{weft::DType::f32, {rows, 3}};
  Floats x{desc};
  const Floats scale({3}, {1, 2, 3});
  for (Index i = 0; i < x.count(); ++i) {
    x.data()[i] = static_cast<float>(i & 0xFFFF);
  }
  const GuardedTensor y{desc, true};
  const auto count_wrong = [&](const void* results) {
    const auto* next = static_cast<const float*>(results);
    Index wrong = 0;
    for (Index i = 0; i < 3 * rows; ++i) {
      wrong += next[i] == static_cast<float>((i & 0xFFFF) * (i % 3 + 1)) ? 0 : 1;
    }
    return wrong;
  };

  const weft::Context context{{.threads = 2}};
  weft::mul(context, x, scale, y.view);
  CHECK(count_wrong(y.view.data()) == 0);
  CHECK(y.pages.written() == y.view.count());
  weft::mul(context, x, scale, x);
  CHECK(count_wrong(x.data()) == 0);
}
