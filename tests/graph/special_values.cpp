// A fused form gives what the written-out graph gives, NaN included.
#include "special_values.hpp"

#include <functional>

#include <weft/attention.hpp>
#include <weft/batch_norm.hpp>
#include <weft/conv.hpp>
#include <weft/layer_norm.hpp>
#include <weft/matmul.hpp>

namespace {

/// On the fastest kernels, and on the references. Winograd has its own rule for infinities.
void check_fusions(const std::vector<FusionCase>& cases, unsigned seeds) {
  const weft::Context fastest{{.threads = 2, .precision = weft::Precision::strict}};
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  for (const FusionCase& given : cases) {
    check_fusion(fastest, given, seeds);
    check_fusion(reference, given, seeds);
  }
}

Values result_of(const std::string& text) {
  const ModelText files{text};
  const weft::Context context;
  auto session = weft::Model::from_memory(files.manifest, files.payload).prepare(context);
  CHECK(steps_of(session) == "attention");
  Random random{0};
  std::vector<weft::AnyTensor> inputs;
  inputs.reserve(files.inputs.size());
  for (const TensorWord& word : files.inputs) {
    inputs.push_back(word.tensor(random));
  }
  return values(session.run(inputs)[0]);
}

/// For what only a builder can say. `build` gives the output for an input of this shape.
void check_built(const weft::Shape& shape,
                 const std::function<weft::Value(weft::GraphBuilder&, weft::Value)>& build) {
  const weft::Context context;
  const auto run = [&](bool fuses) {
    weft::GraphBuilder graph{{.fold_batch_norms = fuses}};
    graph.output("y",
                 build(graph, graph.input("x", weft::DType::f32, {shape.begin(), shape.end()})));
    return graph.build().prepare(context, {}, {.fuse = fuses}).run({Random{1}.tensor(shape)});
  };
  check_close(run(true)[0], run(false)[0], {.atol = 1e-5});
}

}  // namespace

TEST_CASE("Fused attention keeps what becomes of weights of NaN", "[model]") {
  const std::string scores = "z = MatMul xq:1x1x2x1:f32:1,nan xk:1x1x1x2:f32:1;";
  const std::string zeroed = "n = IsNaN p; w = Where n 0 p; y = MatMul w xv:1x1x2x1:f32:";
  CHECK(result_of(scores + "p = Softmax z;" + zeroed + "1,3") == Values{2, 0});
  // 0 times infinity.
  CHECK(std::isnan(result_of(scores + "p = Softmax z;" + zeroed + "1,inf")[1]));

  const std::string masked =
      "z = MatMul xq:1x1x2x1:f32:1 xk:1x1x1x2:f32:1; e = Add z m:2x2:f32:0,0,-inf,-inf;"
      "p = Softmax e;";
  CHECK(result_of(masked + zeroed + "1,3") == Values{2, 0});
  CHECK(std::isnan(result_of(masked + "y = MatMul p xv:1x1x2x1:f32:1,3")[1]));
}

TEST_CASE("Fused attention gives the written-out graph's NaN and infinities", "[model][long]") {
  check_fusions(attention_cases(2, 270, "f32", "0.4"), 24);
  check_fusions(attention_cases(17, 140, "f32", "-3"), 12);
  check_fusions(attention_cases(1, 600, "f32", "0"), 8);  // Its keys are split among threads.
  check_fusions(attention_cases(3, 9, "f16", "-0.5"), 12);
  check_fusions(attention_cases(2, 0, "f32", "1"), 1);
}

TEST_CASE("Fused attention overflows no sooner than the written-out graph", "[model]") {
  const std::string rest = "p = Softmax s; y = MatMul p xv:1x1x2x1:f32:1,3";
  CHECK(result_of("z = MatMul xq:1x1x1x1:f32:1e30 xk:1x1x1x2:f32:1e-30; s = Mul z 1e20;" + rest) ==
        Values{2});
  CHECK(result_of("q = Mul xq:1x1x1x1:f32:1e30 1e-30; s = MatMul q xk:1x1x1x2:f32:1e30;" + rest) ==
        Values{2});
  // Each factor of the scale fits in FP32, and their product does not.
  check_fusions({{"q = Mul xq:1x1x2x2:f32:1e30 1e-30; k = Mul xk:1x1x2x2:f32:1e30,2e30 1e-30;"
                  "s = MatMul q k;" +
                      rest,
                  "mul mul matmul softmax matmul"}},
                3);
}

