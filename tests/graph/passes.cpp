// Each pass, against the same graph with no pass on the reference kernels.
#include "allocations.hpp"
#include "known_hashes.hpp"
#include "text_model.hpp"

namespace {

using Switch = bool weft::SessionOptions::*;

const weft::LoadOptions unfolded{
    .keep_weights_quantized = false, .fold_constants = false, .fold_batch_norms = false};

using Outputs = std::vector<weft::AnyTensor>;

void check_outputs(const Outputs& got, const Outputs& want) {
  for (std::size_t i = 0; i < got.size(); ++i) {
    const Values all = values(want[i]);
    const double largest =
        std::abs(std::ranges::max(all, {}, [](double v) { return std::abs(v); }));
    REQUIRE(std::isfinite(largest));
    check_close(got[i], want[i], {.atol = 2e-5 * largest});
  }
}

/// A graph on x, whose first axis is "batch".
struct Trial {
  std::string text;
  weft::Shape shape;
  weft::Context context{{.threads = 2}};

  [[nodiscard]] weft::Model model(const weft::LoadOptions& options = {}) const {
    std::vector<weft::Dimension> x(shape.begin(), shape.end());
    x[0] = "batch";
    return text_model(text, x, options);
  }

  [[nodiscard]] Floats input(Index batch) const {
    weft::Shape sizes = shape;
    sizes[0] = batch;
    return Random{2}.tensor(sizes);
  }

  [[nodiscard]] Outputs reference(const Floats& x) const {
    weft::Context plain;
    plain.registry().set_priority("reference", 1);
    auto session = model(unfolded).prepare(plain, {{"batch", x.shape()[0]}}, {.fuse = false});
    CHECK(std::ranges::all_of(session.kernels(),
                              [](std::string_view name) { return name.ends_with(".reference"); }));
    return session.run({x});
  }

  void check(weft::Session& session, Index batch) const {
    CAPTURE(text, batch);
    const Floats x = input(batch);
    check_outputs(session.run({x}), reference(x));
  }

  /// Checks the results, and gives the steps.
  [[nodiscard]] std::string steps(Switch off = nullptr, const weft::LoadOptions& load = {}) const {
    weft::SessionOptions options;
    if (off != nullptr) {
      options.*off = false;
    }
    auto session = model(load).prepare(context, {{"batch", shape[0]}}, options);
    check(session, 1);
    check(session, shape[0]);
    return steps_of(session);
  }
};

void check_pass(Switch pass, const weft::Shape& shape, const std::string& text,
                const std::string& steps) {
  CAPTURE(text);
  const Trial trial{text, shape};
  CHECK(trial.steps() == steps);
  CHECK(trial.steps(pass) != steps);
}

void check_untouched(Switch pass, const weft::Shape& shape, const std::string& text) {
  CAPTURE(text);
  const Trial trial{text, shape};
  CHECK(trial.steps() == trial.steps(pass));
}

const std::string deviation = "m = ReduceMean x [-1]; d = Sub x m;";

/// As BERT's export has it, for x[batch, token, 24].
const std::string split_heads = R"(
  s = Shape x end=2; n = Concat s [3,8] axis=0; flat = Concat s [24] axis=0
  a = MatMul x wq:24x24; a4 = Reshape a n; q = Transpose a4 perm=[0,2,1,3]
  b = MatMul x wk:24x24; b4 = Reshape b n; k = Transpose b4 perm=[0,2,3,1]
  c = MatMul x wv:24x24; c4 = Reshape c n; v = Transpose c4 perm=[0,2,1,3]
)";
const std::string joined = R"(
  o = MatMul p v; t = Transpose o perm=[0,2,1,3]; r = Reshape t flat; y = MatMul r wo:24x24
)";

