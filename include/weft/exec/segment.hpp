// One segment of a session: it finds a schedule that suits the tensors at hand, and plans it.
//
// The passes fuse for one set of shapes, and others may not suit the result, as when a residual
// turns out to broadcast. So a segment has a schedule for the prepared sizes, which serves all the
// shapes that it can, and one for each signature (graph/signature.hpp) among the rest. Which
// schedule runs then depends on the shapes alone, and never on earlier runs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/exec/schedule.hpp>
#include <weft/graph/passes.hpp>
#include <weft/graph/signature.hpp>
#include <weft/graph/unfused_shapes.hpp>

namespace weft::detail {

class Segment {
 public:
  /// `ports` are the graph's inputs and then its outputs. They, the graph and the memory outlive
  /// this.
  WEFT_COLD Segment(const Context& context, const Graph& graph, std::vector<Operand*> ports,
                    const SessionOptions& options, RunMemory& memory)
      : context_{context},
        graph_{graph},
        ports_{std::move(ports)},
        options_{options},
        memory_{memory},
        budget_{*graph.model},
        planned_descs_(ports_.size()),
        planned_elements_(graph.inputs.size()) {}

  /// Null unless the latest plan() succeeded.
  [[nodiscard]] Schedule* schedule() const { return planned_; }
  [[nodiscard]] std::span<Operand* const> outputs() const {
    return std::span{ports_}.subspan(graph_.inputs.size());
  }

  /// The most that any of its plans has taken.
  [[nodiscard]] Index planned_bytes() const { return planned_bytes_; }

  /// For the ports as they are now. It does nothing if that is what it last planned for. With
  /// `outputs_open` the outputs' descriptors are set, and not read. Those of the state always are.
  WEFT_NOINLINE void plan(Sizes& sizes, bool outputs_open, Index planned_elsewhere) {
    if (is_planned_for_ports(outputs_open ? graph_.inputs.size()
                                          : ports_.size() - graph_.state_outputs())) {
      for (std::size_t i = graph_.inputs.size(); outputs_open && i < ports_.size(); ++i) {
        ports_[i]->desc = planned_descs_[i];
      }
      return;
    }
    planned_ = nullptr;
    Schedule& schedule = infer(sizes, outputs_open);
    planned_bytes_ = larger(planned_bytes_, schedule.plan(planned_elsewhere));
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      planned_descs_[i] = ports_[i]->desc;
      if (is_shape_input(i)) {
        copy_out(*ports_[i], planned_elements_[i]);
      }
    }
    planned_ = &schedule;
    planned_moves_ = memory_.moves;
  }

  /// Fuses for the sizes that a session is prepared for. If the model does not take them, it
  /// throws, and goes on as a segment without such sizes does.
  WEFT_COLD void prepare(Sizes& sizes) {
    are_ports_dense_ = can_ports_be_dense();
    prepared_ = fuse(sizes);
    unfused_ = nullptr;  // Most sessions never need it again.
  }

  WEFT_COLD void release_memory() {
    planned_ = nullptr;
    planned_bytes_ = 0;
    unfused_ = nullptr;
    if (prepared_ != nullptr) {
      prepared_->release_memory();
    }
    for (const Variant& variant : variants_) {
      variant.schedule->release_memory();
    }
  }

  /// Makes the next plan() start afresh.
  void forget_plan() { planned_ = nullptr; }

 private:
  struct Variant {
    Signature signature;
    std::unique_ptr<Schedule> schedule;
  };

  /// Beyond these, the oldest is dropped, and made again if its shapes come back.
  static constexpr std::size_t most_variants = 8;

  /// A cache has gaps until it is full.
  [[nodiscard]] bool can_ports_be_dense() const { return graph_.model->state.empty(); }

  [[nodiscard]] bool is_shape_input(std::size_t port) const {
    return port < graph_.inputs.size() && graph_.shape_inputs[port];
  }

