// Every GPU kernel against its reference, on the samples that the CPU's get.
#include <set>

#include <weft/gpu.hpp>

#include "../differential.hpp"
#include "device.hpp"

using namespace weft::detail::gpu;

namespace {

/// mma.sync by its description in the PTX manual, for devices that lack it. The lanes of a warp
/// meet in local memory. It adds by truncation, as the hardware does.
constexpr std::string_view matrix_unit_model = R"(
#undef UNROLL
#define UNROLL _Pragma("nounroll")
#define MMA_MEMORY __local uint lanes[8][32][6];
#define MMA(c, a, b) model_mma(lanes[ITEM_IN_GROUP / 32], c, a, b, IS_TF32, IS_F16)

INLINE float element(__local const uint* word, int which, bool is_tf32, bool is_f16) {
  return is_tf32  ? as_float(*word & 0xFFFFE000)
         : is_f16 ? vload_half(which, (__local const half*)word)
                  : as_float(*word >> 16 * which << 16);
}

INLINE void model_mma(__local uint (*warp)[6], float* c, const uint* a, const uint* b, bool is_tf32, bool is_f16) {
  const int lane = ITEM_IN_GROUP % 32, each = is_tf32 ? 1 : 2;
  for (int i = 0; i < 6; ++i) {
    warp[lane][i] = i < 4 ? a[i] : b[i - 4];
  }
  BARRIER;
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 8 * each; ++k) {
      const int t = k / each % 4, later = k / each / 4;
      const float product = element(&warp[row % 8 * 4 + t][row / 8 + 2 * later], k % each, is_tf32, is_f16) *
                            element(&warp[column * 4 + t][4 + later], k % each, is_tf32, is_f16);
      const float sum = c[i] + product, lost = product - (sum - c[i]);
      c[i] = isfinite(sum) && lost * sign(sum) < 0 ? as_float(as_uint(sum) - 1) : sum;
    }
  }
  BARRIER;
}
)";

Recipes tensor_cores_or_model() {
  return test_device()->profile().has_tensor_cores ? tensor_core_recipes()
                                                   : tensor_core_recipes<&matrix_unit_model>();
}

/// Runs a kernel on copies of the operands, gaps and all, that lie between NaNs on the device. So a
/// stray read spoils the result, and a stray write is found here or among the host's canaries.
weft::RunStatus run_between_margins(const weft::Call& call, const weft::Kernel& kernel,
                                    const std::shared_ptr<weft::gpu::Device>& device) {
  weft::Call moved = call;
  std::vector<weft::detail::Operand> operands{call.inputs.begin(), call.inputs.end()};
  operands.insert(operands.end(), call.outputs.begin(), call.outputs.end());
  moved.inputs = std::span{operands}.first(call.inputs.size());
  moved.outputs = std::span{operands}.last(call.outputs.size());

  struct Copy {
    std::span<std::uint8_t> original;
    Index margin;
    weft::Tensor<std::uint8_t> before;
    weft::gpu::Tensor<std::uint8_t> there;
  };
  std::vector<Copy> copies;
  for (weft::detail::Operand& operand : operands) {
    const weft::TensorDesc& desc = operand.desc;
    const std::span original{static_cast<std::uint8_t*>(operand.data) + desc.first_byte(),
                             static_cast<std::size_t>(desc.span_bytes())};
    const auto margin =
        static_cast<Index>(1024 + reinterpret_cast<std::uintptr_t>(original.data()) % 64);
    weft::Tensor<std::uint8_t> before({std::ssize(original) + 2 * margin});
    std::ranges::fill(before, 0xFF);
    std::ranges::copy(original, before.begin() + margin);
    copies.push_back({original, margin, before, {device, before}});
    operand.data = copies.back().there.data() + margin - desc.first_byte();
  }
  const weft::RunStatus status = kernel.run(moved);
  for (std::size_t i = 0; i < copies.size(); ++i) {
    auto& [original, margin, before, there] = copies[i];
    const weft::Tensor<std::uint8_t> after = there.download();
    if (i >= call.inputs.size()) {
      std::copy_n(after.begin() + margin, original.size(), original.begin());
      std::ranges::copy(original, before.begin() + margin);
    }
    if (!std::ranges::equal(before, after)) {
      return {"it wrote outside its outputs"};
    }
  }
  return status;
}

/// Lets a recipe have only so many programs, because a CPU's driver takes up to a few seconds to
/// build one. It then declines the samples that need another.
class Rationed {
 public:
  Rationed(Recipe recipe, DeviceMode mode, std::size_t programs)
      : recipe_{std::move(recipe)},
        mode_{mode},
        programs_{programs},
        kernel_{test_device(mode)->kernel_for({recipe_.name, recipe_.describe, declines})} {
    current = this;
  }