/// Each makes $r of $a and $b, all [batch, 8, 8, 8]. The other names after a $ are its own.
const char* const blocks[] = {
    "$r = Conv $a w:8x8x1x1",
    "$r = Conv $a w:8x1x3x3 b:8 group=8 pads=[1,1,1,1]",
    ("$c = Conv $a w:8x4x1x3 group=2 pads=[0,1,0,1];"
     "$r = BatchNormalization $c s:8 t:8 m:8 v:8:f32:2"),
    "$c = ConvTranspose $a w:8x8x1x1; $d = Add $c $b; $r = Clip $d -1 2",
    "$r = MaxPool $a kernel_shape=[2,2] pads=[0,0,1,1]",
    "$r = MatMul $a w:8x8",
    "$c = MatMul $a $b; $r = Div $c 8",
    "$c = MatMul $a w:8x8; $d = Add $c b:8; $r = Gelu $d",
    "$w = DequantizeLinear q:8x8:i8:3,-7,0,5,-2 s:8:f32:0.1,0.05 axis=1; $r = MatMul $a $w",
    "$t = Transpose w:8x8; $w = Tanh $t; $r = MatMul $a $w",
    "$r = Add $a $b",
    "$r = Mul $a w:8x1x1",
    "$c = Mul $a w:8; $d = Sub $c $b; $e = Abs $d; $r = Max $e 0.01",
    "$r = Tanh $a",
    "$r = Relu $a",
    "$r = Softmax $a",
    "$r = Transpose $a perm=[0,1,3,2]",
    "$r = Transpose $a perm=[0,2,3,1]",
    "$r = Reshape $a [0,8,8,8]",
    "$c = Concat $a $b axis=1; $r = Slice $c [3] [11] [1]",
    "$c = Concat $a $b axis=3; $d $e = Split $c axis=3; $h = Mul $d 0.5; $r = Sub $e $h",
    "$c = MatMul $a w:8x16; $d = Reshape $c [0,8,8,2,8]; $r = Gather $d i::i64:1 axis=3",
    "$c = Reshape $a [-1,8]; $d = Gemm $c w:8x8 b:8; $e = Reshape $d [-1,8,8,8]; $r = Add $e $b",
    "$r = Transpose $a perm=[0,3,1,2]",
    "$r = LayerNormalization $a w:8 epsilon=0.1",
    "$r = Attention $a $b $b scale=0.1",
    "$s = Sigmoid $a; $r = Mul $a $s",
    "$u = Div $a 1.4142135; $e = Erf $u; $g = Add $e 1; $h = Mul $a $g; $r = Mul $h 0.5",
    "$m = ReduceMax $a [2]; $d = Sub $a $m; $e = Exp $d; $s = ReduceSum $e [2]; $r = Div $e $s",
    ("$m = ReduceMean $a [-1]; $d = Sub $a $m; $p = Pow $d 2; $v = ReduceMean $p [-1];"
     "$e = Add $v 0.1; $s = Sqrt $e; $n = Div $d $s; $r = Mul $n w:8"),
    ("$k = Transpose $b perm=[0,1,3,2]; $z = MatMul $a $k; $s = Mul $z 0.1; $m = Add $s m:8x8;"
     "$p = Softmax $m; $r = MatMul $p $b"),
};

/// Now and then a value inside a block is an output too, which must keep it from being fused away.
std::string random_graph(unsigned seed) {
  using weft::detail::join;
  Random random{seed};
  std::string text = "r0 = Identity x";
  for (int i = 1; i <= 10; ++i) {
    const auto pick = [&] { return random.one_in(3) ? random.between(0, i - 1) : i - 1; };
    const Index a = pick();
    const Index b = pick();
    std::string block = blocks[random.between(0, std::ssize(blocks) - 1)];
    if (random.one_in(8)) {
      block += join({"; y", i, " = Neg ", block.substr(0, 2)});
    }
    for (std::size_t at = 0; (at = block.find('$')) != std::string::npos;) {
      const std::string name = block.substr(at + 1, 1);
      block.replace(at, 2,
                    name == "a"   ? join({"r", a})
                    : name == "b" ? join({"r", b})
                                  : join({name, i}));
    }
    text += "; " + block;
  }
  return text + join({"; y = Identity r10; y0 = Neg r", random.between(0, 9)});
}

}  // namespace

TEST_CASE("Constants are folded, and a batch norm into its convolution", "[model]") {
  const Trial constants{"t = Transpose w:8x5; u = Exp t; r = Reshape u [8,5]; y = MatMul x r",
                        {3, 8}};
  CHECK(constants.steps() == "matmul");
  CHECK(constants.steps(nullptr, {.fold_constants = false}) == "permute exp matmul");

  const std::string conv = GENERATE("c = Conv x w:6x2x3x3 b:6 group=2", "c = Conv x w:6x4x1x1",
                                    "c = ConvTranspose x w:4x3x2x3 group=2 strides=[2,1]");
  const Trial norm{conv + "; n = BatchNormalization c s:6 t:6 m:6 positive:6; y = Relu n",
                   {2, 4, 7, 7}};
  CHECK(norm.steps(&weft::SessionOptions::fuse_epilogues).find("batch_norm") == std::string::npos);
  CHECK(norm.steps(&weft::SessionOptions::fuse_epilogues, unfolded).ends_with("batch_norm relu"));
}

TEST_CASE("Norms are recognised", "[model]") {
  const Switch pass = &weft::SessionOptions::recognise_norms;
  const std::string root = "v = ReduceMean p [-1]; e = Add v 0.01; r = Sqrt e;";
  const std::string affine = "s = Mul g:20 n; y = Add s b:20";
  check_pass(pass, {3, 5, 20}, deviation + "p = Pow d 2;" + root + "n = Div d r;" + affine,
             "layer_norm");
  check_pass(pass, {3, 20}, deviation + "p = Mul d d;" + root + "f = Sub x m; y = Div f r",
             "layer_norm");
  check_pass(pass, {3, 20}, "p = Pow x 2;" + root + "i = Div 1 r; n = Mul x i;" + affine,
             "rms_norm");
  check_pass(pass, {3, 20}, "p = Pow x 2;" + root + "i = Reciprocal r; y = Mul i x", "rms_norm");
  check_pass(pass, {3, 20}, deviation + "p = Pow d 2;" + root + "y = Div d r; y2 = Neg m",
             "reduce_mean layer_norm neg");
  check_untouched(pass, {3, 20}, deviation + "p = Pow x 2;" + root + "y = Div d r");
  check_untouched(pass, {3, 20},
                  "p = Pow x 2; v = ReduceMean p [0]; e = Add v 1; r = Sqrt e; y = Div x r");
}

