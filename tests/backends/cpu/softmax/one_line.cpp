// The CPU's softmax of a single line of up to four, which has a path of its own.
#include <cmath>

#include <weft/softmax.hpp>

#include "guarded.hpp"
#include "kernels.hpp"

TEST_CASE("Softmax of one very short line, with each special value in each place", "[backends]") {
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  for_each_kernel(weft::softmax_operator(), [&](weft::Context& context) {
    for (Index length = 1; length <= 5; ++length) {
      for (Index place = 0; place < length; ++place) {
        for (const float special : {3.0F, 200.0F, -INFINITY, INFINITY, NAN}) {
          CAPTURE(length, place, special);
          const weft::TensorDesc desc{weft::DType::f32, {1, length}};
          const GuardedTensor x{desc, true};
          const GuardedTensor y{desc, true};
          x.fill([&, i = Index{-1}]() mutable {
            return ++i == place ? special : -100.0F - static_cast<float>(i);
          });
          Floats want{desc};
          weft::softmax(reference, x.view, want);
          weft::softmax(context, x.view, y.view);
          check_close(y.view, want, {.atol = 1e-30, .rtol = 1e-6});
          CHECK(y.only_elements_written());
        }
      }
    }
  });
}
