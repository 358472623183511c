// The generator and the sampler. python/test_generate.py checks the logits themselves.
#include <weft/families/attention.hpp>
#include <weft/families/copy.hpp>
#include <weft/families/elementwise.hpp>
#include <weft/families/gemm.hpp>
#include <weft/families/norm.hpp>
#include <weft/families/quantize.hpp>
#include <weft/families/shape.hpp>
#include <weft/generate.hpp>
#include <weft/gguf.hpp>

#include "allocations.hpp"
#include "gguf_writer.hpp"
#include "known_hashes.hpp"
#include "text_model.hpp"

namespace {

using Tokens = std::vector<Index>;

weft::Model llama_model(const weft::LoadOptions& options = {}) {
  const std::string bytes = small_llama();
  return weft::load_gguf(weft::GgufFile{std::as_bytes(std::span{bytes})}, options);
}

Tokens some_tokens(Index count) {
  Random random{3};
  Tokens tokens(count);
  std::ranges::generate(tokens, [&] { return random.between(0, 49); });
  return tokens;
}

Floats logits_of(const weft::Context& context, const weft::LoadOptions& options, Index tokens,
                 Index chunk) {
  weft::Generator generator{context, llama_model(options), {.chunk = chunk}};
  Floats logits({tokens, 50});
  generator.feed(some_tokens(tokens), logits);
  CHECK(std::ranges::equal(generator.logits(), std::span{logits.end() - 50, 50}));
  return logits;
}

int rotations_planned = 0;

}  // namespace

TEST_CASE("A decoder's layer is nine steps", "[model]") {
  const weft::Context context;
  weft::Generator generator{context, llama_model()};
  check_contains(steps_of(generator.session()),
                 "block_matmul rotary_embedding rotary_embedding append_to_cache append_to_cache "
                 "attention block_matmul block_matmul block_matmul block_matmul rotary_embedding");
}

TEST_CASE("A GGUF file needs only the families that load_gguf.hpp names", "[model]") {
  using namespace weft::families;
  const weft::Families few{attention(), copy(), elementwise(), gemm(), norm(), quantize(), shape()};
  const std::string bytes = small_llama();
  const weft::Context context;
  const auto tokens_from = [&](const weft::Model& model) {
    weft::Generator generator{context, model};
    generator.feed(some_tokens(5));
    return generator.generate(5);
  };
  CHECK(tokens_from(weft::load_gguf(few, weft::GgufFile{std::as_bytes(std::span{bytes})})) ==
        tokens_from(llama_model()));
}

TEST_CASE("A prompt's logits do not depend on its chunks", "[model]") {
  const weft::Context context;
  const weft::LoadOptions exact{.block_activations = weft::BlockActivations::fp32,
                                .state = {.cache_type = weft::DType::f32}};
  const Floats whole = logits_of(context, exact, 40, 64);
  check_close(logits_of(context, exact, 40, 1), whole, {.atol = 2e-5});
  check_close(logits_of(context, exact, 40, 7), whole, {.atol = 2e-5});
}

// A last bit may decide which way an activation rounds to int8, and that moves every later logit.
// So this compares in the precision whose last bits are the same on every processor.
TEST_CASE("A prompt's logits do not depend on fusion", "[model]") {
  const weft::Context context{{.precision = weft::Precision::reproducible}};
  check_close(logits_of(context, {}, 40, 7),
              logits_of(context, {.fuse_block_products = false}, 40, 7), {.atol = 0.02});
}

TEST_CASE("In reproducible, logits have the same bits whole, in chunks and token by token",
          "[model]") {
  const weft::Context alone{{.precision = weft::Precision::reproducible}};
  const weft::Context threaded{{.threads = 2, .precision = weft::Precision::reproducible}};
  const bool is_int8 = GENERATE(true, false);
  const weft::LoadOptions options{.block_activations = is_int8 ? weft::BlockActivations::int8
                                                               : weft::BlockActivations::fp32};
  const Floats whole = logits_of(alone, options, 140, 256);
  CHECK(same_bits(logits_of(threaded, options, 140, 1), whole));
  CHECK(same_bits(logits_of(threaded, options, 140, 9), whole));
  check_hash(is_int8 ? "model/llama_int8" : "model/llama_fp32", Hash{whole}.value);
}