  [[nodiscard]] weft::Kernel kernel() const {
    weft::Kernel guarded = kernel_;
    guarded.run = [](const weft::Call& call) noexcept {
      return run_between_margins(call, current->kernel_, test_device(current->mode_));
    };
    return guarded;
  }
  [[nodiscard]] bool has_run() const { return !texts_.empty(); }
  [[nodiscard]] bool is_spent() const { return texts_.size() == programs_; }

 private:
  static const char* declines(const weft::Problem& problem, const DeviceProfile& device) {
    Rationed& self = *current;
    if (self.recipe_.declines != nullptr && self.recipe_.declines(problem, device) != nullptr) {
      return "the recipe declines";
    }
    if (problem.output(0).count() == 0) {
      return nullptr;
    }
    using Fixes = ProgramBuilder::Fixes;
    ProgramBuilder builder{problem, device,
                           is_general(self.mode_) ? Fixes::nothing : Fixes::shapes};
    self.recipe_.describe(problem, builder);
    const std::string text = builder.text();
    if (!self.is_spent() && (self.has_run() || self.deserves_first_program(problem))) {
      self.texts_.insert(text);
    }
    return self.texts_.contains(text) ? nullptr : "it has had its programs";
  }

  /// The first program is for more than a few elements. A general one serves every later sample of
  /// its type, so it waits a little for f32, which most samples have.
  bool deserves_first_program(const weft::Problem& problem) {
    if (problem.output(0).count() <= 20) {
      return false;
    }
    const bool takes_any_type = recipe_.name.find(".any.") != std::string::npos;
    const bool would_wait =
        is_general(mode_) && takes_any_type && problem.input(0).dtype() != weft::DType::f32;
    return !would_wait || passed_over_++ > 3;
  }

  static inline Rationed* current = nullptr;
  Recipe recipe_;
  DeviceMode mode_;
  std::size_t programs_;
  weft::Kernel kernel_;
  int passed_over_ = 0;
  std::set<std::string> texts_;
};

/// One recipe on one device, beside its operator's reference kernel.
class RecipeCheck {
 public:
  RecipeCheck(const weft::Contract* contract, const Recipe& recipe, DeviceMode mode)
      : contract_{contract},
        name_{recipe.name},
        rationed_{recipe, mode, 1 + extra_programs()},
        kernels_{rationed_.kernel(), weft::find_operator({}, contract->name).kernels.back()},
        maker_{sample_maker({contract})} {}

  /// A general program is run on every sample that it serves.
  void run_general() {
    const bool is_long = extra_programs() > 0;
    for (unsigned seed = 0; seed < (is_long ? maker_.small : 60); ++seed) {
      check_seed({contract_, kernels_}, maker_, seed, false, tallies_);
    }
    for (unsigned i = 0; i < std::min(maker_.large, is_long ? 8U : 1U); ++i) {
      check_seed({contract_, kernels_}, maker_, maker_.small + i, true, tallies_);
    }
    report("general");
  }

  /// A specialised program serves one sample. Each kernel starts from a seed of its own, so that
  /// kernels which share their code try it on different shapes and types.
  void run_specialised(bool is_large = false) {
    unsigned first_seed = 0;
    for (const char letter : name_) {
      first_seed = (first_seed * 31 + static_cast<unsigned>(letter)) % 1'000'003;
    }
    for (unsigned i = 0; i < maker_.small && !rationed_.is_spent(); ++i) {
      check_seed({contract_, kernels_}, maker_, first_seed + i, is_large, tallies_);
    }
    report("specialised");
  }

 private:
  void report(const char* mode) {
    CAPTURE(mode);
    CHECK(rationed_.has_run());
    const Tally& tally = tallies_[name_];
    CHECK(tally.accepted > 0);
    std::cout << name_ << ", " << mode << ": " << tally.accepted << " samples, max abs error "
              << tally.max_absolute_error << '\n';
  }

  const weft::Contract* contract_;
  std::string name_;
  Rationed rationed_;
  weft::Kernel kernels_[2];
  SampleMaker maker_;
  std::map<std::string, Tally> tallies_;
};

/// Calls `check(contract, recipe)` for each of a family's kernels, in a section of its own.
template <class Check>
void for_each_recipe(const std::vector<Recipes>& family, const Check& check) {
  for (const Recipes& recipes : family) {
    for (const Recipe& recipe : recipes.list) {
      DYNAMIC_SECTION(recipe.name) {
        check(recipes.contract, recipe);
      }
    }
  }
}

/// Every kernel is checked both with its sizes read at run time and with them compiled in.
void check_recipes(const std::vector<Recipes>& family) {
  for_each_recipe(family, [](const weft::Contract* contract, const Recipe& recipe) {
    RecipeCheck{contract, recipe, DeviceMode::general}.run_general();
    RecipeCheck{contract, recipe, DeviceMode::specialised}.run_specialised();
  });
}

}  // namespace

