// What is behind a Session: it checks the caller's tensors, and runs the model's segments.
//
// Most models are one segment, which is planned before any run. In a model that is shaped by data,
// an Interpreter runs all that comes before the last one. Only the last writes to the caller's
// tensors. With state, shapes change from run to run, so each run plans what has changed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/exec/interpreter.hpp>
#include <weft/exec/session.hpp>
#include <weft/exec/session_state.hpp>

namespace weft::detail {

class Runner final : public Executable {
 public:
  /// With `is_guess`, no one has given some of the sizes, and the model need not take them.
  WEFT_COLD Runner(const Context& context, std::shared_ptr<const SegmentedGraph> graph, Sizes sizes,
                   bool is_guess, const SessionOptions& options)
      : graph_{std::move(graph)},
        state_{context, graph_->model->limits, std::move(sizes), options},
        kept_{*graph_->model, options.state_capacity, context} {
    manifest = &graph_->model->manifest;
    input_count = manifest->inputs.size();
    output_count = manifest->outputs.size();
    tensors.resize(input_count + output_count);

    const GraphSegment& last = graph_->segments.back();
    std::span<Operand> inputs = std::span{tensors}.first(input_count);
    if (graph_->model->is_shaped_by_data) {
      earlier_ = std::make_unique<Interpreter>(state_, *graph_);
      last_inputs_.resize(last.inputs.size());
      inputs = last_inputs_;
    }
    std::vector<Operand*> ports = Interpreter::addresses_of(inputs);
    for (std::size_t i = 0; earlier_ == nullptr && i < kept_.inputs().size(); ++i) {
      ports.push_back(&kept_.inputs()[i]);
    }
    for (std::size_t i = 0; i < output_count; ++i) {
      if (manifest->outputs[i].is_tensor()) {
        ports.push_back(&tensors[input_count + i]);
      }
    }
    for (Operand& output : kept_.outputs()) {
      ports.push_back(&output);
    }
    last_ = &state_.add_segment(last.graph, std::move(ports));
    if (earlier_ == nullptr) {
      prepare(is_guess);
    }
  }

  void release(std::size_t inputs, std::size_t outputs) override {
    check_port_count("inputs", manifest->inputs, inputs);
    check_port_count("outputs", manifest->outputs, outputs);
    is_accepted = can_repeat = false;
  }

  void accept() override {
    check_inputs();
    for (std::size_t i = input_count; i < tensors.size(); ++i) {
      if (!tensors[i].desc.present()) {
        fail({"output \"", name_of(i), "\" is missing"});
      }
      check_tensor(i, tensors[i].desc);
    }
    if (!plans_in_each_run()) {
      state_.plan(*last_, false);
    }
    is_accepted = true;
  }

  RunStatus run() override {
    if (plans_in_each_run()) [[unlikely]] {
      kept_.describe_inputs(state_.sizes);
      const RunStatus status = plan_and_run();
      if (status.ok()) {
        kept_.commit();
      }
      return status;
    }
    can_repeat = state_.runs_plainly(*last_);
    return state_.run(*last_);
  }

  RunStatus repeat() noexcept override { return state_.repeat(); }

  std::vector<TensorDesc> output_descs() override {
    const Cleanup cleanup{*this};
    const std::span<const TensorDesc> descs = plan_for_inputs();
    return {descs.begin(), descs.end()};
  }

  std::vector<AnyTensor> run_into_new_outputs() override {
    const Cleanup cleanup{*this};
    return run_last_into(plan_for_inputs());
  }

  WEFT_COLD std::vector<AnyValue> run_values(std::span<const AnyValue> inputs) override {
    release(inputs.size(), output_count);
    const Cleanup cleanup{*this};
    forget_sizes(state_.sizes);
    for (std::size_t i = 0; i < input_count; ++i) {
      take_value(i, inputs[i]);
    }
    kept_.describe_inputs(state_.sizes);
    if (earlier_ != nullptr) {
      run_earlier();
    }
    state_.plan(*last_, true);
    std::vector<AnyTensor> written = run_last_into(planned_results());
    is_accepted = false;

    std::vector<AnyValue> outputs;
    outputs.reserve(output_count);
    auto next = written.begin();
    for (std::size_t i = 0; i < output_count; ++i) {
      outputs.push_back(manifest->outputs[i].is_tensor() ? AnyValue{std::move(*next++)}
                                                         : copy_of(earlier_->output(i)));
    }
    return outputs;
  }