TEST_CASE("GELU, swish and softmax are recognised", "[model]") {
  const Switch pass = &weft::SessionOptions::recognise_activations;
  const std::string gate = "e = Erf u; g = Add e 1;";
  check_pass(pass, {3, 9}, "u = Div x 1.4142135;" + gate + "h = Mul x g; y = Mul h 0.5", "gelu");
  check_pass(pass, {3, 9}, "u = Mul 0.70710678 x;" + gate + "h = Mul x 0.5; y = Mul g h", "gelu");
  check_pass(pass, {3, 9},
             "c = Pow x 3; d = Mul c 0.044715; s = Add x d; u = Mul s 0.79788456; t = Tanh u;"
             "g = Add t 1; h = Mul 0.5 x; y = Mul h g",
             "gelu_tanh");
  check_pass(pass, {3, 9}, "s = Sigmoid x; y = Mul x s", "swish");
  check_pass(pass, {3, 9}, "s = Softplus x; t = Tanh s; y = Mul x t", "mish");
  check_untouched(pass, {3, 9}, "n = Neg x; s = Softplus n; t = Tanh s; y = Mul x t");
  check_untouched(pass, {3, 9}, "u = Div x 1.41;" + gate + "h = Mul x g; y = Mul h 0.5");
  check_untouched(pass, {3, 9}, "u = Div x 1.4142135;" + gate + "y = Mul x g");

  const Switch softmax = &weft::SessionOptions::recognise_softmax;
  const std::string powers = "m = ReduceMax x [1]; d = Sub x m; e = Exp d;";
  check_pass(softmax, {3, 9, 4}, powers + "s = ReduceSum e [1]; y = Div e s", "softmax");
  check_pass(softmax, {3, 9, 4}, powers + "s = ReduceSum e [1]; l = Log s; y = Sub d l",
             "log_softmax");
  check_untouched(softmax, {3, 9, 4}, powers + "s = ReduceSum e [2]; y = Div e s");
}

TEST_CASE("Attention is recognised, and needs no copy", "[model]") {
  const Switch pass = &weft::SessionOptions::recognise_attention;
  const std::string direct = "matmul matmul matmul attention matmul";
  const std::string masked =
      "z = MatMul q k; d = Div z 28; e = Add m:1x1x1x19 d; p = Softmax e axis=3";
  check_pass(pass, {2, 19, 24}, split_heads + masked + joined, direct);
  check_pass(&weft::SessionOptions::drop_copies, {2, 19, 24}, split_heads + masked + joined,
             direct);
  check_pass(pass, {2, 19, 24},
             split_heads +
                 "qs = Mul q 0.2; ks = Mul k 0.2; z = MatMul qs ks; u = Softmax z;"
                 "nan = IsNaN u; p = Where nan 0 u" +
                 joined,
             direct);
  check_pass(pass, {2, 19, 24},
             split_heads +
                 "z = MatMul q k; d = Mul z 0.1; seen = Greater m:19x19 -0.5;"
                 "low = Log 0; e = Where seen d low; f = Add e m:19; p = Softmax f" +
                 joined,
             "matmul matmul matmul where add attention matmul");
  check_pass(pass, {2, 19, 8},
             "k = Transpose x perm=[0,2,1]; z = MatMul x k; p = Softmax z; y = MatMul p x",
             "attention");
  check_untouched(pass, {2, 19, 24}, split_heads + "z = MatMul q k; p = Softmax z axis=2" + joined);
  check_untouched(pass, {2, 19, 24},
                  split_heads + "z = MatMul q k; p = Softmax z; y2 = Neg p" + joined);
}

TEST_CASE("Attention is left alone where a number replaces a score, which may be NaN", "[model]") {
  check_untouched(&weft::SessionOptions::recognise_attention, {2, 19, 24},
                  split_heads +
                      "z = MatMul q k; seen = Greater m:19 0; e = Where seen z -3e38;"
                      "p = Softmax e" +
                      joined);
}

TEST_CASE("Biases, residuals, activations and norms become epilogues", "[model]") {
  const Switch pass = &weft::SessionOptions::fuse_epilogues;
  using weft::detail::join;
  for (const char* last : {"Gelu s", "Clip s -1 0.5", "Elu s alpha=2", "Tanh s", "HardSwish s"}) {
    check_pass(pass, {5, 8}, join({"a = MatMul x w:8x8; b = Add a b:8; s = Add x b; y = ", last}),
               "matmul");
    check_pass(pass, {2, 4, 6, 6},
               join({"a = Conv x w:4x4x3x3 pads=[1,1,1,1]; b = Add a b:4x1x1; s = Add b x; r = ",
                     last, "; y = BatchNormalization r s:4 t:4 m:4 positive:4"}),
               "conv");
  }
  check_pass(pass, {5, 8}, "a = MatMul x w:8x8; late = Exp x; y = Add a late", "exp matmul");
  check_pass(pass, {5, 8}, "a = Exp x; s = Add a x; y = LayerNormalization s g:8",
             "exp layer_norm");
  check_untouched(pass, {2, 4, 6, 6}, "a = Conv x w:4x4x1x1; y = Add a b:6");
  check_untouched(pass, {5, 8}, "a = MatMul x w:8x8; y = Clip a 1 -1");
}

