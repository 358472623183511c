// Runs a language model on token ids: a prompt in chunks, and then one token at a time. The model
// comes from <weft/gguf.hpp>, or from any loader with for_generation() as its options.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <weft/exec/decoder_inputs.hpp>
#include <weft/exec/sampler.hpp>
#include <weft/load_model.hpp>

namespace weft {

/// For an exported decoder: its KV cache becomes state, and it computes only the logits asked for.
inline LoadOptions for_generation(LoadOptions options = {}) {
  options.state.past_and_present = true;
  options.choose_logits = true;
  return options;
}

struct GeneratorOptions {
  /// The most tokens in all. 0 is 4,096, or the model's own context if that is shorter.
  Index context_length = 0;
  /// The most tokens of a prompt in one run. More share the reading of the weights, and fewer keep
  /// their activations in the cache.
  Index chunk = 264;
};

/// One sequence of tokens, with its KV cache. Any number of them may share a model.
class Generator {
 public:
  /// Told each token as soon as it is chosen. False makes that one the last.
  using OnToken = std::function<bool(Index token)>;

  WEFT_COLD Generator(ContextRef context, const Model& model, const GeneratorOptions& options = {})
      : executor_{context->executor()},
        context_length_{context_length_for(model, options)},
        chunk_{detail::smaller(options.chunk, context_length_)},
        inputs_{model.manifest().inputs, chunk_, context_length_},
        session_{prepare(context, model)} {}

  [[nodiscard]] Index length() const { return length_; }  ///< Of the sequence so far.
  [[nodiscard]] Index context_length() const { return context_length_; }
  [[nodiscard]] Index vocabulary_size() const { return std::ssize(next_logits_); }

  /// Adds tokens to the sequence. If `logits` is given, it gets a row for each of them.
  void feed(std::span<const Index> tokens, const TensorView<float>& logits = {}) {
    check(tokens, logits.desc());
    const Awake awake{executor_};
    const Index count = std::ssize(tokens);
    const Index step =
        detail::divide_up(count, detail::larger(detail::divide_up(count, chunk_), 1));
    for (Index done = 0; done < count; done += step) {
      const auto some =
          tokens.subspan(static_cast<std::size_t>(done),
                         static_cast<std::size_t>(detail::smaller(step, count - done)));
      run(some, logits.desc().present() ? logits.data() + done * vocabulary_size() : nullptr);
    }
  }

  /// For the token that comes next.
  [[nodiscard]] std::span<const float> logits() const {
    if (!has_logits_) {
      fail({"there is nothing to continue from: feed a token first"});
    }
    return next_logits_;
  }

  /// Adds up to `count` tokens to the sequence, and gives them. When the context is full it throws,
  /// and the tokens so far stay in the sequence.
  std::vector<Index> generate(Index count, const SamplingOptions& sampling = {},
                              const OnToken& on_token = nullptr) {
    Sampler sample{sampling};
    std::vector<Index> tokens;
    tokens.reserve(detail::addressable(detail::larger(0, detail::smaller(count, context_length_))));
    const Awake awake{executor_};
    for (bool goes_on = true; goes_on && std::ssize(tokens) < count;) {
      check_room(1);
      tokens.push_back(sample(logits()));
      goes_on = !on_token || on_token(tokens.back());
      run({&tokens.back(), 1}, nullptr);
    }
    return tokens;
  }

  /// Forgets all but the first tokens. Feed at least one before generating again.
  void truncate(Index kept) {
    kept == 0 ? session_.reset_state() : session_.truncate_state(kept);
    has_logits_ = has_logits_ && kept == length_;
    length_ = kept;
  }

  /// For explain(), stop_when() and the like.
  [[nodiscard]] Session& session() { return session_; }

 private:
  /// While it lasts, the threads wait for the next run without sleeping.
  class Awake {
   public:
    explicit Awake(Executor* executor) : executor_{executor} { tell(true); }
    Awake(const Awake&) = delete;
    Awake& operator=(const Awake&) = delete;
    ~Awake() { tell(false); }