TEST_CASE("How attention was written does not change its tuning key", "[model]") {
  using weft::detail::Operand;
  const weft::TensorDesc square{weft::DType::f32, {1, 1, 4, 4}};
  Operand inputs[] = {square, square, square, square, {}, {}, {}, square};
  Operand outputs[] = {square};
  const auto key = [&](std::size_t count) {
    return weft::detail::problem_key(weft::detail::attention_contract, {{inputs, count}, outputs},
                                     "");
  };
  CHECK(key(8) == key(7));
  CHECK(key(7) != key(6));
}

TEST_CASE("Fused activations, norms and softmax give the written-out graph's NaN", "[model]") {
  check_fusions(activation_cases(), 12);
  const std::string root = "v = ReduceMean p [-1]; e = Add v 0.01; r = Sqrt e;";
  const std::string centred = "m = ReduceMean a [-1]; d = Sub a m; p = Pow d 2;" + root;
  const std::string powers = "m = ReduceMax a [1]; d = Sub a m; e = Exp d; s = ReduceSum e [1];";
  std::vector<FusionCase> cases;
  for (const char* shape : {"6x5", "6x70", "3x2100"}) {
    const std::string a = weft::detail::join({"a = Identity x:", shape, ";"});
    cases.insert(cases.end(),
                 {{a + centred + "y = Div d r", "layer_norm"},
                  {weft::detail::join({a, "p = Mul a a;", root, "y = Div a r"}), "rms_norm"},
                  {a + powers + "y = Div e s", "softmax"},
                  {a + powers + "l = Log s; y = Sub d l", "log_softmax"}});
  }
  cases.insert(
      cases.end(),
      {{"a = Identity x:4x3x20;" + powers + "y = Div e s", "softmax"},
       {"a = Add x:6x5 x2:6x5;" + centred +
            "n = Div d r; s = Mul n g:5:f32:0,inf,-2; y = Add s b:5:f32:1,-inf",
        "layer_norm"},
       // A constant line, with no epsilon.
       {"a = Mul x:6x4 0; p = Mul a a; v = ReduceMean p [-1]; e = Add v 0; r = Sqrt e; y = Div a r",
        "mul rms_norm"},
       // Constants that are only near GELU's.
       {"u = Mul x:3x9 0.7071; e = Erf u; g = Add e 1; h = Mul x g; y = Mul h 0.5", "evaluate",
        1e-6}});
  check_fusions(cases, 12);
}

TEST_CASE("Epilogues and chains give the written-out graph's NaN and infinities", "[model]") {
  using weft::detail::join;
  std::vector<FusionCase> cases;
  for (const char* last :
       {"Relu s", "Clip s -1 0.5", "LeakyRelu s alpha=0", "Elu s", "Gelu s", "Sigmoid s", "Tanh s",
        "Softplus s", "HardSigmoid s alpha=0", "HardSwish s", "Swish s alpha=-1", "Mish s",
        "Selu s", "Celu s alpha=2"}) {
    cases.push_back({join({"a = MatMul x:5x8 w:8x19; b = Add a b:19:f32:1,inf,-inf,0,2;"
                           "s = Add b x2:5x19; y = ",
                           last}),
                     "matmul"});
    cases.push_back(
        {join({"a = Conv x:1x3x5x5 w:4x3x3x3 pads=[1,1,1,1]; s = Add a x2:1x4x5x5; r = ", last,
               "; y = BatchNormalization r s:4:f32:2,0,-1 t:4 m:4 positive:4"}),
         "conv"});
    cases.push_back({join({"s = Sub x:3x70 x2:70; y = ", last}), "evaluate"});
  }
  for (const char* last : {"Mul s 0", "Div s 0", "Div 0 s", "Pow s 0", "Pow s 0.5", "Pow s 2",
                           "Max s n::f32:nan", "Min s x", "Sqrt s", "Log s", "Clip s 1 -1"}) {
    cases.push_back({join({"s = Sub x:3x70 x2:70; y = ", last}), "evaluate"});
  }
  cases.insert(cases.end(),
               {{"a = MatMul x:5x8 w:8x3; y = Clip a n::f32:nan 1", "matmul clamp"},
                {"a = MatMul x:5x8:f16 w:8x3:f16; s = Add a b:3:f16; y = Relu s", "matmul", 1e-2},
                {"a = Mul x:9:bf16 x2:9:bf16; y = Sub a x", "evaluate", 2e-2},
                // Integers wrap and round at each step.
                {"a = Mul x:9:i8:100,-7 k::i8:3; y = Div a k::i8:3", "mul div"}});
  check_fusions(cases, 6);
}