TEST_CASE("An epilogue crosses a reshape that only regroups the rows", "[model]") {
  const Switch pass = &weft::SessionOptions::fuse_epilogues;
  const std::string product =
      "s = Shape x; f = Reshape x [-1,16]; g = Gemm f w:16x16 b:16; r = Reshape g s;";
  check_pass(pass, {3, 5, 16}, product + "y = Gelu r", "matmul");
  check_pass(pass, {3, 5, 16}, product + "a = Add x r; y = Relu a", "matmul");
  check_pass(pass, {3, 16}, "g = MatMul x w:16x16; c = Cast g to=1; y = BiasGelu c b:16", "matmul");
  check_untouched(pass, {3, 16}, "g = MatMul x w:16x16; r = Reshape g [-1,2,8]; y = Add r b:8");
}

TEST_CASE("Parts of a tensor are read where they lie", "[model]") {
  const Switch pass = &weft::SessionOptions::drop_copies;
  const std::string wide = "m = MatMul x w:16x32;";
  check_pass(pass, {3, 16}, wide + "a b = Split m axis=1; y = Mul a b", "matmul mul");
  check_pass(pass, {3, 16}, wide + "a = Slice m [7] [23] [1]; y = Neg a", "matmul neg");
  check_pass(pass, {3, 5, 16}, "a = Gather x i::i64:-2 axis=1; y = MatMul a w:16x4", "matmul");
  check_pass(pass, {3, 5, 16}, R"(
    m = MatMul x w:16x48; r = Reshape m [0,0,3,2,8]; t = Transpose r perm=[2,0,3,1,4]
    q = Gather t i::i64:0; k = Gather t j::i64:1; v = Gather t l::i64:2; y = Attention q k v
  )",
             "matmul attention");
  // The result of Neg may not take the place of all of m, which begins before its input does.
  const Trial later_rows{wide + "a = Slice m [-1] [99] [0]; n = Neg a; y = MatMul n v:32x2",
                         {3, 16}};
  CHECK(later_rows.steps() == "matmul neg matmul");
  check_untouched(pass, {3, 16}, wide + "a = Slice m [0] [32] [1] [2]; y = Neg a");
}

TEST_CASE("Cached keys are not copied on their way to attention, whatever their strides",
          "[model]") {
  const Trial trial{R"(
    q = Slice x [0] [1] [2]; f = Reshape x [-1,6,8]; t = Transpose f perm=[0,2,1]
    k = Reshape t [-1,2,8,6]; s = MatMul q k; p = Softmax s; y = MatMul p x
  )",
                    {3, 2, 6, 8}};
  CHECK(trial.steps() == "attention");
  auto session = trial.model().prepare(trial.context, {{"batch", 3}});
  const Floats wider = Random{3}.tensor({3, 3, 6, 8});
  const auto with_gaps = wider.view().slice(1, 0, 2);
  check_outputs(session.run({with_gaps}), trial.reference(Floats{with_gaps}));
  trial.check(session, 3);
}

TEST_CASE("A causal mask that follows from shapes takes linear memory", "[model][long]") {
  const std::string scores = R"(
    h = Shape x; n = Gather h i::i64:0; square = Shape x end=1; size = Concat square square axis=0
    q = Unsqueeze x [0]; k = Transpose q perm=[0,2,1]; s = MatMul q k
    at = Range a::i64:0 n b::i64:1; column = Unsqueeze at [1]
  )";
  const std::string mask =
      GENERATE(as<std::string>{}, "e = Expand -inf size; m = Trilu e c::i64:1; z = Add s m",
               "e = Expand t::bool:1 size; m = Trilu e upper=0; z = Where m s -inf",
               "d = Sub column at; near = Less d c::i64:3; seen = LessOrEqual at column; both = "
               "And near seen;"
               "m = Where both 0 -1e30; u = Unsqueeze m [0]; z = Add s u");
  const Trial trial{scores + mask + "; p = Softmax z; y = MatMul p q", {9, 4}};
  CHECK(trial.steps() == "attention");

  constexpr Index tokens = 1024;
  const weft::Model model = trial.model({.limits = {.planned_bytes = tokens * tokens / 2}});
  const Floats x = trial.input(tokens);
  const weft::Context context;
  check_outputs(model.prepare(context, {{"batch", 1}}).run({x}), trial.reference(x));
  CHECK_THROWS(model.prepare(context, {{"batch", tokens}}, {.compress_diagonals = false}).run({x}));
}