   private:
    void tell(bool awake) const {
      if (executor_ != nullptr) {
        executor_->keep_awake(awake);
      }
    }

    Executor* executor_;
  };

  static Index context_length_for(const Model& model, const GeneratorOptions& options) {
    constexpr Index usual = 4096;
    if (options.context_length < 0 || options.chunk < 1) {
      fail({"context_length cannot be negative, and chunk must be positive"});
    }
    if (model.state_capacity() > 0 && options.context_length > model.state_capacity()) {
      fail({"a context of ", options.context_length, " tokens is longer than the model's, of ",
            model.state_capacity()});
    }
    const Index most = model.state_capacity() > 0 ? model.state_capacity() : usual;
    return options.context_length > 0 ? options.context_length : detail::smaller(most, usual);
  }

  WEFT_COLD Session prepare(ContextRef context, const Model& model) {
    const std::vector<Port>& outputs = model.manifest().outputs;
    if (outputs.size() != 1 || outputs[0].name != "logits") {
      fail({"a generator needs a model whose only output, apart from its state, is \"logits\""});
    }
    const std::vector<Index> zeros(detail::addressable(chunk_));
    const std::vector<InputView>& inputs = inputs_(zeros, 0, 1);
    Session session =
        model.prepare(context, model.sizes_of(inputs), {.state_capacity = context_length_});
    const TensorDesc result = session.output_descs(inputs)[0];
    if (!is_floating(result.dtype()) || result.rank() != 3) {
      fail({"the logits are ", result, ", but must be reals, of [batch, token, vocabulary]"});
    }
    results_ = AnyTensor{result};
    next_logits_.resize(detail::addressable(result.size(2)));
    return session;
  }

  void check_room(Index count) const {
    if (count > context_length_ - length_) {
      fail({"the context is full: it holds ", length_, " of its ", context_length_,
            " tokens, and has no room for ", count, " more"});
    }
  }

  void check(std::span<const Index> tokens, const TensorDesc& logits) const {
    check_room(std::ssize(tokens));
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i] < 0 || tokens[i] >= vocabulary_size()) {
        fail({"token ", i, " is ", tokens[i], ", but the vocabulary has ", vocabulary_size()});
      }
    }
    const Shape wanted{tokens.size(), vocabulary_size()};
    if (logits.present() && (logits.shape() != wanted || !logits.contiguous())) {
      fail({"logits is ", logits, ", but must be contiguous, and ", wanted});
    }
  }

  /// One run of the model. `all_logits` may be null.
  void run(std::span<const Index> tokens, float* all_logits) {
    const Index rows = all_logits != nullptr || !inputs_.chooses_logits() ? std::ssize(tokens) : 1;
    const TensorDesc desc{results_.desc().dtype(), {1, rows, vocabulary_size()}};
    if (results_.count() < desc.count()) {
      results_ = AnyTensor{desc};
    }
    session_.run(inputs_(tokens, length_, rows), {OutputView{results_.data(), desc}});
    length_ += std::ssize(tokens);
    has_logits_ = true;
    read_results(desc.count() - vocabulary_size(), vocabulary_size(), next_logits_.data());
    read_results(0, all_logits != nullptr ? desc.count() : 0, all_logits);
  }

  void read_results(Index first, Index count, float* to) const {
    const DType type = results_.desc().dtype();
    if (type == DType::f32) {
      std::copy_n(static_cast<const float*>(results_.data()) + first, count, to);
      return;
    }
    for (Index i = 0; i < count; ++i) {
      to[i] = static_cast<float>(detail::value_at(type, results_.data(), first + i));
    }
  }

  Executor* executor_;
  Index context_length_;
  Index chunk_;
  Index length_ = 0;
  bool has_logits_ = false;
  detail::DecoderInputs inputs_;
  AnyTensor results_;  // Room for a run's logits.
  std::vector<float> next_logits_;
  Session session_;
};

}  // namespace weft
