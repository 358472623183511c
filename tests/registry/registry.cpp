// Selection, and everything that users can change about it.
#include <set>

#include <weft/operators.hpp>

#include "tensors.hpp"
#include "user_operator.hpp"

using weft::Context;

namespace {

weft::RunStatus fill_with_data(const weft::Call& call) noexcept {
  std::fill_n(call.output_data<float>(0), call.output(0).count(),
              *static_cast<float*>(call.kernel_data));
  return {};
}

const char* unless_three(const weft::Problem& problem) {
  return problem.input(0).count() == 3 ? nullptr : "it wants three elements";
}

weft::Plan plan_relu(const Context& context, Index count = 3) {
  return weft::plan(context, weft::relu_operator(), {weft::TensorDesc{weft::DType::f32, {count}}});
}

std::string chosen(const Context& context, Index count = 3) {
  return std::string{plan_relu(context, count).kernel()};
}

}  // namespace

TEST_CASE("Every operator lists uniquely named kernels, with the reference last", "[registry]") {
  const Context context;
  for (const weft::Operator& op : weft::operators(context)) {
    std::set<std::string> names;
    for (const weft::Kernel& kernel : context.registry().kernels(op)) {
      CHECK(names.insert(kernel.name).second);
      CHECK(std::string{kernel.name}.starts_with(std::string{op.contract->name} + "."));
    }
    CHECK(std::string{op.kernels.back().name}.ends_with(".reference"));
    CHECK(context.registry().kernels(op, "reference").size() == 1);
    CHECK(context.registry().kernels(op, "cpu").size() == op.kernels.size() - 1);
    CHECK(context.registry().kernels(op, "other").empty());
  }
}

TEST_CASE("The best instruction set that this processor has is chosen", "[registry][emulated]") {
  const weft::Isa best =
      weft::detail::without_extension(std::min(weft::processor_isa(), weft::detail::isa_limit()));
  CHECK(chosen(Context{}).ends_with(best == weft::Isa::portable ? "reference" : isa_name(best)));
}

TEST_CASE("A user's kernel goes first, for the problems that it accepts", "[registry]") {
  float nine = 9;
  Context context;
  const std::string builtin = chosen(context);
  context.registry().add(weft::relu_operator(), {.name = std::string{"mine"}.c_str(),
                                                 .declines = unless_three,
                                                 .run = fill_with_data,
                                                 .data = &nine});
  Floats three({3});
  weft::relu(context, three, three);
  CHECK(values(three) == Values{9, 9, 9});
  CHECK(chosen(context, 4) == builtin);
  CHECK(chosen(Context{}) == builtin);

  const std::string reasons = plan_relu(context, 4).explain();
  check_contains(reasons, "relu(x: f32[4]) -> f32[4]\n  mine: it wants three elements\n");
  check_contains(reasons, builtin + ": chosen\n");
  check_contains(reasons, "relu.any.reference: accepts, but comes later\n");

  CHECK_REFUSED(
      "already has a kernel named mine",
      context.registry().add(weft::relu_operator(), {.name = "mine", .run = fill_with_data}));
  CHECK_REFUSED("needs a name", context.registry().add(weft::relu_operator(), {.name = "idle"}));
}

TEST_CASE("Hooks run on registration and when the context ends, so plans outlive a removal",
          "[registry]") {
  float value = 0;
  {
    Context context;
    context.registry().add(
        weft::relu_operator(),
        {.name = "mine",
         .run = fill_with_data,
         .data = &value,
         .set_up = [](void* data) { *static_cast<float*>(data) += 5; },
         .tear_down = [](void* data) noexcept { *static_cast<float*>(data) += 10; }});
    context.registry().copy_backend(weft::relu_operator(), "user", "copy");
    weft::Plan plan = plan_relu(context);
    context.registry().remove(weft::relu_operator(), "mine");
    CHECK(chosen(context) == chosen(Context{}));

    Floats y({3});
    plan.run(y, y);
    CHECK(plan.kernel() == "mine");
    CHECK(values(y) == Values{5, 5, 5});
  }
  CHECK(value == 15);
}

