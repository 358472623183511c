// Descriptors, views, owning tensors, overlap and printing.
#include "tensors.hpp"

#include <numeric>
#include <set>
#include <sstream>

#include <weft/core/overlap.hpp>

#include "guarded.hpp"

using weft::DType;
using weft::Shape;
using weft::TensorDesc;

namespace {

Floats counting(const Shape& shape) {
  Floats tensor{shape};
  std::iota(tensor.begin(), tensor.end(), 0.0F);
  return tensor;
}

template <class T>
std::string printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

Shape random_shape(Random& random) {
  Shape shape;
  for (Index rank = random.between(0, 4); rank > 0; --rank) {
    shape.push_back(random.between(1, 4));
  }
  return shape;
}

std::vector<Index> offsets_of(const TensorDesc& desc) {
  std::vector<Index> offsets;
  offsets.reserve(static_cast<std::size_t>(desc.count()));
  for (Index i = 0; i < desc.count(); ++i) {
    offsets.push_back(weft::detail::elements_of(desc).at(i)[0]);
  }
  return offsets;
}

}  // namespace

TEST_CASE("Shapes take any integer type, up to eight axes", "[core]") {
  CHECK(Shape{std::size_t{2}, 3, std::int16_t{4}, 5U} == Shape{2, 3, 4, 5});
  CHECK(Shape{std::vector<std::size_t>{2, 3}} == Shape{2, 3});
  CHECK(Shape{2, 3} != Shape{2, 3, 1});
  CHECK_REFUSED("at most 8 axes", Shape{std::vector<Index>(9, 1)});
}

TEST_CASE("A descriptor knows its strides and its bytes", "[core]") {
  const TensorDesc desc{DType::f64, {2, 3, 4}};
  CHECK(desc.strides() == weft::Strides{12, 4, 1});
  CHECK(desc.bytes() == 192);
  CHECK(TensorDesc{DType::f32, {}}.count() == 1);
  CHECK(TensorDesc{DType::f32, {5, 0}}.end_byte() == 0);
  CHECK(TensorDesc{}.count() == 0);

  const TensorDesc odd{DType::f32, {2, 3}, {-10, 2}};
  CHECK(odd.first_byte() == -40);
  CHECK(odd.end_byte() == 20);
  CHECK_FALSE(odd.contiguous());
  CHECK(TensorDesc{DType::f32, {2, 1, 3}, {3, INT64_MIN, 1}}.contiguous());
  CHECK(TensorDesc{DType::u8, {Index{1} << 33, 4}}.count() == Index{1} << 35);
}

TEST_CASE("Descriptors are equal only if they place the same elements in the same way", "[core]") {
  const TensorDesc all[] = {{DType::f32, {}},
                            {DType::f32, {1}},
                            {DType::f32, {0}},
                            {DType::f32, {0, 0}},
                            {DType::f32, {2, 3}},
                            {DType::i32, {2, 3}},
                            {DType::f32, {3, 2}},
                            {DType::f32, {2, 3}, {1, 2}},
                            {DType::f32, {0, 1}},
                            {DType::f32, {16384, 0}},
                            {DType::f32, {1, 1, 2, 3}},
                            {DType::f32, {1, 1, 2, 3}, weft::Layout::nhwc},
                            {DType::f32, {1, 1, 1, 2, 3}},
                            {}};
  for (const TensorDesc& a : all) {
    for (const TensorDesc& b : all) {
      CHECK((a == b) == (&a == &b));
    }
  }
  CHECK(TensorDesc{DType::f32, {1, 3}, {7, 1}} == TensorDesc{DType::f32, {1, 3}});
}

TEST_CASE("Impossible descriptors and addresses are refused", "[core]") {
  constexpr Index big = Index{1} << 32;
  CHECK_REFUSED("negative size", TensorDesc{DType::f32, {2, -1}});
  CHECK_REFUSED("negative size", TensorDesc{DType::f32, {SIZE_MAX}});
  CHECK_REFUSED("overflows", TensorDesc{DType::f32, {big, big}});
  CHECK_REFUSED("overflows", TensorDesc{DType::f32, {0, big, big}});
  CHECK_REFUSED("overflow", TensorDesc{DType::f32, {big}, weft::Strides{big}});
  CHECK_REFUSED("overflow", TensorDesc{DType::f32, {2}, weft::Strides{INT64_MIN}});
  CHECK_REFUSED("differ in rank", TensorDesc{DType::f32, {2, 2}, weft::Strides{1}});
  CHECK_REFUSED("three to five axes", TensorDesc{DType::f32, {2, 2}, weft::Layout::nhwc});

  alignas(4) const char bytes[8] = {};
  CHECK_REFUSED("is null", weft::TensorView<float>{nullptr, {1}});
  CHECK_REFUSED("not aligned", weft::InputView{bytes + 1, TensorDesc{DType::f32, {1}}});
  CHECK_REFUSED("expected elements of type f64", counting({2}).view().as<double>());
  CHECK_NOTHROW(weft::TensorView<float>{nullptr, {0, 3}});
}

