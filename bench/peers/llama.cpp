// llama.cpp, for bench/language_models.py. It prints its rates as `weft generate --json` does.
//
//   peer-llama quantize FROM.gguf TO.gguf Q4_0|Q8_0|Q4_K_M
//   peer-llama time MODEL.gguf PROMPT_TOKENS COUNT PROMPT_THREADS THREADS FLASH_ATTENTION
#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <llama.h>

namespace {

void require(bool holds, const char* what) {
  if (!holds) {
    throw std::runtime_error{std::string{"llama.cpp could not "} + what};
  }
}

void quantize(const std::vector<std::string>& arguments) {
  const std::map<std::string, llama_ftype> types{{"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},
                                                 {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
                                                 {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M}};
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = types.at(arguments.at(4));
  require(llama_model_quantize(arguments[2].c_str(), arguments[3].c_str(), &options) == 0,
          "quantise");
}

template <class Work>
double rate_of(int tokens, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return tokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// As in llama-bench, there is a warm-up, and no token is sampled.
void time_model(const std::vector<std::string>& arguments) {
  const int prompt = std::stoi(arguments.at(3));
  const int count = std::stoi(arguments.at(4));
  const std::unique_ptr<llama_model, void (*)(llama_model*)> model{
      llama_model_load_from_file(arguments[2].c_str(), llama_model_default_params()),
      llama_model_free};
  require(model != nullptr, "load the model");

  llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = prompt + count;
  options.n_threads_batch = std::stoi(arguments.at(5));
  options.n_threads = std::stoi(arguments.at(6));
  options.flash_attn_type =
      arguments.at(7) == "1" ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  const std::unique_ptr<llama_context, void (*)(llama_context*)> context{
      llama_init_from_model(model.get(), options), llama_free};
  require(context != nullptr, "make a context");
  const std::unique_ptr<llama_batch_ext, void (*)(llama_batch_ext*)> batch{
      llama_batch_ext_init(context.get()), llama_batch_ext_free};

  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
  llama_pos position = 0;
  const auto feed = [&](int tokens) {
    llama_batch_ext_clear(batch.get());
    for (int i = 0; i < tokens; ++i, ++position) {
      llama_batch_ext_add_token(batch.get(), 0, position * 97 % vocabulary);
      llama_batch_ext_set_pos(batch.get(), i, &position);
    }
    llama_batch_ext_set_output_logits(batch.get(), tokens - 1, true);
    require(llama_process(context.get(), LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0, "decode");
    llama_synchronize(context.get());
  };
  feed(std::min(prompt, 8));
  llama_memory_clear(llama_get_memory(context.get()), true);
  position = 0;

  const double prompt_rate = rate_of(prompt, [&] { feed(prompt); });
  const double decode_rate = rate_of(count, [&] {
    for (int i = 0; i < count; ++i) {
      feed(1);
    }
  });
  std::cout << R"({"prompt_tokens_per_second": )" << prompt_rate
            << R"(, "decode_tokens_per_second": )" << decode_rate << "}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  llama_log_set([](ggml_log_level level, const char* text,
                   void* /*unused*/) { std::cerr << (level == GGML_LOG_LEVEL_ERROR ? text : ""); },
                nullptr);
  llama_backend_init();
  arguments.at(1) == "quantize" ? quantize(arguments) : time_model(arguments);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