TEST_CASE("A causal mask and a padding mask reach attention apart", "[model]") {
  const std::string hidden = GENERATE("-inf", "-3");
  const Trial trial{R"(
    h = Shape x; n = Gather h i::i64:0; at = Range a::i64:0 n b::i64:1; column = Unsqueeze at [1]
    first = Gather x j::i64:0 axis=1; least = ReduceMin first; real = Greater first least
    is_first = Equal at z0::i64:0; unpadded = Or real is_first; seen = LessOrEqual at column
    both = And seen unpadded; q = Unsqueeze x [0]; k = Transpose q perm=[0,2,1]; s = MatMul q k
    m = Where both 0 )" +
                        hidden + "; z = Add s m; p = Softmax z; y = MatMul p q",
                    {150, 4}};
  CHECK(trial.steps() == "gather reduce_min greater logical_or attention");
}

TEST_CASE("Heads that an exporter repeats are shared instead", "[model]") {
  const std::string repeated = R"(
    u = Unsqueeze x [2]; e = Expand u [1,1,3,1,1]; r = Reshape e [0,6,5,8]; q = MatMul r w:8x8
    ku = Unsqueeze x [2]; ke = Expand ku [1,1,3,1,1]; kr = Reshape ke [0,6,5,8]
    n = Neg x; vu = Unsqueeze n [2]; ve = Expand vu [1,1,3,1,1]; v = Reshape ve [0,6,5,8]
    k = Transpose kr perm=[0,1,3,2]; s = MatMul q k; p = Softmax s; y = MatMul p v
  )";
  CHECK(Trial{repeated, {3, 2, 5, 8}}.steps() == "copy matmul neg attention");
  CHECK(Trial{repeated + "y2 = Abs v", {3, 2, 5, 8}}.steps() ==
        "copy matmul copy neg copy attention abs");
}

TEST_CASE("Neither a reader of a shape nor an idle reshape stops a fusion", "[model]") {
  const Switch pass = &weft::SessionOptions::drop_copies;
  CHECK(Trial{"m = MatMul x w:8x8; s = Shape m; r = Relu m; y = Reshape r s", {3, 8}}.steps() ==
        "matmul copy");
  const std::string scores = "k = Transpose x perm=[0,2,1]; s = MatMul x k; p = Softmax s;";
  check_pass(pass, {3, 4, 8},
             scores + "n = Shape p; a = Reshape p [0,2,2,4]; b = Reshape a n; y = MatMul b x",
             "attention");

  // This one is idle only for a batch of 4.
  const Trial square{"m = MatMul x w:8x4; r = Reshape m [4,-1]; y = Relu r", {4, 8}};
  CHECK(square.steps() == "matmul");
}

TEST_CASE("A frozen batch norm is folded, and a square is a product", "[model]") {
  const std::string frozen = "m = Mul s:1x8x1x1 c; a = Add m t:8x1x1; y = Relu a";
  CHECK(Trial{"c = Conv x w:8x4x1x1;" + frozen, {2, 4, 8, 8}}.steps() == "conv");
  CHECK(Trial{"c = Conv x w:8x4x1x1 b:8; y = Mul c s:8x1x1", {2, 4, 8, 8}}.steps() == "conv");
  CHECK(Trial{"c = Conv x w:8x4x1x1; y = Mul c s:8", {2, 4, 8, 8}}.steps() == "conv mul");
  CHECK(Trial{"s = Sin x; y = Pow s 2", {2, 40}}.steps() == "evaluate");
}

TEST_CASE("A fusion that later shapes do not suit is undone for those alone", "[model]") {
  const Trial trial{"m = ReduceMean x [0]; a = Conv x w:4x4x1x1; y = Add a m", {1, 4, 3, 3}};
  auto session = trial.model().prepare(trial.context);
  CHECK(steps_of(session) == "reduce_mean conv");
  for (const Index batch : {3, 1, 2, 1}) {
    trial.check(session, batch);
    CHECK(steps_of(session) == (batch == 1 ? "reduce_mean conv" : "reduce_mean conv add"));
  }

  const Trial ranks{
      "s = Squeeze x; m = ReduceMean s [1]; d = Sub s m; p = Pow d 2; v = ReduceMean p [1];"
      "e = Add v 1; r = Sqrt e; y = Div d r",
      {1, 4, 5}};
  auto other = ranks.model().prepare(ranks.context);
  CHECK(steps_of(other) == "layer_norm");
  ranks.check(other, 3);
}

TEST_CASE("Element-wise chains become one step", "[model]") {
  const Switch pass = &weft::SessionOptions::fuse_chains;
  check_pass(pass, {3, 9}, "a = Mul x w:9; b = Exp x; c = Sub a b; d = LeakyRelu c; y = Div d 3",
             "evaluate");
  check_pass(pass, {3, 9}, "a = Neg x; b = Abs a; c = Sqrt b; y = Add c a", "neg evaluate");
  check_untouched(pass, {3, 9}, "m = ReduceMax x [1]; e = Exp m; y = Mul x e");

  std::string text = "v0 = Neg x";
  for (int i = 0; i < 40; ++i) {
    text += weft::detail::join({";v", i + 1, " = Add v", i, " w", i, ":9"});
  }
  const Trial limited{text + "; y = Abs v40", {3, 9}};
  CHECK(limited.steps() == "evaluate evaluate evaluate evaluate evaluate evaluate");
}