TEST_CASE("Permuting, slicing and broadcasting are views", "[core]") {
  Floats tensor = counting({2, 3});
  const auto view = tensor.view();
  CHECK(values(view.permute({1, 0})) == Values{0, 3, 1, 4, 2, 5});
  CHECK(values(view.slice(1, 0, 3, 2)) == Values{0, 2, 3, 5});
  CHECK(values(view.slice(-1, 2, -1, -1)) == Values{2, 1, 0, 5, 4, 3});
  CHECK(view.slice(0, 2, 2).shape() == Shape{0, 3});
  CHECK(values(view.slice(1, 1, 2).broadcast({2, 2, 2})) == Values{1, 1, 4, 4, 1, 1, 4, 4});

  view.permute({-1, 0}).slice(0, 2, 3)(0, 1) = 50;
  CHECK(tensor(1, 2) == 50);
  CHECK(view.at({1, 2}) == 50);
  const weft::AddressRange range = view.slice(1, 2, 0, -1).address_range();
  CHECK(static_cast<const void*>(range.begin) == tensor.data() + 1);
  CHECK(static_cast<const void*>(range.end) == tensor.data() + 6);

  CHECK_REFUSED("each axis of f32[2, 3] once", view.permute({0, 0}));
  CHECK_REFUSED("each axis", view.permute({0, 1, 1}));
  CHECK_REFUSED("axis 2 is out of range", view.slice(2, 0, 1));
  CHECK_REFUSED("outside axis 1", view.slice(1, 0, 4));
  CHECK_REFUSED("by 0", view.slice(1, 0, 2, 0));
  CHECK_REFUSED("does not stretch", view.broadcast({2, 4}));
  CHECK_REFUSED("index [2, 0] is outside", view.at({2, 0}));
}

TEST_CASE("Reshaping keeps the order of the elements, or is refused", "[core]") {
  const Floats tensor = counting({4, 6});
  CHECK(tensor.view().reshape({-1, 8}).shape() == Shape{3, 8});
  CHECK(tensor.view().slice(1, 0, 4).reshape({2, 2, 2, 2}).desc().strides() ==
        weft::Strides{12, 6, 2, 1});
  CHECK(tensor.view().slice(1, 0, 6, 2).reshape({12}).desc().strides() == weft::Strides{2});
  CHECK_REFUSED("does not hold the 24 elements", tensor.view().reshape({5, -1}));
  CHECK_REFUSED("copy it", tensor.view().permute({1, 0}).reshape({24}));

  Random random{1};
  int viewed = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const Shape from = random_shape(random);
    const Shape to = random_shape(random);
    const TensorDesc desc{DType::f32, from, random_strides(random, from, true)};
    if (desc.count() == TensorDesc{DType::f32, to}.count() && !desc.contiguous()) {
      refusal_of([&] {
        const TensorDesc reshaped = weft::detail::reshaped(desc, to, {});
        CHECK(offsets_of(reshaped) == offsets_of(desc));
        ++viewed;
      });
    }
  }
  CHECK(viewed > 20);
}

TEST_CASE("A tensor owns aligned, zeroed memory", "[core]") {
  Floats tensor({5});
  CHECK(values(tensor) == Values(5, 0));
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.data()) % 64 == 0);

  Floats copy = tensor;
  copy(0) = 1;
  CHECK(tensor(0) == 0);
  const float* address = copy.data();
  tensor = std::move(copy);
  CHECK(tensor.data() == address);

  const weft::AnyTensor any{counting({2, 2}).view().permute({1, 0})};
  CHECK(any.desc().contiguous());
  CHECK(values(Floats{any}) == Values{0, 2, 1, 3});
  CHECK_REFUSED("expected elements of type i32", weft::Tensor<std::int32_t>{any});
  CHECK_REFUSED("4 elements, but 3 were given", Floats({2, 2}, {1, 2, 3}));
}

TEST_CASE("Overlap is found exactly, interleaved or not", "[core]") {
  Random random{2};
  const std::vector<float> memory(8000);
  int interleaved = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Shape shapes[] = {random_shape(random), random_shape(random)};
    const TensorDesc a{DType::f32, shapes[0], random_strides(random, shapes[0], true)};
    const TensorDesc b{DType::f32, shapes[1], random_strides(random, shapes[1], true)};
    const Index gap = random.between(-12, 12);
    const std::vector<Index> in_a = offsets_of(a);
    const std::set<Index> taken{in_a.begin(), in_a.end()};
    const bool shared =
        std::ranges::any_of(offsets_of(b), [&](Index at) { return taken.contains(at + gap); });
    CAPTURE(a, b, gap);
    CHECK(weft::detail::overlap(a, &memory[4000], b, &memory[4000] + gap) == shared);
    CHECK(weft::detail::overlaps_itself(a) == (taken.size() < in_a.size()));
    interleaved += !shared && gap > *taken.begin() && gap < *taken.rbegin() ? 1 : 0;
  }
  CHECK(interleaved > 10);
}

TEST_CASE("Tensors print with their descriptors", "[core]") {
  const Floats tensor = counting({2, 3});
  CHECK(printed(tensor.shape()) == "[2, 3]");
  CHECK(printed(tensor) == "f32[2, 3]\n[[0, 1, 2],\n [3, 4, 5]]");
  CHECK(printed(tensor.view().permute({1, 0}).desc()) == "f32[3, 2] strides [1, 3]");
  CHECK(printed(TensorDesc{DType::bf16, {1, 2, 3, 4}, weft::Layout::nhwc}) ==
        "bf16[1, 2, 3, 4] nhwc");
  CHECK(printed(counting({2000})) == "f32[2000] [0, 1, 2, ..., 1997, 1998, 1999]");
  CHECK(printed(weft::Tensor<std::int64_t>(Shape{}, {INT64_MAX})) == "i64[] 9223372036854775807");
  CHECK(printed(Floats({0, 3})) == "f32[0, 3]");

  const std::uint16_t halves[] = {0x3C00, 0xC100, 0x0001, 0x7C00};
  CHECK(values({halves, TensorDesc{DType::f16, {4}}}) == Values{1, -2.5, 0x1p-24, INFINITY});
  CHECK(values({halves, TensorDesc{DType::bf16, {2}}}) == Values{0x1p-7, -8});
}