TEST_CASE("A decoding step allocates nothing, and plans only what the cache concerns", "[model]") {
  weft::Context context{{.threads = 2}};
  const weft::Operator op = weft::rotary_embedding_operator();
  weft::Kernel counting = op.kernels.back();  // The reference, which has no plan of its own.
  counting.name = "counting";
  counting.backend = "user";
  counting.plan = [](const weft::Problem& /*problem*/, weft::KernelPlan& /*plan*/) {
    ++rotations_planned;
  };
  context.registry().add(op, counting);
  weft::Generator generator{context, llama_model()};
  generator.feed(some_tokens(30));
  generator.generate(1);
  CHECK(std::exchange(rotations_planned, 0) > 0);

  long at_first = 0;
  long at_last = 0;
  generator.generate(369, {.temperature = 1, .top_p = 0.9}, [&](Index /*token*/) {
    at_last = allocations_so_far();
    at_first = at_first == 0 ? at_last : at_first;
    return true;
  });
  CHECK(generator.length() == 400);
  CHECK(at_last == at_first);
  CHECK(rotations_planned == 0);
}

TEST_CASE("A generator stops when told, and when its context is full", "[model]") {
  const weft::Context context;
  const weft::Model model = llama_model();
  weft::Generator generator{context, model, {.context_length = 12}};
  CHECK_REFUSED("feed a token first", generator.generate(1));
  CHECK_REFUSED("no room for 13 more", generator.feed(some_tokens(13)));
  const Tokens prompt = some_tokens(5);
  generator.feed(prompt);

  Tokens seen;
  const auto note = [&](Index token) {
    seen.push_back(token);
    return seen.size() != 3;
  };
  CHECK(generator.generate(5, {}, note).size() == 3);
  CHECK_REFUSED("the context is full: it holds 12 of its 12 tokens",
                generator.generate(5, {}, note));
  CHECK(seen.size() == 7);

  generator.truncate(0);
  CHECK_REFUSED("feed a token first", generator.logits());
  generator.feed(prompt);
  CHECK(generator.generate(7) == seen);
  generator.truncate(7);
  generator.feed(Tokens{seen[2]});
  CHECK(generator.generate(4) == Tokens(seen.begin() + 3, seen.end()));
  CHECK_REFUSED("longer than the model's, of 400",
                weft::Generator{context, model, {.context_length = 401}});
}

TEST_CASE("Weights that share a slab outlive their model in a session", "[model]") {
  constexpr Index depth = 4096;
  const weft::BlockMatmulAttributes q8_0{{weft::WeightEncoding::q8_0}, depth};
  weft::GraphBuilder graph{{.fuse_block_products = false}};
  const weft::Value x = graph.input("x", weft::DType::f32, {1, depth});
  for (const int byte : {0x3C, 0x38}) {  // It is every code, and both halves of every scale.
    const std::string name = std::to_string(byte);
    const weft::OutputView w = graph.weight(name, {weft::DType::u8, {2001, depth / 32 * 34}});
    std::memset(w.data(), byte, w.count());
    graph.output("y" + name, graph.add("block_matmul", {x, graph.value(name)}, q8_0));
  }
  const weft::Context context;
  auto session = graph.build().prepare(context);
  const auto results = session.run({filled({1, depth}, 1)});
  check_close(results[0], filled({1, 2001}, depth * 60 * 0x1.0Fp0F), {.rtol = 1e-5});
  check_close(results[1], filled({1, 2001}, depth * 56 * 0x1.0Ep-1F), {.rtol = 1e-5});
}

TEST_CASE("A sampler draws with the probabilities that its options leave", "[model]") {
  const float logits[] = {std::log(0.1F), -INFINITY, std::log(0.4F), std::log(0.3F),
                          std::log(0.2F)};
  const auto check_shares = [&](const weft::SamplingOptions& options, const Floats& want) {
    weft::Sampler sample{options};
    Floats shares({5});
    for (int i = 0; i < 20'000; ++i) {
      shares(sample(logits)) += 1.0F / 20'000;
    }
    check_close(shares, want, {.rtol = 0.12});  // Three deviations of the rarest.
  };
  check_shares({}, Floats({5}, {0, 0, 1, 0, 0}));
  check_shares({.temperature = 1}, Floats({5}, {0.1F, 0, 0.4F, 0.3F, 0.2F}));
  check_shares({.temperature = 0.5}, Floats({5}, {0.0333F, 0, 0.5333F, 0.3F, 0.1333F}));
  check_shares({.temperature = 1, .top_k = 3}, Floats({5}, {0, 0, 0.444F, 0.333F, 0.222F}));
  check_shares({.temperature = 1, .top_p = 0.6}, Floats({5}, {0, 0, 0.571F, 0.429F, 0}));
  check_shares({.temperature = 1, .top_k = 2, .top_p = 0.55}, Floats({5}, {0, 0, 1, 0, 0}));

  const float with_nan[] = {1, NAN, 0};
  CHECK_REFUSED("the logits have NaN", weft::Sampler{}(with_nan));
  CHECK_REFUSED("top_p must be above 0", weft::Sampler{{.top_p = 0}});
}
