// A model that is ready to run.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/model/passes/fuse_epilogues.hpp>
#include <weft/model/schedule.hpp>

namespace weft {

struct SessionOptions {
  bool fuse = true;  ///< Off, every node of the manifest runs as a kernel of its own.
};

/// It has its own memory, and serves one thread at a time. Sessions share their model's weights and
/// keep them alive. Inputs and outputs are in the manifest's order, and may have any strides.
///
/// With contiguous tensors and a batch up to the prepared one, a run allocates nothing. Other
/// shapes work too, and may allocate the first time.
class Session {
 public:
  /// Model::prepare() makes sessions.
  Session(const Context& context, const std::shared_ptr<const detail::Graph>& graph, Sizes sizes,
          const SessionOptions& options)
      : schedule_{context, graph, nodes_to_run(*graph, sizes, options)}, sizes_{std::move(sizes)} {
    reserve();
  }

  [[nodiscard]] const std::vector<Port>& inputs() const { return manifest().inputs; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return manifest().outputs; }

  void run(std::span<const InputView> inputs, std::span<const OutputView> outputs) {
    if (const Status status = try_run(inputs, outputs); !status.ok()) [[unlikely]] {
      fail({schedule_.label(failed_step_), ": ", status.kernel, ": ", status.fault});
    }
  }
  void run(std::initializer_list<InputView> inputs, std::initializer_list<OutputView> outputs) {
    run(std::span{inputs}, std::span{outputs});
  }

  /// Allocates the outputs.
  std::vector<AnyTensor> run(std::span<const InputView> inputs) {
    const std::vector<TensorDesc> descs = output_descs(inputs);
    std::vector<AnyTensor> results(descs.begin(), descs.end());
    run(inputs, std::vector<OutputView>(results.begin(), results.end()));
    return results;
  }
  std::vector<AnyTensor> run(std::initializer_list<InputView> inputs) {
    return run(std::span{inputs});
  }

  /// Returns a fault in the data instead of throwing it. Wrong tensors are still an Error.
  [[nodiscard]] Status try_run(std::span<const InputView> inputs,
                               std::span<const OutputView> outputs) {
    if (!planned_for(inputs, outputs)) [[unlikely]] {
      plan(inputs, outputs);
    }
    detail::Operand* const ports = schedule_.ports().data();
    detail::Operand* port = ports;
    for (const InputView& input : inputs) {
      (port++)->data = const_cast<void*>(input.data());
    }
    for (const OutputView& output : outputs) {
      for (const detail::Operand* other = ports; other != port; ++other) {
        if (detail::overlap(port->desc, output.data(), other->desc, other->data)) [[unlikely]] {
          fail({"output \"", port_name(port - ports), "\" overlaps \"", port_name(other - ports),
                "\""});
        }
      }
      (port++)->data = output.data();
    }
    return schedule_.run(failed_step_);
  }
  [[nodiscard]] Status try_run(std::initializer_list<InputView> inputs,
                               std::initializer_list<OutputView> outputs) {
    return try_run(std::span{inputs}, std::span{outputs});
  }

  /// The outputs' types and shapes for these inputs, whose elements are not read.
  std::vector<TensorDesc> output_descs(std::span<const InputView> inputs) {
    plan(inputs, std::vector<OutputView>(outputs().size()), true);
    std::vector<TensorDesc> descs;
    for (const detail::Operand& port : schedule_.ports().subspan(inputs.size())) {
      descs.push_back(port.desc);
    }
    return descs;
  }
  std::vector<TensorDesc> output_descs(std::initializer_list<InputView> inputs) {
    return output_descs(std::span{inputs});
  }

  /// The memory for intermediate values, and the kernels' scratch memory.
  [[nodiscard]] std::size_t arena_bytes() const { return schedule_.arena_bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return schedule_.workspace_bytes(); }

  /// The kernel of each step, for the latest shapes.
  [[nodiscard]] std::vector<std::string_view> kernels() const {
    std::vector<std::string_view> names;
    for (const detail::Step& step : schedule_.steps()) {
      names.emplace_back(step.kernel().name);
    }
    return names;
  }