  void stop_when(const StopCondition& stop) override {
    can_repeat = false;
    state_.stop_when(stop);
  }

  WEFT_COLD void release_memory() override {
    is_accepted = can_repeat = false;
    state_.release_memory();
  }

  void reset_state() override { kept_.reset(); }
  void truncate_state(Index length) override { kept_.truncate(length); }
  [[nodiscard]] Index state_length() const override { return kept_.length(); }
  [[nodiscard]] InputView state(std::string_view name) override { return kept_.find(name); }

  /// Runs again on the latest tensors, and from the same state as then, with `observer` in the
  /// place of each schedule's own run.
  WEFT_COLD void run_observed(RunState::Observer observer) {
    state_.observe(std::move(observer));
    try {
      if (const RunStatus status = plans_in_each_run() ? plan_and_run() : run(); !status.ok()) {
        raise(status);
      }
    } catch (...) {  // A step may be left planned for a kernel on trial.
      state_.observe(nullptr);
      state_.forget_plans();
      is_accepted = false;
      throw;
    }
    state_.observe(nullptr);
  }

  [[noreturn]] WEFT_COLD void raise(RunStatus status) override {
    if (earlier_ != nullptr) {
      fail({fault_message_});
    }
    state_.raise(status);
  }

  [[noreturn]] WEFT_COLD void refuse_overlap(std::size_t output, std::size_t other) const override {
    fail({"output \"", name_of(output), "\" overlaps \"", name_of(other), "\""});
  }

  [[nodiscard]] std::size_t arena_bytes() const override {
    return state_.memory.arena.size() + static_cast<std::size_t>(state_.pool.bytes());
  }

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return state_.memory.workspace.size();
  }

  [[nodiscard]] WEFT_COLD std::vector<std::string_view> kernels() const override {
    std::vector<std::string_view> names;
    visit([&](const std::string& /*context*/, const Schedule* schedule) {
      for (std::size_t i = 0; schedule != nullptr && i < schedule->steps().size(); ++i) {
        names.emplace_back(schedule->steps()[i].kernel().name);
      }
    });
    return names;
  }

  [[nodiscard]] WEFT_COLD std::string explain() const override {
    std::string text;
    visit([&](const std::string& context, const Schedule* schedule) {
      for (std::size_t i = 0; schedule != nullptr && i < schedule->steps().size(); ++i) {
        text +=
            i > 0 || text.empty() ? "" : "a new segment: shapes below depend on results above\n";
        append(text, {context, schedule->node_of(i).label, ": ", schedule->steps()[i].explain()});
      }
    });
    return last_->schedule() != nullptr ? text
                                        : "nothing is planned: the latest tensors were refused, or "
                                          "the shapes wait for a run\n";
  }

 private:
  using Kernels = std::vector<std::string_view>;

  /// However a run ends, the session keeps none of its values.
  struct Cleanup {
    Runner& runner;
    int exceptions = std::uncaught_exceptions();

    ~Cleanup() {
      if (runner.earlier_ != nullptr && std::uncaught_exceptions() > exceptions) {
        runner.earlier_->drop_everything();
      } else if (runner.earlier_ != nullptr) {
        runner.earlier_->drop_outputs();
      }
    }
  };

  [[nodiscard]] bool plans_in_each_run() const { return earlier_ != nullptr || !kept_.empty(); }

  /// It visits none unless the latest run got as far as the last.
  void visit(const ScheduleVisitor& visitor) const {
    if (earlier_ != nullptr && last_->schedule() != nullptr) {
      earlier_->visit("", visitor);
    }
    visitor("", last_->schedule());
  }

  /// Of an input or an output.
  [[nodiscard]] const std::string& name_of(std::size_t tensor) const {
    return tensor < input_count ? manifest->inputs[tensor].name
                                : manifest->outputs[tensor - input_count].name;
  }

  /// Those in `tensors`. It also learns the symbols' sizes.
  WEFT_NOINLINE void check_inputs() {
    for (const std::vector<Port>* ports : {&manifest->inputs, &manifest->outputs}) {
      for (const Port& port : *ports) {
        if (port.is_sequence || (port.is_optional && ports == &manifest->outputs)) {
          fail({"\"", port.name, "\" is ", port, ", so the model needs run_values()"});
        }
      }
    }
    forget_sizes(state_.sizes);
    for (std::size_t i = 0; i < input_count; ++i) {
      if (tensors[i].desc.present() || !manifest->inputs[i].is_optional) {
        check_input(i, tensors[i].desc);
      }
    }
  }

