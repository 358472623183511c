// Fourier transforms: results known by hand, signals that keep to themselves, and refusals.
#include <cmath>

#include <weft/dft.hpp>
#include <weft/ops/signal/family.hpp>

#include "kernels.hpp"

using weft::Context;

TEST_CASE("Fourier transforms by hand", "[ops]") {
  for_each_kernel(weft::dft_operator(), [](const Context& context) {
    const Floats x({4, 1}, {1, 2, 3, 4});
    Floats spectrum({3, 2});
    weft::dft(context, x, spectrum, {.onesided = true});
    check_close(spectrum, Floats({3, 2}, {10, 0, -2, 2, -2, 0}), {.atol = 1e-6});
    Floats back({4, 1});
    weft::dft(context, spectrum, back, {.inverse = true, .onesided = true});
    check_close(back, x, {.atol = 1e-6});

    Floats frames({1, 2, 2, 2});
    weft::stft(context, x.view().reshape({1, 4}), Floats({2}, {1, 10}), frames, {.frame_step = 2});
    check_close(frames, Floats(frames.shape(), {21, 0, -19, 0, 43, 0, -37, 0}), {.atol = 1e-6});
  });
}

TEST_CASE("A silent signal stays silent beside one with NaN", "[ops]") {
  const Index length = GENERATE(15, 16, 22);
  Floats x({2, length, 1});
  x(0, 3, 0) = NAN;
  for_each_kernel(weft::dft_operator(), [&](const Context& context) {
    Floats y({2, length, 2});
    weft::dft(context, x, y);
    CHECK(std::isnan(y(0, 0, 0)));
    check_close(y.view().slice(0, 1, 2), Floats({1, length, 2}));
  });
}

TEST_CASE("A symmetric window of one sample is its peak", "[ops]") {
  Floats y({1});
  weft::call(Context{}, "cosine_window", {}, {y},
             weft::CosineWindowAttributes{.size = 1, .periodic = false});
  CHECK(y(0) == 1);
}

TEST_CASE("Fourier transforms refuse what is no signal, and frames that do not fit", "[ops]") {
  const Floats x({1, 4, 1});
  Floats y({1, 4, 2});
  CHECK_REFUSED("dft: the last axis holds a real or a complex", weft::dft(Floats({4, 3}), y));
  CHECK_REFUSED("and the axis is -1", weft::dft(x, y, {.axis = -1}));
  CHECK_REFUSED("dft: the length must be from 1 to 2^30, but is 0", weft::dft(x, y, {.length = 0}));
  CHECK_REFUSED("the step is 0", weft::stft(x, {}, y, {.frame_step = 0}));
  CHECK_REFUSED("a frame has 5 samples", weft::stft(x, Floats({5}), y, {}));
  CHECK_REFUSED("dft: window is f32[3], but must be a vector of 2",
                weft::stft(x, Floats({3}), y, {.frame_length = 2}));
}