TEST_CASE("Built-in kernels can be removed, copied, reordered and forced", "[registry]") {
  const weft::Operator relu = weft::relu_operator();
  Context context;
  weft::Registry& registry = context.registry();
  const std::string fastest = chosen(context);

  SECTION("removing") {
    for (const weft::Kernel& kernel : registry.kernels(relu, "cpu")) {
      registry.remove(relu, kernel.name);
    }
    CHECK(chosen(context) == "relu.any.reference");
    registry.remove(relu, "relu.any.reference");
    CHECK_REFUSED("no kernel accepts relu(x: f32[3])", chosen(context));
    CHECK_REFUSED("no kernel named typo", registry.remove(relu, "typo"));
  }
  SECTION("priority") {
    registry.set_priority("reference", 1);
    CHECK(chosen(context) == "relu.any.reference");
    registry.set_priority("cpu", 2);
    CHECK(chosen(context) == fastest);
    registry.set_priority("cpu", -1);
    CHECK(chosen(context) == "relu.any.reference");
  }
  SECTION("copying") {
    registry.copy_backend(relu, "reference", "trial");
    CHECK(chosen(context) == fastest);
    registry.set_priority("trial", 1);
    CHECK(chosen(context) == "relu.any.reference@trial");
    CHECK_REFUSED("already has", registry.copy_backend(relu, "reference", "trial"));
    CHECK_REFUSED("no kernel in back end gpu", registry.copy_backend(relu, "gpu", "trial"));
  }
  SECTION("forcing") {
    registry.add(relu, {.name = "picky", .declines = unless_three, .run = fill_with_data});
    registry.force(relu, "relu.any.reference");
    CHECK(chosen(context) == "relu.any.reference");
    check_contains(plan_relu(context).explain(), "picky: another kernel is forced");
    registry.force(relu, "picky");
    CHECK_REFUSED("picky: it wants three elements", chosen(context, 4));
    registry.unforce(relu);
    CHECK(chosen(context, 4) == fastest);
    CHECK_REFUSED("it has: picky", registry.force(relu, "typo"));
  }
}

TEST_CASE("Operators run by name, users' own too", "[registry]") {
  Context context;
  Floats y({2, 1});
  weft::call(context, "softmax", {Floats({2, 1})}, {y}, weft::SoftmaxAttributes{.axis = 0});
  CHECK(values(y) == Values{0.5, 0.5});
  CHECK_REFUSED("no operator named \"Scale\"; there are matmul",
                weft::call(context, "Scale", {y}, {y}));
  CHECK_REFUSED("another operator's",
                weft::call(context, "softmax", {y}, {y}, weft::MatmulAttributes{}));
  CHECK_REFUSED("takes at most 1 and 1", weft::call(context, "relu", {y, y}, {y}));

  const weft::Kernel twice[] = {scale_kernels[0], scale_kernels[0]};
  CHECK_REFUSED("already has a kernel", context.registry().add({&scale_contract, twice}));
  context.registry().add(scale_operator);
  weft::call(context, "Scale", {y}, {y}, weft::NamedAttributes{{{"factor", 6.0}}});
  CHECK(values(y) == Values{3, 3});
  CHECK_REFUSED("the factor is 0",
                weft::call(context, "Scale", {y}, {y}, weft::NamedAttributes{{{"factor", 0.0}}}));
  CHECK_REFUSED("must be a number",
                weft::call(context, "Scale", {y}, {y}, weft::NamedAttributes{{{"factor", "two"}}}));
  CHECK_REFUSED("already registered", context.registry().add(scale_operator));
}

TEST_CASE("A fault in the data is thrown by run and returned by try_run", "[registry]") {
  const Context context;
  Floats x = filled({2}, INFINITY);
  weft::Plan plan = weft::plan(context, scale_operator, {x.desc()});
  CHECK_REFUSED("Scale.f32.plain: x is infinite", plan.run(x, x));
  const weft::RunStatus status = plan.try_run(x, x);
  REQUIRE_FALSE(status.ok());
  CHECK(std::string{status.kernel} == "Scale.f32.plain");
}

TEST_CASE("The NaN check names the kernel", "[registry]") {
  Context context{{.check_nan = true}};
  context.registry().set_priority("reference", 1);
  Floats y({2});
  CHECK_NOTHROW(weft::add(context, Floats({2}, {1, INFINITY}), Floats({2}, {1, 1}), y));
  CHECK_REFUSED("add.any.reference: its output holds NaN",
                weft::add(context, y, Floats({2}, {1, -INFINITY}), y));
}