TEST_CASE("GPU matmul agrees with its reference", "[gpu-products][matmul]") {
  check_recipes(matmul_recipes());
}

TEST_CASE("Specialised matmul is right where the tiles divide the sizes, or the depth is 0",
          "[gpu-products][matmul]") {
  // With these sizes compiled in, the driver removes the checks on edges, or the whole loop.
  const Index depth = GENERATE(48, 0);
  const Floats a = Random{1}.tensor({384, depth});
  const Floats b = Random{2}.tensor({depth, 128});
  const Floats bias = Random{3}.tensor({128});
  Floats want({384, 128});
  weft::matmul(a, b, want, {.bias = bias});
  for_each_recipe(matmul_recipes(), [&](const weft::Contract* contract, const Recipe& recipe) {
    const weft::Kernel kernels[] = {test_device()->kernel_for({recipe.name, recipe.describe})};
    Floats got = filled(want.shape(), NAN);
    weft::call({}, {contract, kernels}, {a, b, bias}, {got});
    check_close(got, want, {.atol = static_cast<double>(depth) * 0x1p-23});
  });
}

TEST_CASE("The tensor cores, or their model, agree with the reference", "[gpu-products][mma]") {
  check_recipes({tensor_cores_or_model()});
}

TEST_CASE("Split FP32 on tensor cores is as accurate as plain FP32, for every input",
          "[gpu-products]") {
  const weft::Kernel kernels[] = {
      test_device(DeviceMode::general)->kernel_for(tensor_cores_or_model().list.back())};
  const weft::Operator split{&weft::detail::matmul_contract, kernels};
  const float scale = GENERATE(1.0F, 0x1p-120F, 0x1p100F);
  const float odd_one = GENERATE(1.0F, INFINITY, NAN);
  CAPTURE(scale, odd_one);
  Random random{1};
  Floats a = random.tensor({9, 200});
  Floats b = random.tensor({200, 11});
  std::ranges::for_each(a, [&](float& x) { x = std::abs(x) * scale; });  // So that errors add up.
  std::ranges::for_each(b, [](float& x) { x = std::abs(x); });
  a(2, 3) *= odd_one;
  Floats got({9, 11});
  Floats want({9, 11});
  weft::call({}, split, {a, b}, {got});
  weft::call({}, {split.contract, weft::matmul_operator().kernels.last(1)}, {a, b}, {want});
  check_close(got, want, {.rtol = 1e-6});
}

TEST_CASE("GPU convolution and pooling agree with their references", "[gpu-products][conv]") {
  check_recipes(conv_recipes());
  check_recipes(pool_recipes());
}

TEST_CASE("Specialised convolutions agree with the reference in a GPU's tiles too",
          "[gpu-products][conv]") {
  for_each_recipe(conv_recipes(), [](const weft::Contract* contract, const Recipe& recipe) {
    // The large samples suit the kernels that take every layer.
    const bool is_large = recipe.name.find("implicit_gemm") != std::string::npos;
    RecipeCheck{contract, recipe, DeviceMode::specialised_as_gpu}.run_specialised(is_large);
  });
}

TEST_CASE("The GPU's element-wise operators agree with their references",
          "[gpu-samples][elementwise]") {
  check_recipes(elementwise_recipes());
}

TEST_CASE("The GPU's copies agree with their references", "[gpu-samples][copy]") {
  check_recipes(copy_recipes());
}

TEST_CASE("The GPU's gather, pad and resize agree with their references",
          "[gpu-samples][indexing]") {
  check_recipes(indexing_recipes());
  check_recipes(resize_recipes());
}

TEST_CASE("The GPU's rotary embedding and KV cache agree with their references",
          "[gpu-samples][decoder]") {
  check_recipes(rotary_recipes());
  check_recipes(kv_cache_recipes());
}

TEST_CASE("The GPU's products with quantised weights agree with their references",
          "[gpu-products][blocks]") {
  check_recipes(block_recipes());
}