TEST_CASE("A convolutional network keeps its channels last, and runs in place", "[model]") {
  const Trial trial{R"(
    a = Conv x w:24x3x3x3 pads=[1,1,1,1]; p = MaxPool a kernel_shape=[2,2]
    b = Conv p w:24x1x3x3 group=24 pads=[1,1,1,1]; g = GlobalAveragePool b; s = Sigmoid g; c = Mul b s
    d = Concat c p axis=1; e = Conv d w:24x48x1x1; f = Add e p; h = Conv f w:16x24x1x1
    i = Flatten h; y = MatMul i w:1024x5)",
                    {3, 3, 9, 9}};
  const auto prepared = [&](const weft::SessionOptions& options) {
    auto session = trial.model().prepare(trial.context, {{"batch", 3}}, options);
    trial.check(session, 1);
    trial.check(session, 3);
    return session;
  };
  const auto session = prepared({});
  CHECK(steps_of(session) == "conv max_pool conv average_pool sigmoid mul concat conv conv matmul");
  check_contains(session.explain(), "-> f32[3, 48, 8, 8] strides [3072, 1, 384, 48]");
  CHECK(prepared({.keep_channels_last = false}).explain().find("strides") == std::string::npos);

  const weft::Model chain =
      text_model("a = Exp x; b = Softmax a; c = Neg b; y = Softmax c", {4, 16});
  CHECK(chain.prepare(trial.context).arena_bytes() == 256);
  CHECK(chain.prepare(trial.context, {}, {.run_in_place = false}).arena_bytes() == 512);
}

TEST_CASE("Random graphs give the reference's results fused and unfused, and use every pass",
          "[model]") {
  using weft::LoadOptions;
  using weft::SessionOptions;
  const Switch passes[] = {
      &SessionOptions::recognise_norms,    &SessionOptions::recognise_activations,
      &SessionOptions::recognise_softmax,  &SessionOptions::recognise_attention,
      &SessionOptions::fuse_epilogues,     &SessionOptions::fuse_chains,
      &SessionOptions::keep_channels_last, &SessionOptions::drop_copies,
      &SessionOptions::run_in_place};
  bool LoadOptions::*const folds[] = {&LoadOptions::keep_weights_quantized,
                                      &LoadOptions::fold_constants, &LoadOptions::fold_batch_norms};
  constexpr int enough = 10;  // Graphs that each pass must change.
  std::vector<int> changed(std::size(passes) + std::size(folds));
  int shorter = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Trial trial{random_graph(seed), {2, 8, 8, 8}};
    const weft::Model model = trial.model();
    auto fused = model.prepare(trial.context, {{"batch", 2}});
    auto unfused = trial.model(unfolded).prepare(trial.context, {{"batch", 2}}, {.fuse = false});
    shorter += fused.kernels().size() < unfused.kernels().size() ? 1 : 0;

    const Floats x = trial.input(1 + seed % 2);
    const Outputs want = trial.reference(x);
    const Outputs plain = unfused.run({x});
    const Outputs got = fused.run({x});
    CAPTURE(seed, trial.text);
    check_outputs(plain, want);
    check_outputs(got, want);
    check_outputs(got, plain);

    const auto plan_of = [&](const weft::Model& loaded, const SessionOptions& options) {
      const weft::Session session = loaded.prepare(trial.context, {}, options);
      return session.explain() + std::to_string(session.arena_bytes());
    };
    const std::string plan = std::ranges::min(changed) < enough ? plan_of(model, {}) : "";
    for (std::size_t i = 0; i < changed.size(); ++i) {
      SessionOptions options;
      LoadOptions load;
      (i < std::size(passes) ? options.*passes[i] : load.*folds[i - std::size(passes)]) = false;
      if (changed[i] < enough &&
          plan_of(i < std::size(passes) ? model : trial.model(load), options) != plan) {
        ++changed[i];
      }
    }
  }
  CHECK(shorter > 90);
  CHECK(changed == std::vector(changed.size(), enough));
}

TEST_CASE("In reproducible, a row of a random graph is the same however it is prepared and batched",
          "[model]") {
  const weft::Context context{{.threads = 2, .precision = weft::Precision::reproducible}};
  Hash hash;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Trial trial{random_graph(seed), {3, 8, 8, 8}};
    CAPTURE(seed, trial.text);
    const weft::Model model = trial.model();
    const Floats x = trial.input(3);
    const weft::InputView row = x.view().slice(0, 2, 3);
    auto for_one = model.prepare(context, {{"batch", 1}});
    auto for_three = model.prepare(context, {{"batch", 3}});
    auto in_steps = model.prepare(context, {},
                                  {.fuse_epilogues = false,
                                   .fuse_chains = false,
                                   .keep_channels_last = false,
                                   .drop_copies = false});
    const Outputs alone = for_one.run({row});
    for (weft::Session* session : {&for_one, &for_three, &in_steps}) {
      const Outputs together = session->run({x});
      for (std::size_t i = 0; i < alone.size(); ++i) {
        const Index rows = alone[i].desc().size(0);
        if (together[i].desc().size(0) == 3 * rows) {  // Some outputs are constants.
          CHECK(same_bits(together[i].view().slice(0, 2 * rows, 3 * rows), alone[i]));
        }
      }
    }
    hash.add(alone.back());
    hash.add(alone[alone.size() - 2]);
  }
  check_hash("model/random_graphs", hash.value);
}