  void check_input(std::size_t i, const TensorDesc& desc) {
    const Port& port = manifest->inputs[i];
    match_port("input", port, desc, state_.sizes, graph_->model->has_hints() || port.is_sequence);
    check_tensor(i, desc);
  }

  WEFT_NOINLINE void check_tensor(std::size_t i, const TensorDesc& desc) const {
    if (desc.layout() == Layout::nhwc) {
      fail({"\"", name_of(i), "\" is ", desc, ", but a model takes the axes that its manifest ",
            "declares, with no layout; pass a view from permute() or reshape()"});
    }
    if (desc.on_device() && state_.context.registry().device() == nullptr) {
      fail({"\"", name_of(i), "\" is ", desc, ", but the context has none"});
    }
  }

  WEFT_COLD void take_value(std::size_t i, AnyValue value) {
    const Port& port = manifest->inputs[i];
    if (value.has_value() ? value.is_sequence() != port.is_sequence : !port.is_optional) {
      fail({"input \"", port.name, "\" is ", to_string(value), ", but the model declares ", port});
    }
    if (value.is_sequence()) {
      for (const AnyValue& item : value.sequence()) {
        check_input(i, item.tensor().desc());
        check_on_host(item.tensor().desc());
      }
      // The session may append to its own list.
      value = AnyValue::sequence_of({value.sequence().begin(), value.sequence().end()});
    } else if (value.is_tensor()) {
      check_input(i, value.tensor().desc());
      tensors[i] = value.tensor();
    }
    if (earlier_ != nullptr) {
      earlier_->set_input(i, value);
    }
  }

  /// One that has its own elements. A sequence may have one tensor any number of times.
  WEFT_COLD AnyValue copy_of(const AnyValue& value) const {
    if (!value.is_sequence()) {
      return value.is_tensor() ? AnyValue{AnyTensor{value.tensor()}} : AnyValue{};
    }
    Index bytes = 0;
    for (const AnyValue& item : value.sequence()) {
      state_.pool.check_room(bytes += item.tensor().desc().bytes());
    }
    std::vector<AnyValue> copies;
    for (const AnyValue& item : value.sequence()) {
      copies.push_back(copy_of(item));
    }
    return AnyValue::sequence_of(std::move(copies));
  }

  void run_earlier() {
    for (std::size_t i = input_count; const Operand& input : kept_.inputs()) {
      earlier_->set_input(i++, InputView{input.data, input.desc});
    }
    earlier_->run();
    earlier_->bind_inputs(graph_->segments.back(), last_inputs_);
  }

  void run_earlier_on_tensors() {
    for (std::size_t i = 0; i < input_count; ++i) {
      const Operand& input = tensors[i];
      earlier_->set_input(i,
                          input.desc.present() ? InputView{input.data, input.desc} : InputView{});
    }
    run_earlier();
  }

  /// For the outputs that are in `tensors`.
  void plan_last() {
    state_.plan(*last_, false);
    kept_.place_outputs();
  }

  WEFT_NOINLINE RunStatus plan_and_run() {
    if (earlier_ != nullptr) {
      return run_in_segments();
    }
    plan_last();
    return state_.run(*last_);
  }

  /// A fault is thrown from wherever it is found, so that its message says where that was.
  WEFT_NOINLINE RunStatus run_in_segments() try {
    const Cleanup cleanup{*this};
    state_.latest_fault = {};
    run_earlier_on_tensors();
    plan_last();
    state_.run_or_raise(*last_);
    return {};
  } catch (const Error& error) {
    if (state_.latest_fault.ok()) {
      throw;
    }
    fault_message_ = error.what();
    return state_.latest_fault;
  }

  /// The contiguous descriptors of the outputs that go to the caller.
  [[nodiscard]] std::span<const TensorDesc> planned_results() const {
    const std::span<const TensorDesc> all = last_->schedule()->results();
    return all.first(all.size() - graph_->model->state.size());
  }

  std::span<const TensorDesc> plan_for_inputs() {
    if (!is_accepted || plans_in_each_run()) {
      if (!std::exchange(is_accepted, false)) {
        check_inputs();
      }
      kept_.describe_inputs(state_.sizes);
      if (earlier_ != nullptr) {
        run_earlier_on_tensors();
      }
      state_.plan(*last_, true);
      is_accepted = true;
    }
    return planned_results();
  }

