// What loading does to a stored model before the builder sees it. tests/python/test_onnx_meaning.py
// has the meaning of ONNX's graphs and opsets.
#include <string>

#include <weft/io/writer.hpp>

#include "text_model.hpp"
#include "user_compositions.hpp"

namespace {

/// y = x + a + b, where inputs may override a and b, and nothing reads c.
weft::Model sum_of_weights(const weft::LoadOptions& options) {
  const weft::Port pair{"", weft::DType::f32, {{2}}};
  weft::Manifest manifest{.inputs = {pair},
                          .outputs = {{"y"}},
                          .nodes = {{"Add", {"t", "b"}, {"y"}}, {"Add", {"x", "a"}, {"t"}}},
                          .opsets = {{"", 13}},
                          .overridable = {pair, pair}};
  manifest.inputs[0].name = "x";
  manifest.overridable[0].name = "a";
  manifest.overridable[1].name = "b";
  const Floats a({2}, {10, 20});
  const Floats b({2}, {100, 200});
  const weft::ModelBytes bytes = weft::format_model(manifest, {{"a", a}, {"b", b}, {"c", a}});
  return weft::Model::from_memory(bytes.manifest, bytes.payload, options);
}

/// A text model, as if it came from ONNX.
weft::Model model_of_opset(const std::string& text, Index opset,
                           const weft::LoadOptions& options = {}) {
  const ModelText files{text};
  nlohmann::json manifest = nlohmann::json::parse(files.manifest);
  manifest["version"] = 2;
  manifest["opsets"][""] = opset;
  return weft::Model::from_memory(manifest.dump(), files.payload, options);
}

}  // namespace

TEST_CASE("Overridden weights are the last inputs, and unused ones are let go", "[model]") {
  const weft::Context context;
  const Floats x({2}, {1, 2});
  const Floats zeros({2}, {0, 0});
  const weft::Model plain = sum_of_weights({});
  CHECK(values(plain.prepare(context).run({x})[0]) == Values{111, 222});
  CHECK(plain.manifest().tensors.size() == 2);

  const weft::Model one = sum_of_weights({.overridden = {"b"}});
  CHECK(values(one.prepare(context).run({x, zeros})[0]) == Values{11, 22});
  CHECK(one.manifest().tensors.size() == 1);
  const weft::Model both = sum_of_weights({.overridden = {"b", "a"}});
  CHECK(both.manifest().inputs.at(1).name == "b");
  CHECK(both.manifest().inputs.at(2).name == "a");

  CHECK_REFUSED("\"c\" is not a weight that an input may override; the model has a, b",
                sum_of_weights({.overridden = {"c"}}));
  CHECK_REFUSED("\"a\" is defined twice", sum_of_weights({.overridden = {"a", "a"}}));
  CHECK_REFUSED("the model has none", text_model("y = Neg x", {2}, {.overridden = {"x"}}));
}

TEST_CASE("A manifest without opsets has its faults listed too, whatever its sizes", "[model]") {
  const std::string message = refusal_of([] {
    text_model(
        "a = Swoosh x; b = Swoosh a; c = Sqrt b; n = Shape x; d = Exp n; e = Add x n;"
        "y = Neg x sign=1",
        {"rows", "columns"});
  });
  CHECK(message ==
        "the model cannot be loaded:\n"
        "  Swoosh (2 nodes, the first is number 0): unknown operator\n"
        "  Exp (1 node, number 4): exp: x is i64, but weft has kernels only for f32, f64, f16, "
        "bf16\n"
        "  Add (1 node, number 5): add: element types differ: b is i64, a is f32, and weft has no "
        "kernel that mixes them\n"
        "  Neg (1 node, number 6): unknown attribute \"sign\"");
}

TEST_CASE("What only ONNX allows needs an opset", "[model]") {
  const std::string old_slice = "y = Slice x:4 starts=[1] ends=[3]";
  CHECK_NOTHROW(model_of_opset(old_slice, 9));
  const ModelText files{old_slice};
  CHECK_REFUSED("unknown attribute \"ends\"", weft::Model::from_memory(files.manifest, ""));

  // A program may bring the kernel later, unless the model is from ONNX.
  const ModelText doubles{"y = Conv x:1x1x4:f64 w:1x1x2:f64"};
  CHECK_NOTHROW(weft::Model::from_memory(doubles.manifest, doubles.payload));
  CHECK_REFUSED("weft has kernels only for f32",
                model_of_opset("y = Conv x:1x1x4:f64 w:1x1x2:f64", 22));
}

TEST_CASE("The type of what a user's operator gives is not guessed", "[model]") {
  const WithOwnOperators context;
  CHECK_NOTHROW(model_of_opset("t = total x:nxm; y = Not t", 13, {.context = &context}));
}

TEST_CASE("Constants do not count as nodes", "[model]") {
  const std::string text = "a = Constant value=@w:2; b = Constant value=@v:2; y = Add a b";
  CHECK(model_of_opset(text, 13, {.limits = {.nodes = 1}}).manifest().nodes.size() == 1);
}

TEST_CASE("An old softmax joins its axes at every size, whatever it was prepared for", "[model]") {
  const weft::Context context;
  auto session = model_of_opset("y = Softmax x:1x2xn", 11).prepare(context, {{"n", 1}});
  CHECK(steps_of(session) == "softmax");
  CHECK(values(session.run({filled({1, 2, 2}, 3)})[0]) == Values{0.25, 0.25, 0.25, 0.25});
  CHECK(values(session.run({filled({1, 2, 1}, 3)})[0]) == Values{0.5, 0.5});
}