TEST_CASE("Attention that broadcasts along the batch is fused for every batch", "[model]") {
  const std::string weigh = "p = Softmax m; y = MatMul p x";
  const std::string keys = "k = Transpose x perm=[0,2,1];";
  for (const std::string& scores :
       {keys + "m = MatMul learned:1x2x6 k;",
        keys + "s = MatMul x k; padding = ReduceSum k [1]; m = Add s padding;"}) {
    for (const Index batch : {1, 3}) {
      CAPTURE(scores, batch);
      check_contains(Trial{scores + weigh, {batch, 5, 6}}.steps(), "attention");
    }
  }
}

TEST_CASE("A load refusal names the node at fault, not one that needs another batch", "[model]") {
  CHECK_REFUSED("with batch = 4: node 2 (MatMul)",
                text_model("a = MatMul w:4x4 x; b = Identity a; y = MatMul b w:5x2", {"batch", 8}));
}

TEST_CASE("Shapes may change, and one that has been met allocates nothing", "[model]") {
  const std::string causal = R"(
    len = Gather s [1]; size = Concat len len axis=0; zeros = ConstantOfShape size
    low = Sub zeros 1e9; mask = Trilu low [1]; z = MatMul q k; e = Add z mask; p = Softmax e)";
  const weft::Model model = text_model(split_heads + causal + joined, {"batch", "tokens", 24});
  const weft::Context context{{.threads = 2}};
  auto session = model.prepare(context, {{"batch", 9}, {"tokens", 20}});
  CHECK(steps_of(session) == "matmul matmul matmul attention matmul");
  const auto allocations = [&](Index batch, Index tokens) {
    const Floats x = Random{1}.tensor({batch, tokens, 24});
    Floats y{x.shape()};
    const long count = count_allocations([&] { session.run({x}, {y}); });
    check_close(y, model.prepare(context, {}, {.fuse = false}).run({x})[0], {.atol = 1e-3});
    return count;
  };
  for (Index batch = 9; batch > 0; --batch) {
    CHECK(allocations(batch, 20) == 0);
  }
  CHECK(allocations(4, 70) > 0);
  allocations(2, 3);
  CHECK(allocations(4, 70) + allocations(2, 3) + allocations(9, 20) == 0);
}

TEST_CASE("Weights that only a packed form holds come back for other kernels", "[model]") {
  const std::string text =
      GENERATE("y = Conv x w:21x20x1x1", "y = Conv x w:20x1x3x3 group=20",
               "y = Conv x w:10x2x3x2 group=10", "y = Conv x w:70x20x2x3",
               "y = ConvTranspose x w:20x7x3x3 strides=[2,2]", "y = MatMul x w:9x33");
  const Trial trial{text, {2, 20, 9, 9}};
  const weft::Model model = trial.model();
  auto first = model.prepare(trial.context);
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  auto second = model.prepare(reference);
  trial.check(second, 2);
  trial.check(first, 2);
}

TEST_CASE("A constant lets go of its elements once they are packed", "[model]") {
  const weft::Context context;
  const bool convolves = GENERATE(true, false);
  auto owner =
      std::make_shared<Floats>(convolves ? weft::Shape{40, 30, 1, 1} : weft::Shape{20, 40});
  weft::detail::PlannedCall step{
      context, convolves ? weft::conv_operator() : weft::matmul_operator(), {}};
  step.set_constant(1, std::make_shared<weft::detail::Constant>(*owner, owner));
  step.call().inputs[0] = weft::TensorDesc{weft::DType::f32, {1, 30, 20, 20}};
  step.call().outputs[0] = step.contract().infer(step.call(), 0);
  step.plan();
  CHECK(owner.use_count() == (step.call().packed != nullptr ? 1 : 2));
  CHECK((step.call().packed != nullptr || weft::processor_isa() == weft::Isa::portable));
}

TEST_CASE("A result has the same bits whichever kernel packed the weights first", "[model]") {
  const Trial trial{"c = Conv x w:40x32x3x3; y = BatchNormalization c s:40 t:40 m:40 positive:40",
                    {1, 32, 18, 18}};
  const weft::Context strict{{.precision = weft::Precision::strict}};
  const Floats x = trial.input(1);
  const weft::Model model = trial.model();
  const weft::Session first = model.prepare(trial.context);
  if (weft::processor_isa() != weft::Isa::portable) {
    check_contains(std::string{first.kernels()[0]}, "winograd_4x4");
  }
  CHECK(same_bits(model.prepare(strict).run({x})[0], trial.model().prepare(strict).run({x})[0]));
}

