// A fused graph as a flat list of steps, each a planned call, and where their operands lie.
#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/exec/memory_plan.hpp>
#include <weft/exec/partition.hpp>
#include <weft/exec/stop_condition.hpp>
#include <weft/graph/inference.hpp>
#include <weft/graph/options.hpp>
#include <weft/graph/stale_nodes.hpp>
#include <weft/graph/symbols.hpp>
#include <weft/registry/planned_call.hpp>

namespace weft::detail {

/// What a run writes to besides its outputs. A session's schedules never run at once, and share it.
struct RunMemory {
  Buffer arena;      ///< For the intermediate values.
  Buffer workspace;  ///< The kernels' scratch memory.
  Index moves = 0;   ///< How often either has moved. A plan holds only until the next time.

  void reserve(Buffer& which, Index bytes) {
    if (static_cast<ByteCount>(bytes) > which.size()) {
      which.reserve(bytes);
      ++moves;
    }
  }
};

/// For new shapes: infer(), then plan(). Then run(), any number of times. Both go over only the
/// nodes that the change concerns.
///
/// `ports` are the graph's inputs and then its outputs. Their tensors are the caller's: nodes read
/// and write them where they are. They, the graph and the memory all outlive this.
class Schedule {
 public:
  WEFT_COLD Schedule(const Context& context, const Graph& graph, Program program,
                     std::span<Operand* const> ports, RunMemory& memory,
                     const SessionOptions& options)
      : graph_{&graph},
        nodes_{std::move(program.nodes)},
        results_(graph.outputs.size()),
        stale_{nodes_, program.values.size()},
        inference_{program.values.size(), *graph.model, context.options().allocator,
                   is_reproducible(context) ? Precision::reproducible : Precision::standard},
        port_of_(program.values.size()),
        arena_needs_(program.values.size()),
        offsets_(program.values.size()),
        budget_{*graph.model},
        runs_in_place_{options.fuse && options.run_in_place},
        state_capacity_{graph.model->capacity_for(options.state_capacity)},
        is_launched_{context.options().check_nan || is_reproducible(context)},
        has_caches_on_device_{device_for_caches(context, *graph.model) != nullptr},
        memory_{memory},
        partition_{context} {
    auto port = ports.begin();
    for (const auto* values : {&graph.inputs, &graph.outputs}) {
      for (const ValueId value : *values) {
        port_of_[value] = *port++;
      }
    }
    output_place_.resize(port_of_.size());
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      output_place_[graph.outputs[i]] = i;
    }
    for (const Operand& value : program.values) {
      ranks_.push_back(value.desc.rank());
    }
    steps_.reserve(std::ranges::count_if(nodes_, &Node::is_step));
    producers_.resize(port_of_.size());
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].is_step()) {
        add_step(context, i);
      }
      for (const ValueId value : nodes_[i].outputs) {
        producers_[value] = i;
      }
    }
    roots_ = find_roots(nodes_, port_of_.size());
    for_each_operand([&](ValueId value, Operand& operand) {
      if (const Operand* root = port_of_[roots_[value]]) {
        port_uses_.push_back({&operand, root, &offsets_[value]});
      }
    });
    memory_plan_.placements.resize(port_of_.size());
  }

  [[nodiscard]] std::span<PlannedCall> steps() { return steps_; }
  [[nodiscard]] std::span<const PlannedCall> steps() const { return steps_; }
  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const Partition& partition() const { return partition_; }
  [[nodiscard]] const Node& node_of(std::size_t step) const {
    return nodes_[step_notes_[step].node];
  }

  /// The outputs' contiguous descriptors, whatever strides the caller's tensors have.
  [[nodiscard]] const std::vector<TensorDesc>& results() const { return results_; }

  /// Works out every value for the ports' descriptors, and fills in those of absent outputs. It
  /// gives false if a node does not take them, which may be only because of how it was fused.
  [[nodiscard]] WEFT_NOINLINE bool infer(Sizes& sizes) {
    std::vector<Operand>& values = inference_.values;
    for (const ValueId input : graph_->inputs) {
      values[input] = *port_of_[input];
      values[input].desc = values[input].desc.with_device(false);  // The partition sees to that.
    }
    stale_.note_inputs(*graph_, values);
    for (const ValueId output : graph_->outputs) {
      stale_.add(producers_[output]);
    }
    Budget budget = budget_;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (!stale_.has(i)) {
        continue;
      }
      Node& node = nodes_[i];
      try {
        inference_.infer(node, budget);
      } catch (const Error&) {
        refusal_ = std::current_exception();
        return false;
      }
      if (values[node.outputs[0]].desc.rank() != ranks_[node.outputs[0]]) {
        return false;  // The passes chose memory orders for another number of axes.
      }
      if (node.is_view()) {
        offsets_[node.outputs[0]] = offsets_[node.inputs[0].value] + inference_.view_offset();
      }
      for (const ValueId value : node.outputs) {
        if (port_of_[value] != nullptr) {
          adopt_output(value, sizes);
        }
      }
      stale_.note_results(node, values);
    }
    return true;
  }

  /// After infer() has given false for the very shapes that the passes saw.
  [[noreturn]] void refuse() const { std::rethrow_exception(refusal_); }

  /// Chooses and plans every step's kernel, and places every value. It gives the bytes that all
  /// this takes, and refuses before taking them if, with `planned_elsewhere`, they are too many.
  /// Neither this nor infer() allocates, unless something needs more room than it ever has.
  WEFT_NOINLINE Index plan(Index planned_elsewhere) {
    std::vector<Operand>& values = inference_.values;
    for_each_stale_step([&](std::size_t i) {
      for_each_operand_of(i,
                          [&](ValueId value, Operand& operand) { operand = values[value].desc; });
    });
    std::optional<MemoryPlan> grown = grown_memory_plan();

    Index planned = (grown ? *grown : memory_plan_).arena_bytes + inference_.bytes();
    const auto count = [&](Index bytes) {
      planned += bytes;
      check_limit("planned bytes", planned_elsewhere + planned, "planned_bytes",
                  smaller(graph_->model->limits.planned_bytes, largest_size));
    };
    for (const ValueId output : graph_->outputs) {
      count(values[output].desc.bytes());
    }
    for_each_stale_node([&](const Node& node) {
      for (const ValueId value : node.outputs) {
        count(node.waits_for_plan() ? inference_.growth_for(value) : 0);
      }
    });
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      StepNotes& notes = step_notes_[i];
      if (stale_.has(notes.node)) {
        notes.packed_bytes = within({node_of(i).label}, [&] { return steps_[i].choose(); });
      }
      count(notes.packed_bytes);
    }
    for_each_stale_step([&](std::size_t i) {
      within({node_of(i).label}, [&] { steps_[i].plan(steps_[i].kernel()); });
      step_notes_[i].workspace_bytes = static_cast<Index>(steps_[i].call().plan.workspace_bytes);
    });
    Index workspace = 0;
    for (const StepNotes& notes : step_notes_) {
      workspace = larger(workspace, notes.workspace_bytes);
    }
    count(workspace);

    if (grown) {
      memory_.reserve(memory_.arena, grown->arena_bytes);
      memory_plan_ = std::move(*grown);
      stale_.add_all();
    }
    memory_.reserve(memory_.workspace, workspace);
    // A partition moves the operands of any step.
    if (std::exchange(placed_moves_, memory_.moves) != memory_.moves ||
        partition_.device() != nullptr) {
      stale_.add_all();
    }
    place_values();
    if (partition_.device() != nullptr) {
      partition_.plan(steps_, uses(), memory_plan_);
    }
    stale_.clear();
    return planned;
  }

  /// Makes the next infer() and plan() go over every node.
  void forget_plan() { stale_.add_all(); }

  /// Forgets how large its values have been, and frees what it has of its own for them.
  WEFT_COLD void release_memory() {
    memory_plan_ = {std::vector<MemoryPlan::Placement>(port_of_.size()), {}};
    forget_plan();
    inference_.release_memory();
    partition_.release_memory();
  }

  WEFT_INLINE void bind_ports() noexcept {
    for (const PortUse& use : port_uses_) {
      use.operand->data = static_cast<std::byte*>(use.port->data) + *use.offset;
    }
  }

  /// Runs on the ports' addresses. After a fault, `failed` is the step that found it.
  WEFT_INLINE RunStatus run(std::size_t& failed) noexcept {
    if (!runs_plainly()) [[unlikely]] {
      const StopCondition never;
      return run_with_checks(failed, never);
    }
    bind_ports();
    return run_kernels(failed);
  }

  /// Whether nothing comes between the kernels: no transfer, search for NaN or change of mode.
  [[nodiscard]] bool runs_plainly() const {
    return !is_launched_ && partition_.device() == nullptr;
  }

  /// A plain run, on the addresses of the latest bind_ports().
  WEFT_INLINE RunStatus run_kernels(std::size_t& failed) const noexcept {
    for (const PlannedCall& step : steps_) {
      if (const RunStatus status = step.kernel().run(step.call()); !status.ok()) [[unlikely]] {
        failed = static_cast<std::size_t>(&step - steps_.data());
        return {status.fault, step.kernel().name};
      }
    }
    return {};
  }

  /// run(), with any transfers, any search for NaN, and a look at `stop` between the steps.
  WEFT_NOINLINE RunStatus run_with_checks(std::size_t& failed, const StopCondition& stop) noexcept {
    bind_ports();
    partition_.bind();
    for (failed = 0; failed < steps_.size(); ++failed) {
      RunStatus status = check(stop);
      status = status.ok() ? partition_.run_transfers(failed) : status;
      status = status.ok() ? steps_[failed].run() : status;
      if (!status.ok()) {
        return status;
      }
    }
    --failed;  // The last transfers count as the last step's.
    return partition_.run_transfers(steps_.size());
  }

 private:
  struct StepNotes {
    std::size_t node;
    Index packed_bytes = 0;
    Index workspace_bytes = 0;
  };

  struct PortUse {
    Operand* operand;
    const Operand* port;
    const Index* offset;
  };

  [[nodiscard]] bool is_state(ValueId value) const {
    return std::ranges::count(std::span{graph_->outputs}.last(graph_->state_outputs()), value) != 0;
  }

  /// But for views of weights, which are the host's, and are copied by the kernel that reads them.
  WEFT_COLD std::vector<Partition::Use> uses() {
    std::vector<Partition::Use> all;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for_each_operand_of(i, [&](ValueId value, Operand& operand) {
        if (const ValueId root = roots_[value]; root != absent_value) {
          const Operand* port = port_of_[root];
          all.push_back({i, &operand, root, offsets_[value],
                         port != nullptr ? port : &inference_.values[root], port != nullptr,
                         std::ranges::count(node_of(i).outputs, value) != 0, is_state(root)});
        }
      });
    }
    return all;
  }

  void add_step(const Context& context, std::size_t place) {
    const Node& node = nodes_[place];
    PlannedCall& step = steps_.emplace_back(context, node.op, Attributes{}, node.inputs.size(),
                                            node.outputs.size());
    step.call().attribute_data = node.attributes.data();  // Shape operands change the node's.
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      step.set_constant(i, node.inputs[i].constant);
    }
    step_notes_.push_back({place});
  }

  template <class Visit>
  void for_each_stale_node(const Visit& visit) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (stale_.has(i)) {
        visit(nodes_[i]);
      }
    }
  }

  template <class Visit>
  void for_each_stale_step(const Visit& visit) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (stale_.has(step_notes_[i].node)) {
        visit(i);
      }
    }
  }

  /// Every operand of a step that is a value, and so neither absent nor a weight.
  template <class Visit>
  void for_each_operand_of(std::size_t step, const Visit& visit) {
    const Node& node = node_of(step);
    for (std::size_t j = 0; j < node.inputs.size(); ++j) {
      if (node.inputs[j].value != absent_value) {
        visit(node.inputs[j].value, steps_[step].call().inputs[j]);
      }
    }
    for (std::size_t j = 0; j < node.outputs.size(); ++j) {
      if (node.outputs[j] != absent_value) {
        visit(node.outputs[j], steps_[step].call().outputs[j]);
      }
    }
  }

  template <class Visit>
  void for_each_operand(const Visit& visit) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for_each_operand_of(i, visit);
    }
  }

  /// Checks the caller's tensor for an output, whose strides later nodes then read it with.
  void adopt_output(ValueId value, Sizes& sizes) {
    const std::size_t place = output_place_[value];
    TensorDesc& given = port_of_[value]->desc;
    TensorDesc& result = inference_.values[value].desc;
    results_[place] = result;
    if (const std::size_t from_end = results_.size() - place; from_end <= graph_->state_outputs()) {
      const StateVariable& variable = graph_->model->state.end()[-static_cast<Index>(from_end)];
      result = as_state(variable, result);
      given = result.with_device(variable.is_cache && has_caches_on_device_);
      return;
    }
    if (!given.present()) {
      given = result;
    }
    if (!graph_->declared_outputs.empty()) {
      const Port& port = graph_->declared_outputs[place];
      match_port("output", port, result, sizes);
      if (!can_hold(given, result)) {
        fail({"output \"", port.name, "\" is ", given, ", but the result is ", result});
      }
      if (overlaps_itself(given)) {
        fail({"output \"", port.name, "\" overlaps itself: it is ", given});
      }
    }
    result = given.with_device(false);
  }

  /// How a result lies in the session's own memory.
  [[nodiscard]] TensorDesc as_state(const StateVariable& variable, const TensorDesc& result) const {
    if (!variable.is_cache) {
      return {result.dtype(), result.shape()};
    }
    const Index length = result.size(variable.axis);
    if (length > state_capacity_) {
      fail({"the cache \"", variable.past.name, "\" is full: it would have a length of ", length,
            ", but its capacity is ", state_capacity_});
    }
    return variable.cut(result, length, state_capacity_);
  }

  /// Nothing, for as long as every value fits its placement.
  std::optional<MemoryPlan> grown_memory_plan() {
    const std::span<const Operand> values = inference_.values;
    const auto bytes_of = [&](ValueId value) {
      return port_of_[value] == nullptr ? values[value].desc.bytes() : 0;
    };
    bool fits = std::ranges::all_of(memory_plan_.in_place, [&](const auto& pair) {
      return !stale_.has(producers_[pair.second]) ||
             values[pair.first].desc.same_elements(values[pair.second].desc);
    });
    for_each_stale_step([&](std::size_t i) {
      for (const ValueId value : node_of(i).outputs) {
        fits = fits && bytes_of(value) <= memory_plan_.placements[value].bytes;
      }
    });
    if (fits) {
      return {};
    }
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for (const ValueId value : node_of(i).outputs) {
        arena_needs_[value] = larger(bytes_of(value), memory_plan_.placements[value].bytes);
      }
    }
    return MemoryPlanner{nodes_, arena_needs_, runs_in_place_ ? values : values.first(0)}.plan(
        graph_->model->limits.planned_bytes);
  }

  /// Gives each its address, and the plan-time ones that have waited their elements.
  void place_values() {
    std::vector<Operand>& values = inference_.values;
    for_each_stale_node([&](const Node& node) {
      if (node.waits_for_plan()) {
        inference_.compute(node);
      }
      for (const ValueId value : node.outputs) {
        if (node.is_step() && value != absent_value) {
          values[value].data = memory_.arena.data() + memory_plan_.placements[value].offset;
        } else if (node.is_view() && node.inputs[0].constant == nullptr) {
          const ValueId input = node.inputs[0].value;
          values[value].data = offset_by(values[input].data, offsets_[value] - offsets_[input]);
        }
      }
    });
    for_each_stale_step([&](std::size_t i) {
      for_each_operand_of(
          i, [&](ValueId value, Operand& operand) { operand.data = values[value].data; });
      steps_[i].call().workspace = memory_.workspace.data();
    });
  }

  const Graph* graph_;
  std::vector<Node> nodes_;
  std::vector<PlannedCall> steps_;
  std::vector<StepNotes> step_notes_;
  std::vector<PortUse> port_uses_;
  std::vector<TensorDesc> results_;
  StaleNodes stale_;
  std::exception_ptr refusal_;

  // For each value.
  Inference inference_;
  std::vector<Operand*> port_of_;
  std::vector<std::size_t> output_place_;  // Among the outputs, if it is one.
  std::vector<Index> arena_needs_;
  std::vector<Index> offsets_;  // In bytes, from its root.
  std::vector<int> ranks_;
  std::vector<ValueId> roots_;
  std::vector<std::size_t> producers_;  // Among the nodes.

  Budget budget_;  // Never spent: each inference takes a copy.
  bool runs_in_place_;
  Index state_capacity_;
  bool is_launched_;  // Whether each step needs what launch() does around its kernel.
  bool has_caches_on_device_;
  Index placed_moves_ = 0;
  MemoryPlan memory_plan_;
  RunMemory& memory_;
  Partition partition_;
};

}  // namespace weft::detail
