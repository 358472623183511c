// What a contract can say, outside a model: compositions, and lists of operands.
#include <cmath>
#include <set>

#include "tensors.hpp"
#include "user_compositions.hpp"

TEST_CASE("A composition runs by name, and writes nothing if it refuses", "[registry]") {
  const WithOwnOperators context;
  const Floats x({2}, {0, 1});
  Floats y = filled({2}, 7);
  Floats longer = filled({3}, 7);
  CHECK_REFUSED("gate: output y is f32[3], but the result is f32[2]",
                weft::call(context, "gate", {x}, {longer}));
  CHECK_REFUSED("gate: input x is missing", weft::call(context, "gate", {}, {y}));
  CHECK_REFUSED("gate: output y (f32[2]) overlaps x", weft::call(context, "gate", {y}, {y}));
  CHECK_REFUSED("nested more than 32 deep", weft::call(context, "endless", {x}, {y}));
  CHECK_REFUSED("gate is a composition",
                weft::plan(context, weft::find_operator(context, "gate"), {x.desc()}));
  CHECK(values(y) == Values{7, 7});
  CHECK(values(longer) == Values{7, 7, 7});

  weft::call(context, "gate", {x}, {y}, GateAttributes{2});
  CHECK(y(0) == 0);
  CHECK(std::abs(y(1) - 2 / (1 + std::exp(-1.0))) < 1e-6);
}

TEST_CASE("Built-in compositions and views run by name, with their shape operands", "[registry]") {
  const weft::Context context;
  const Floats x({2, 3}, {1, 2, 3, 4, 5, 6});
  Floats y({6});
  weft::call(context, "reshape", {x.view().permute({1, 0}), weft::Tensor<Index>({1}, {-1})}, {y});
  CHECK(values(y) == Values{1, 4, 2, 5, 3, 6});
  Floats column({6, 1});
  weft::call(context, "unsqueeze", {y}, {column}, weft::AxesAttributes{{1}});
  CHECK(values(column) == values(y));
}

TEST_CASE("An operand that repeats may be given any number of times", "[registry]") {
  const WithOwnOperators context;
  const Floats one({1}, {1});
  std::vector<weft::InputView> many(100, one);
  Floats y({1});
  weft::call(context, "total", many, {y});
  CHECK(y(0) == 100);

  const std::vector<weft::TensorDesc> descs(40, one.desc());
  weft::plan(context, weft::find_operator(context, "total"), descs)
      .run(std::vector<weft::InputView>(40, one), y);
  CHECK(y(0) == 40);

  many[57] = {};
  CHECK_REFUSED("total: input x57 is missing", weft::call(context, "total", many, {y}));
}

TEST_CASE("No two built-in operators share a name, or a node", "[registry]") {
  std::set<std::string> names;
  for (const weft::Operator& op : weft::all_families().operators()) {
    const weft::Contract& contract = *op.contract;
    CAPTURE(contract.name);
    CHECK(names.insert(contract.name).second);
    const char* form = contract.node.before_opset == 0 ? "newest " : "older ";
    CHECK((contract.node.op == nullptr ||
           names.insert(std::string{form} + contract.node.domain + " " + contract.node.op).second));
    CHECK(op.kernels.empty() ==
          (contract.is_view || contract.compose != nullptr || contract.interpret != nullptr));
  }
}