TEST_CASE("A weight that several nodes use alike is packed once", "[model]") {
  static int packings = 0;
  static constexpr weft::Packing counted{
      .input = 1,
      .bytes = [](const weft::Problem& /*problem*/) { return weft::ByteCount{1}; },
      .pack = [](const weft::Problem& /*problem*/, void* /*to*/) { ++packings; }};
  weft::Kernel kernel = weft::matmul_operator().kernels.back();
  kernel.name = "counted";
  kernel.packing = &counted;
  weft::Context context;
  context.registry().add(weft::matmul_operator(), kernel);
  const Trial trial{
      "a = MatMul x w:8x8; b = Relu a; c = MatMul b w:8x8; d = Gemm c w:8x8 transB=1;"
      "e = Gemm d w:8x8 transB=1; f = MatMul e other:8x8; y = MatMul f w:8x8",
      {3, 8}};
  packings = 0;
  static_cast<void>(trial.model().prepare(context));
  CHECK(packings == 3);
  CHECK(trial.steps() == "matmul matmul matmul matmul matmul matmul");
}

TEST_CASE("A product that depends on shapes alone keeps the weight that a step packs", "[model]") {
  const Trial trial{R"(
    tied = Identity w:40x48; s = Shape x; ones = Expand 1 s; start = MatMul ones tied
    m = MatMul x tied; y = Add m start
  )",
                    {20, 40}};
  CHECK(trial.steps() == "matmul");
}

TEST_CASE("Wrong shapes and settings are refused by node, and constants have a limit", "[model]") {
  CHECK_REFUSED("node 0 (Reshape): reshape: [5, -1] does not hold the 12 elements",
                text_model("y = Reshape x [5,-1]", {3, 4}));
  CHECK_REFUSED("(Squeeze): squeeze: axis 1 of f32[3, 4]", text_model("y = Squeeze x [1]", {3, 4}));
  CHECK_REFUSED("twice", text_model("y = Unsqueeze x [0,0]", {3, 4}));
  CHECK_REFUSED("do not broadcast", text_model("y = Expand x [2,4]", {3, 4}));
  CHECK_REFUSED("the step is 0", text_model("r = Range 0 5 0; y = Add x r", {5}));
  CHECK_REFUSED("input shape is missing", text_model("y = Reshape x", {5}));
  const weft::Context context;
  CHECK_REFUSED(
      "Limits::planned_bytes",
      text_model("c = ConstantOfShape [1000000,1000000]; y = Add x c", {1}).prepare(context));
  CHECK_REFUSED(
      "Limits::planned_bytes",
      text_model("s = Shape x; n = Mul s [1000000000000]; c = ConstantOfShape n; y = Add x c", {1})
          .prepare(context));
}

TEST_CASE("What is past the budget for constants is left to the run", "[model]") {
  const weft::LoadOptions frugal{.limits = {.constant_work = 0}};
  const Trial range{"r = Range 0 100 1; e = Sqrt r; y = MatMul x e", {3, 100}};
  CHECK(range.steps() == "matmul");
  CHECK(range.steps(nullptr, frugal) == "range sqrt matmul");

  std::string text;
  for (int i = 0; i < 6; ++i) {
    text += weft::detail::join({"c", i, " = Conv x w:2x50x1x1; y", i, " = BatchNormalization c", i,
                                " s:2 s:2 s:2 positive:2;"});
  }
  const Trial norms{text, {1, 50, 2, 2}};
  const Switch off = &weft::SessionOptions::fuse_epilogues;
  CHECK(norms.steps(off) == "conv conv conv conv conv conv");
  CHECK(norms.steps(off, frugal) == "conv conv conv conv conv batch_norm conv batch_norm");
}

TEST_CASE("A profile has each step's nodes, bytes and time", "[model]") {
  const weft::Context context;
  auto session =
      text_model("a = MatMul x w:16x64; b = Relu a; y = Transpose b", {4, 16}).prepare(context);
  const weft::Profile profile = weft::profile(session, {Floats({4, 16})}, 0);
  CHECK(profile.nodes == 3);
  REQUIRE(profile.steps.size() == 2);
  CHECK(profile.steps[0].nodes.at(1).op == "Relu");
  CHECK(profile.steps[0].bytes_read == (4 * 16 + 16 * 64) * 4);
  CHECK(profile.steps[1].kernel == session.kernels()[1]);
  CHECK(profile.steps[1].bytes_written == 4 * 64 * 4);
  CHECK(std::min(profile.nanoseconds, profile.steps[1].nanoseconds) > 0);

  auto shaped = text_model("i = ArgMax x; y = Slice x [0] i", {4}).prepare(context);
  const auto steps = weft::profile(shaped, {Floats({4}, {1, 2, 3, 0})}, 0).steps;
  REQUIRE(steps.size() == 2);
  CHECK(steps[0].nodes.at(0).op == "ArgMax");
  CHECK(steps[1].bytes_read == 2 * 4);
}