  /// For each step: the nodes that it stands for, the kernel chosen, and why not the others.
  [[nodiscard]] std::string explain() const {
    if (!planned_) {
      return "the latest tensors were refused, so nothing is planned\n";
    }
    std::string text;
    for (std::size_t i = 0; i < schedule_.steps().size(); ++i) {
      detail::append(text, {schedule_.label(i), ": ", schedule_.steps()[i].explain()});
    }
    return text;
  }

 private:
  static std::vector<detail::Node> nodes_to_run(const detail::Graph& graph, const Sizes& sizes,
                                                const SessionOptions& options) {
    const std::vector<TensorDesc> descs = detail::infer_graph(graph, sizes);
    return options.fuse ? detail::fuse_epilogues(graph, descs) : graph.nodes;
  }

  [[nodiscard]] const Manifest& manifest() const { return schedule_.graph().manifest; }

  [[nodiscard]] const std::string& port_name(std::ptrdiff_t port) const {
    const auto index = static_cast<std::size_t>(port);
    return (index < inputs().size() ? inputs()[index] : outputs()[index - inputs().size()]).name;
  }

  /// Smaller batches may choose other kernels, so planning for each halving of the batch as well
  /// has their workspace and packed weights ready.
  void reserve() {
    const Sizes largest = sizes_;
    plan_for_sizes();
    const Sizes batches = detail::batch_symbols(manifest());
    for (bool halved = true; halved;) {
      halved = false;
      for (const auto& [symbol, one] : batches) {
        halved = halved || sizes_[symbol] > one;
        sizes_[symbol] = detail::divide_up(sizes_[symbol], 2);
      }
      try {
        plan_for_sizes();
      } catch (const Error&) {
        break;  // A forced kernel may decline these sizes. A run that has them will say so.
      }
    }
    sizes_ = largest;
    plan_for_sizes();
  }

  void plan_for_sizes() {
    const std::span<detail::Operand> ports = schedule_.ports();
    for (std::size_t i = 0; i < ports.size(); ++i) {
      ports[i] = i < inputs().size() ? detail::describe_input(inputs()[i], sizes_) : TensorDesc{};
    }
    schedule_.plan(sizes_);
    planned_ = true;
  }

  WEFT_INLINE bool planned_for(std::span<const InputView> given_inputs,
                               std::span<const OutputView> given_outputs) {
    if (!planned_ || given_inputs.size() != input_count_ || given_outputs.size() != output_count_) {
      return false;
    }
    const detail::Operand* port = schedule_.ports().data();
    for (const InputView& input : given_inputs) {
      if (!input.desc().same_elements((port++)->desc)) {
        return false;
      }
    }
    for (const OutputView& output : given_outputs) {
      if (!output.desc().same_elements((port++)->desc)) {
        return false;
      }
    }
    return true;
  }

  WEFT_NOINLINE void plan(std::span<const InputView> given_inputs,
                          std::span<const OutputView> given_outputs, bool outputs_open = false) {
    detail::match_inputs(manifest(), given_inputs, sizes_);
    detail::check_port_count("outputs", outputs(), given_outputs.size());
    planned_ = false;
    const std::span<detail::Operand> ports = schedule_.ports();
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const TensorDesc& given =
          i < input_count_ ? given_inputs[i].desc() : given_outputs[i - input_count_].desc();
      if (!given.present() && !outputs_open) {
        fail({"output \"", port_name(static_cast<std::ptrdiff_t>(i)), "\" is missing"});
      }
      // The manifest's operators fix what each axis means, so a stated layout is dropped.
      ports[i] = TensorDesc{given.dtype(), given.shape(), given.strides()};
    }
    schedule_.plan(sizes_);
    planned_ = true;
  }

  detail::Schedule schedule_;
  Sizes sizes_;
  std::size_t input_count_ = inputs().size();
  std::size_t output_count_ = outputs().size();
  std::size_t failed_step_ = 0;
  bool planned_ = false;
};

}  // namespace weft
