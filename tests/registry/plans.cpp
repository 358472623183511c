// Packed weights and plans.
#include "allocations.hpp"
#include "guarded.hpp"
#include "kernels.hpp"

using weft::Context;

TEST_CASE("Weights are packed once for every m, and a planned run allocates nothing",
          "[registry]") {
  Random random{1};
  const Context context{{.threads = 2}};
  const Floats b = random.tensor({300, 70});
  const Floats bias = random.tensor({70});
  const weft::MatmulWeights weights = weft::pack_matmul(context, Floats{b});
  for (const Index m : {0, 1, 5, 100}) {
    const Floats a = random.tensor({m, 300});
    Floats got({m, 70});
    Floats want({m, 70});
    weft::Plan plan = weft::plan_matmul(context, a.desc(), weights,
                                        {.bias = Floats{bias}, .activation = weft::Relu{}});
    CHECK(count_allocations([&] { plan.run(a, got); }) == 0);
    CHECK(plan.workspace_bytes() == 0);
    weft::matmul(a, b, want, {.bias = bias, .activation = weft::Relu{}});
    CHECK(same_bits(got, want));
  }
  CHECK(count_allocations([] { const Floats counted({1}); }) == 1);
}

TEST_CASE("Packed weights serve every other kernel too", "[registry]") {
  Random random{2};
  const Floats a = random.tensor({1, 530});
  const Floats stored = random.tensor({37, 530});
  const auto b = stored.view().permute({1, 0});
  const weft::MatmulWeights weights = weft::pack_matmul(Context{}, b);
  for_each_kernel(weft::matmul_operator(), [&](Context& context) {
    Floats got({1, 37});
    Floats want({1, 37});
    weft::plan_matmul(context, a.desc(), weights).run(a, got);
    weft::matmul(context, a, b, want);
    CHECK(same_bits(got, want));
  });
}

TEST_CASE("Packed weights are held once, whatever a plan's precision", "[registry]") {
  GuardedAllocator allocator;
  const Context packer{{.allocator = &allocator}};
  const Context strict{{.precision = weft::Precision::strict}};
  const weft::MatmulWeights weights = weft::pack_matmul(packer, Floats({40, 40}));
  const weft::Plan plan = weft::plan_matmul(strict, {weft::DType::f32, {9, 40}}, weights);
  CHECK(allocator.live_blocks() == 1);
}

TEST_CASE("Weights that no kernel packs are kept as they are", "[registry]") {
  const Context context;
  const weft::MatmulWeights batched = weft::pack_matmul(context, Floats({2, 1, 1}, {3, 4}));
  const Floats a({1, 1}, {2});
  Floats c({2, 1, 1});
  weft::plan_matmul(context, a.desc(), batched).run(a, c);
  CHECK(values(c) == Values{6, 8});
  CHECK_REFUSED("the weights do not come from pack_matmul",
                weft::plan_matmul(context, a.desc(), weft::MatmulWeights{}));
  CHECK_REFUSED("input b is missing",
                weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, {})));
}

TEST_CASE("A plan checks each run's tensors", "[registry]") {
  const Context context;
  Floats a = filled({2, 2}, 1);
  Floats wide({2, 4});
  const auto c = wide.view().slice(1, 0, 2);
  weft::Plan plan = weft::plan_matmul(context, a.desc(), a.desc(), {}, c.desc());
  CHECK_REFUSED("the plan takes 2 inputs, but got 1", plan.run(a, c));
  CHECK_REFUSED("b is f32[2, 4], but the plan is for f32[2, 2]", plan.run({a, wide}, c));
  CHECK_REFUSED("c is f32[2, 2], but the plan is for f32[2, 2] strides [4, 1]",
                plan.run({a, a}, a));
  CHECK_REFUSED("overlaps b", plan.run({a, wide.view().slice(0, 0, 1).reshape({2, 2})}, c));

  weft::Plan moved = std::move(plan);
  moved.run({a, a}, c);
  CHECK(values(wide) == Values{2, 2, 0, 0, 2, 2, 0, 0});
}

TEST_CASE("A plan refuses a contiguous output that shares one element with an input",
          "[registry]") {
  const Context context;
  Floats memory = filled({12}, 1);
  const auto at = [&](Index first) {
    return memory.view().slice(0, first, first + 4).reshape({2, 2});
  };
  const Floats b = filled({2, 2}, 1);
  weft::Plan plan = weft::plan_matmul(context, b.desc(), b.desc());
  CHECK_REFUSED("overlaps a", plan.run({at(4), b}, at(1)));
  CHECK_REFUSED("overlaps b", plan.run({b, at(4)}, at(7)));
  plan.run({at(4), b}, at(0));
  plan.run({b, at(4)}, at(8));
  CHECK(values(memory) == Values{2, 2, 2, 2, 1, 1, 1, 1, 2, 2, 2, 2});
}

TEST_CASE("Anything with desc() and data() is a tensor", "[registry]") {
  struct Pair {
    float elements[2];
    [[nodiscard]] static weft::TensorDesc desc() { return {weft::DType::f32, {2}}; }
    float* data() { return elements; }
  };
  const Context context;
  Pair x{{-1, 2}};
  Pair y{};
  weft::relu(x, y);
  weft::plan(context, weft::add_operator(), {Pair::desc(), Pair::desc()}).run({x, y}, y);
  CHECK(values(y) == Values{-1, 4});
}

TEST_CASE("A convolution plan keeps its own weights and tells its output", "[registry]") {
  Random random{3};
  const Context context;
  const Floats x = random.tensor({2, 8, 8, 5}, weft::Layout::nhwc);
  const Floats w = random.tensor({18, 5, 3, 3});
  const weft::ConvOptions options{.strides = {2, 1},
                                  .algorithm = weft::ConvAlgorithm::implicit_gemm};
  weft::Plan plan = weft::plan_conv(context, x.desc(), Floats{w}, options);
  CHECK(to_string(plan.output()) == "f32[2, 3, 6, 18] nhwc");
  Floats got{plan.output()};
  Floats want{plan.output()};
  CHECK(count_allocations([&] { plan.run(x, got); }) == 0);
  weft::conv(x, w, want, options);
  CHECK(same_bits(got, want));
}