  static void copy_out(const Operand& tensor, std::vector<std::byte>& elements) {
    elements.resize(tensor.desc.bytes());
    copy_elements({tensor.data, tensor.desc}, elements.data());
  }

  bool is_planned_for_ports(std::size_t count) {
    if (planned_moves_ != memory_.moves) {
      return false;
    }
    for (std::size_t i = 0; planned_ != nullptr && i < count; ++i) {
      if (ports_[i]->desc != planned_descs_[i]) {
        return false;
      }
      if (is_shape_input(i)) {
        copy_out(*ports_[i], elements_now_);
        if (elements_now_ != planned_elements_[i]) {
          return false;
        }
      }
    }
    return planned_ != nullptr;
  }

  /// Gives the schedule for the ports' shapes, with its values inferred.
  Schedule& infer(Sizes& sizes, bool outputs_open) {
    const auto suits = [&](Schedule& schedule) {
      for (std::size_t i = 0; outputs_open && i < outputs().size(); ++i) {
        *outputs()[i] = {};
      }
      return schedule.infer(sizes);
    };
    are_ports_dense_ = can_ports_be_dense();
    for (std::size_t i = 0; i < (outputs_open ? graph_.inputs.size() : ports_.size()); ++i) {
      are_ports_dense_ = are_ports_dense_ && ports_[i]->desc.contiguous();
    }
    // A variant is only ever made for a signature that the prepared schedule does not suit.
    if (!variants_.empty()) {
      infer_unfused(sizes);
      const auto known = std::ranges::find(variants_, signature_, &Variant::signature);
      if (known != variants_.end() && suits(*known->schedule)) {
        return *known->schedule;
      }
    }
    if (prepared_ != nullptr && suits(*prepared_)) {
      return *prepared_;
    }
    std::unique_ptr<Schedule> fresh = fuse(sizes);
    if (!suits(*fresh)) {
      fresh->refuse();
    }
    return keep(std::move(fresh));
  }

  /// Refuses shapes that the model itself does not take.
  void infer_unfused(Sizes& sizes) {
    if (unfused_ == nullptr) {
      unfused_ = std::make_unique<UnfusedShapes>(graph_);
    }
    Budget budget = budget_;
    unfused_->infer(ports_, sizes, budget);
    write_signature(graph_, unfused_->values(), are_ports_dense_, signature_);
  }

  WEFT_COLD std::unique_ptr<Schedule> fuse(Sizes& sizes) {
    infer_unfused(sizes);
    Program program = unfused_->program();
    widen_halves(graph_, program, context_);
    return std::make_unique<Schedule>(context_, graph_,
                                      run_passes(graph_, std::move(program), options_,
                                                 are_ports_dense_, is_reproducible(context_)),
                                      ports_, memory_, options_);
  }

  WEFT_COLD Schedule& keep(std::unique_ptr<Schedule> schedule) {
    if (variants_.size() == most_variants) {
      variants_.erase(variants_.begin());
    }
    return *variants_.emplace_back(Variant{signature_, std::move(schedule)}).schedule;
  }

  const Context& context_;
  const Graph& graph_;
  std::vector<Operand*> ports_;
  SessionOptions options_;
  RunMemory& memory_;
  Budget budget_;  // Never spent: each inference takes a copy.

  std::unique_ptr<Schedule> prepared_;
  std::vector<Variant> variants_;
  std::unique_ptr<UnfusedShapes> unfused_;
  Signature signature_;  // Of unfused_'s latest shapes.
  bool are_ports_dense_ = true;

  Schedule* planned_ = nullptr;
  Index planned_moves_ = 0;
  Index planned_bytes_ = 0;
  std::vector<TensorDesc> planned_descs_;                 // For each port.
  std::vector<std::vector<std::byte>> planned_elements_;  // For each input that decides a shape.
  std::vector<std::byte> elements_now_;
};

}  // namespace weft::detail