TEST_CASE("The GPU decodes every encoding of weights", "[gpu-products][blocks]") {
  using weft::DType;
  constexpr auto linear = weft::WeightEncoding::linear;
  std::vector<weft::WeightFormat> formats{{linear, 2, 16, DType::f16, DType::f32},
                                          {linear, 5, 48, DType::f32, DType::u8},
                                          {linear, 6, 64, DType::f16, DType::u8},
                                          {linear, 8, 32, DType::f32, DType::none}};
  for (const weft::detail::BlockLayout& layout : weft::detail::gguf_layouts) {
    formats.push_back({weft::detail::gguf_encoding_named(layout.name)});
  }
  const OnDevice context{DeviceMode::general};
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  Random random{1};
  for (const weft::WeightFormat& format : formats) {
    const weft::detail::BlockLayout layout = weft::detail::layout_of(format);
    CAPTURE(layout.name, format.bits);
    weft::Tensor<std::uint8_t> stored({5, 2 * layout.bytes});
    for (std::uint8_t* block = stored.begin(); block != stored.end(); block += layout.bytes) {
      do {
        std::generate_n(block, layout.bytes, [&] { return random.between(0, 255); });
      } while (!has_finite_header(format, layout, {block, 1}));
    }
    const weft::BlockGatherAttributes attributes{format, 2 * layout.elements};
    weft::gpu::Tensor<float> got{context.device, {5, attributes.depth}};
    Floats want{got.shape()};
    weft::call(context, "block_gather", {{}, stored}, {got}, attributes);
    weft::call(reference, "block_gather", {{}, stored}, {want}, attributes);
    check_close(got.download(), want, {.atol = 1e-30, .rtol = 2e-7});
  }
}

TEST_CASE("A product with quantised weights is right where a team's members have unequal shares",
          "[gpu-products][blocks]") {
  const auto activations = GENERATE(weft::BlockActivations::fp32, weft::BlockActivations::int8);
  const DeviceMode mode = GENERATE(DeviceMode::specialised, DeviceMode::general);
  constexpr Index runs = 48;  // For 32 members.
  const weft::BlockMatmulAttributes attributes{
      {weft::WeightEncoding::q8_0}, 32 * runs, activations};
  Random random{1};
  weft::Tensor<std::uint8_t> w({20, 34 * runs});
  for (Index i = 0; i < w.count(); ++i) {  // Each block's second byte makes its scale about 1/128.
    w.data()[i] = static_cast<std::uint8_t>(i % 34 == 1 ? 0x20 : random.between(0, 255));
  }
  const Floats a = random.tensor({2, attributes.depth});
  const Floats norm_scale = random.tensor({attributes.depth});
  const OnDevice context{mode};
  weft::gpu::Tensor<float> got{context.device, {2, 20}};
  Floats want{got.shape()};
  weft::call(context, "block_matmul", {a, w, {}, {}, norm_scale}, {got}, attributes);
  weft::call({}, "block_matmul", {a, w, {}, {}, norm_scale}, {want}, attributes);
  CHECK(weft::testing::compare(got.download(), want).error_by_norm < 1e-5);
}

TEST_CASE("Kernels whose items work together agree with their references in groups of 16",
          "[gpu-samples][small-groups]") {
  const Recipes staged{&weft::detail::matmul_contract, {matmul_recipes()[0].list[2]}};
  const std::vector family{staged, copy_recipes()[1], reduce_recipes()[0], line_recipes()[0],
                           attention_recipes()[0]};
  for_each_recipe(family, [](const weft::Contract* contract, const Recipe& recipe) {
    RecipeCheck{contract, recipe, DeviceMode::small_groups}.run_general();
  });
}

TEST_CASE("The GPU's reductions agree with their references", "[gpu-samples][reduce]") {
  check_recipes(reduce_recipes());
}

TEST_CASE("GPU softmax, norms and attention agree with their references", "[gpu-samples][lines]") {
  check_recipes(line_recipes());
  check_recipes(attention_recipes());
}

TEST_CASE("Specialised programs agree with their references on long lines",
          "[gpu-samples][lines]") {
  std::vector<Recipes> family = line_recipes();
  family.push_back(reduce_recipes().front());  // The reductions share their loops.
  family.push_back(attention_recipes().front());
  for_each_recipe(family, [](const weft::Contract* contract, const Recipe& recipe) {
    RecipeCheck{contract, recipe, DeviceMode::specialised}.run_specialised(true);
  });
}

TEST_CASE("Specialised programs take lines of no elements", "[gpu-samples][lines]") {
  // A size of 0 that is compiled in must not become a division by zero.
  weft::Context context;
  weft::gpu::install(context, test_device());
  const weft::gpu::Tensor<float> none{test_device(), {1, 1, 3, 0}};
  Floats y = filled({1, 1, 3}, 7);
  weft::reduce_sum(context, none, y, {.axes = {3}});
  CHECK(values(y) == Values{0, 0, 0});
  weft::reduce_mean(context, none, y, {.axes = {3}});
  CHECK(std::ranges::all_of(y, [](float mean) { return std::isnan(mean); }));

  const weft::gpu::Tensor<float> no_keys{test_device(), {1, 1, 0, 2}};
  Floats attended = filled({1, 1, 3, 2}, 7);
  weft::attention(context, filled(attended.shape(), 1), no_keys, no_keys, attended);
  CHECK(values(attended) == Values{0, 0, 0, 0, 0, 0});
}
