// A graph's nodes as a flat list of planned steps, with the arena and the workspace that they
// share.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/model/memory_plan.hpp>
#include <weft/model/symbols.hpp>
#include <weft/registry/step.hpp>

namespace weft::detail {

/// Ports are numbered through the graph's inputs and then its outputs. Their tensors are the
/// caller's: nodes read and write them where they are.
class Schedule {
 public:
  Schedule(const Context& context, std::shared_ptr<const Graph> graph, std::vector<Node> nodes)
      : graph_{std::move(graph)},
        nodes_{std::move(nodes)},
        descs_(graph_->value_count),
        port_of_(graph_->value_count, no_port),
        arena_needs_(graph_->value_count),
        arena_{context.options().allocator},
        workspace_{context.options().allocator} {
    for (const auto* values : {&graph_->inputs, &graph_->outputs}) {
      for (const ValueId value : *values) {
        port_of_[value] = ports_.size();
        ports_.emplace_back();
      }
    }
    steps_.reserve(nodes_.size());
    for (const Node& node : nodes_) {
      Step& step = steps_.emplace_back(context, node.op, node.attributes);
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        step.set_constant(i, node.constants[i]);
      }
    }
    for_each_operand([&](ValueId value, Operand& operand) {
      if (port_of_[value] != no_port) {
        port_uses_.push_back({&operand, &ports_[port_of_[value]]});
      }
    });
    memory_.slots.resize(graph_->value_count);
  }

  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] std::span<Operand> ports() { return ports_; }
  [[nodiscard]] std::size_t arena_bytes() const { return arena_.size(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.size(); }
  [[nodiscard]] std::span<Step> steps() { return steps_; }
  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  [[nodiscard]] const std::string& label(std::size_t step) const { return nodes_[step].label; }

  /// Plans every step for the ports' descriptors, and fills in those of absent outputs. It
  /// allocates only if something needs more room than it has ever had.
  void plan(Sizes& sizes) {
    infer(sizes);
    for_each_operand([&](ValueId value, Operand& operand) { operand = descs_[value]; });
    std::optional<MemoryPlan> grown = grown_memory_plan();

    Index planned = grown ? grown->arena_bytes : memory_.arena_bytes;
    const auto count = [&](Index bytes) {
      planned += bytes;
      check_limit("planned bytes", planned, "planned_bytes",
                  smaller(graph_->limits.planned_bytes, largest_size));
    };
    for (const ValueId output : graph_->outputs) {
      count(descs_[output].bytes());
    }
    Index workspace = 0;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      within({nodes_[i].label}, [&] { steps_[i].plan(); });
      const Call& call = steps_[i].call();
      count(call.packed == nullptr ? 0
                                   : static_cast<Index>(steps_[i].kernel().packing->bytes(call)));
      workspace = larger(workspace, static_cast<Index>(call.plan.workspace_bytes));
    }
    count(workspace);

    if (grown) {
      arena_.reserve(static_cast<std::size_t>(grown->arena_bytes));
      memory_ = std::move(*grown);
    }
    workspace_.reserve(static_cast<std::size_t>(workspace));
    for_each_operand([&](ValueId value, Operand& operand) {
      operand.data = arena_.data() + memory_.slots[value].offset;
    });
    for (Step& step : steps_) {
      step.call().workspace = workspace_.data();
    }
  }

  /// Runs on the ports' addresses. After a fault, `failed` is the step that found it.
  WEFT_INLINE RunStatus run(std::size_t& failed) noexcept {
    for (const PortUse& use : port_uses_) {
      use.operand->data = use.port->data;
    }
    for (const Step& step : steps_) {
      if (const RunStatus status = step.run(); !status.ok()) [[unlikely]] {
        failed = static_cast<std::size_t>(&step - steps_.data());
        return status;
      }
    }
    return {};
  }

 private:
  static constexpr std::size_t no_port = SIZE_MAX;

  struct PortUse {
    Operand* operand;
    const Operand* port;
  };

  /// Every operand of every step that is a value, and so neither absent nor a weight.
  template <class Visit>
  void for_each_operand(const Visit& visit) {
    const auto visit_all = [&](const std::vector<ValueId>& values, std::span<Operand> operands) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (values[i] != absent_value) {
          visit(values[i], operands[i]);
        }
      }
    };
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      visit_all(nodes_[i].inputs, steps_[i].call().inputs);
      visit_all(nodes_[i].outputs, steps_[i].call().outputs);
    }
  }

  void infer(Sizes& sizes) {
    for (const ValueId input : graph_->inputs) {
      descs_[input] = ports_[port_of_[input]].desc;
    }
    for (Node& node : nodes_) {
      if (node.late != nullptr) {
        within({node.label}, [&] { read_late_attributes(node); });
      }
      infer_node(node, descs_);
      for (const ValueId value : node.outputs) {
        if (port_of_[value] != no_port) {
          adopt_output(value, sizes);
        }
      }
    }
  }

  void read_late_attributes(Node& node) {
    NamedAttributes named = node.late->named;
    for (const auto& [name, value] : node.late->settings) {
      const Operand& port = ports_[port_of_[value]];
      named.values[name] = read_setting(name, {port.data, port.desc});
    }
    node.attributes = node.late->read(named, node);
    steps_[static_cast<std::size_t>(&node - nodes_.data())].set_attributes(node.attributes);
  }

  /// Checks the caller's tensor for an output, whose strides later nodes then read it with.
  void adopt_output(ValueId value, Sizes& sizes) {
    const Port& port = graph_->manifest.outputs[port_of_[value] - graph_->inputs.size()];
    TensorDesc& given = ports_[port_of_[value]].desc;
    match_port("output", port, descs_[value], sizes);
    if (!given.present()) {
      given = descs_[value];
    } else if (!can_hold(given, descs_[value])) {
      fail({"output \"", port.name, "\" is ", given, ", but the result is ", descs_[value]});
    } else if (overlaps_itself(given)) {
      fail({"output \"", port.name, "\" overlaps itself: it is ", given});
    }
    descs_[value] = given;
  }

  /// Nothing, for as long as every value fits its slot.
  std::optional<MemoryPlan> grown_memory_plan() {
    bool fits = true;
    for (ValueId value = 0; value < descs_.size(); ++value) {
      const Index bytes = port_of_[value] == no_port ? descs_[value].bytes() : 0;
      fits = fits && bytes <= memory_.slots[value].bytes;
      arena_needs_[value] = larger(bytes, memory_.slots[value].bytes);
    }
    if (fits) {
      return {};
    }
    return plan_memory(nodes_, arena_needs_, graph_->limits.planned_bytes);
  }

  std::shared_ptr<const Graph> graph_;
  std::vector<Node> nodes_;
  std::vector<Step> steps_;
  std::vector<Operand> ports_;
  std::vector<PortUse> port_uses_;

  // For each value.
  std::vector<TensorDesc> descs_;
  std::vector<std::size_t> port_of_;
  std::vector<Index> arena_needs_;

  MemoryPlan memory_;
  Buffer arena_;
  Buffer workspace_;
};

}  // namespace weft::detail