TEST_CASE("A batch norm or a scale is folded only where no result changes", "[model]") {
  const std::string conv = "c = Conv x:1x3x6x6 w:4x3x3x3 b:4 pads=[1,1,1,1];";
  const std::string norm = "y = BatchNormalization c ";
  const std::string product = "; y = MatMul x:3x4 w";
  check_fusions({{conv + norm + "s:4:f32:2,0,-1 t:4 m:4 positive:4", "conv"},
                 {"c = ConvTranspose x:1x3x4x4 w:3x4x3x3 strides=[2,2] pads=[1,1,1,1];" + norm +
                      "s:4:f32:2,0,-1 t:4 m:4 positive:4",
                  "conv_transpose"},
                 {conv + norm + "s:4 t:4 m:4 v:4:f32:0,1 epsilon=0", "conv batch_norm"},
                 {conv + norm + "s:4:f32:1,inf t:4 m:4 positive:4", "conv batch_norm"},
                 {conv + norm + "s:4 t:4 m:4:f32:0,-inf positive:4", "conv batch_norm"},
                 // The scaled weights would overflow, so the norm becomes the epilogue.
                 {"c = Conv x:1x1x4x4:f32:1e-30 w:2x1x1x1:f32:1e30;" + norm +
                      "s:2:f32:1e20 t:2 m:2 v:2:f32:1",
                  "conv"},
                 {"w = DequantizeLinear q:4x3:i8:3,0,-7,5,1 s:3:f32:0.5,0,-2" + product, "matmul"},
                 {"w = DequantizeLinear q:4x3:i8:3,0,-7,5,1 s:3:f32:1,inf,2" + product, "matmul"}},
                8);
}

TEST_CASE("Fusion keeps the attributes and operands that only a builder can give", "[model]") {
  using weft::GraphBuilder;
  using weft::Value;
  const auto weight = [](GraphBuilder& graph, const weft::Shape& shape) {
    return graph.constant(Random{2}.tensor(shape));
  };
  const auto norm = [&](GraphBuilder& graph, Value x, const weft::BatchNormAttributes& how) {
    const Value some = weight(graph, {4});
    return graph.add("batch_norm", {x, some, some, some, graph.constant(filled({4}, 2))}, how);
  };
  const weft::FunctionAttributes two{.numbers = {{}, 2}};

  check_built({1, 4, 3, 3}, [&](GraphBuilder& graph, Value x) {
    const Value w = weight(graph, {4, 4, 1, 1});
    return norm(graph, graph.add("conv", {x, w}, weft::ConvAttributes{.activation = weft::Relu{}}),
                {});
  });
  check_built({1, 4, 3, 3}, [&](GraphBuilder& graph, Value x) {
    return norm(graph, graph.add("conv", {x, weight(graph, {4, 4, 1, 1}), {}, x}), {});
  });
  check_built({1, 4, 3, 3}, [&](GraphBuilder& graph, Value x) {
    return norm(graph, graph.add("conv", {x, weight(graph, {4, 4, 1, 1})}),
                {.activation = weft::Relu{}});
  });
  check_built({4, 4}, [&](GraphBuilder& graph, Value x) {
    return graph.add("add", {graph.add("matmul", {x, x})}, two);
  });
  check_built({4, 4}, [&](GraphBuilder& graph, Value x) {
    return graph.add("rms_norm", {graph.add("add", {x}, two)});
  });
  check_built({4, 4}, [&](GraphBuilder& graph, Value x) {
    return graph.add("rms_norm", {graph.add("add", {x, x}), {}, {}, weight(graph, {4, 4})});
  });
  check_built({4, 4}, [&](GraphBuilder& graph, Value x) {
    const weft::LayerNormAttributes columns{.axis = 0, .last_axis = 0};
    return graph.add("mul", {graph.add("layer_norm", {x}, columns), weight(graph, {4})});
  });
  check_built({1, 4, 4}, [&](GraphBuilder& graph, Value x) {
    const Value weights = graph.add("softmax", {graph.add("matmul", {x, x})});
    return graph.add("matmul", {weights, x}, weft::MatmulAttributes{.activation = weft::Relu{}});
  });
  check_built({1, 4, 4}, [&](GraphBuilder& graph, Value x) {
    return graph.add("matmul", {graph.add("softmax", {graph.add("matmul", {x, x, {}, x})}), x});
  });
}