  std::vector<AnyTensor> run_last_into(std::span<const TensorDesc> descs) {
    std::vector<AnyTensor> results(descs.begin(), descs.end());
    for (std::size_t i = 0; i < results.size(); ++i) {
      *last_->outputs()[i] = results[i].view();
    }
    is_accepted = false;
    plan_last();  // In case the plan is for a caller's outputs, with other strides.
    is_accepted = true;
    state_.run_or_raise(*last_);
    kept_.commit();
    return results;
  }

  WEFT_COLD void prepare(bool is_guess) {
    try {
      describe_inputs();
      last_->prepare(state_.sizes);
    } catch (const Error&) {
      if (is_guess) {
        return;  // The first run plans for its own sizes.
      }
      throw;
    }
    reserve();
    if (!kept_.empty()) {
      reserve_for_full_caches();
    }
  }

  /// Masks and workspaces grow with a cache. So this plans for the last run that would fit, of one
  /// token and of the prepared size. An attention mask is taken to cover the whole cache.
  WEFT_COLD void reserve_for_full_caches() {
    const Sizes largest = state_.sizes;
    Sizes one_token = all_symbols(*manifest, 1);
    for (const auto& [symbol, one] : batch_symbols(*manifest)) {
      one_token[symbol] = largest.at(symbol);
    }
    for (const Sizes& sizes : {one_token, largest}) {
      try {
        state_.sizes = sizes;
        plan_for_sizes();
        const Index past = kept_.describe_as_nearly_full();
        for (std::size_t i = 0; i < input_count; ++i) {
          if (Shape shape = tensors[i].desc.shape();
              name_of(i) == "attention_mask" && shape.rank() > 0) {
            shape[shape.rank() - 1] += past;
            tensors[i].desc = {tensors[i].desc.dtype(), shape};
          }
        }
        state_.plan(*last_, true);
      } catch (const Error&) {
        continue;  // The guess was wrong, and runs will take their memory as they go.
      }
    }
    plan_for_sizes();
    kept_.place_outputs();
  }

  /// Smaller batches may choose other kernels. Planning on both sides of each change has their
  /// packed weights and their workspace ready. On a device, each would take a build.
  WEFT_COLD void reserve() {
    const Sizes largest = state_.sizes;
    plan_for_sizes();
    if (prefers_device(state_.context)) {
      return;
    }
    Index batch = 1;
    for (const auto& [symbol, one] : batch_symbols(*manifest)) {
      batch = larger(batch, largest.at(symbol));
    }
    const Kernels last = kernels();
    for (Index low = 1; low < batch; ++low) {
      const Kernels first = kernels_for(largest, low);
      if (first == last) {
        break;
      }
      // Bisects, to bring `low` up to the last batch that has these kernels.
      for (Index high = batch; high - low > 1;) {
        const Index middle = low + (high - low) / 2;
        (kernels_for(largest, middle) == first ? low : high) = middle;
      }
    }
    state_.sizes = largest;
    plan_for_sizes();
  }

  /// None if the batch is refused, as by a forced kernel. A run that has it will say so.
  WEFT_COLD Kernels kernels_for(const Sizes& largest, Index batch) {
    for (const auto& [symbol, one] : batch_symbols(*manifest)) {
      state_.sizes[symbol] = smaller(batch, largest.at(symbol));
    }
    try {
      plan_for_sizes();
      return kernels();
    } catch (const Error&) {
      return {};
    }
  }

  void describe_inputs() {
    is_accepted = false;
    for (std::size_t i = 0; i < input_count; ++i) {
      tensors[i] = describe_input(manifest->inputs[i], state_.sizes);
    }
    kept_.describe_inputs(state_.sizes);
  }

  WEFT_COLD void plan_for_sizes() {
    describe_inputs();
    state_.plan(*last_, true);
    is_accepted = true;
  }

  std::shared_ptr<const SegmentedGraph> graph_;
  RunState state_;
  SessionState kept_;
  Segment* last_ = nullptr;

  // For a model that is shaped by data.
  std::unique_ptr<Interpreter> earlier_;
  std::vector<Operand> last_inputs_;
  std::string fault_message_;
};

inline Runner& runner_of(Session& session) {
  return static_cast<Runner&>(executable_of(session));
}

}  // namespace weft::detail
