// What all of a session's segments share, in its graph and in the subgraphs.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include <weft/exec/segment.hpp>
#include <weft/exec/tensor_pool.hpp>

namespace weft::detail {

class RunState {
 public:
  /// Runs a planned schedule in its own way, to time it. It throws a fault.
  using Observer = std::function<void(Schedule& schedule)>;

  const Context& context;
  RunMemory memory;
  TensorPool pool;
  Sizes sizes;             ///< The symbols' latest.
  RunStatus latest_fault;  ///< What raise() last threw for.

  WEFT_COLD RunState(const Context& its_context, const Limits& limits, Sizes prepared,
                     const SessionOptions& options)
      : context{its_context},
        memory{Buffer{context.options().allocator}, Buffer{context.options().allocator}},
        pool{context.options().allocator, smaller(limits.planned_bytes, largest_size)},
        sizes{std::move(prepared)},
        options_{options} {
    // A GPU's convolutions are best with their channels first.
    options_.keep_channels_last = options.keep_channels_last && !prefers_device(context);
  }

  WEFT_COLD Segment& add_segment(const Graph& graph, std::vector<Operand*> ports) {
    return segments_.emplace_back(context, graph, std::move(ports), options_, memory);
  }

  void stop_when(const StopCondition& stop) {
    stop_ = stop;
    is_watched_ = observer_ || stop_.cancelled != nullptr || stop_.deadline || stop_.poll;
  }

  void observe(Observer observer) {
    observer_ = std::move(observer);
    stop_when(stop_);
  }

  /// The limit on planned bytes is for all the segments together.
  void plan(Segment& segment, bool outputs_open) {
    const Index elsewhere = planned_bytes_ - segment.planned_bytes();
    segment.plan(sizes, outputs_open, elsewhere);
    planned_bytes_ = elsewhere + segment.planned_bytes();
  }

  WEFT_INLINE RunStatus run(const Segment& segment) {
    running_ = segment.schedule();
    return is_watched_ ? run_watched() : running_->run(failed_step_);
  }

  /// Whether a run of the segment is only its kernels, with nothing between them.
  [[nodiscard]] bool runs_plainly(const Segment& segment) const {
    return !is_watched_ && segment.schedule()->runs_plainly();
  }

  /// The latest run again, on the same addresses. It must have run plainly.
  WEFT_INLINE RunStatus repeat() noexcept { return running_->run_kernels(failed_step_); }

  void run_or_raise(const Segment& segment) {
    if (const RunStatus status = run(segment); !status.ok()) {
      raise(status);
    }
  }

  void raise_if_stopped() {
    if (const RunStatus status = check(stop_); !status.ok()) {
      raise(status);
    }
  }

  /// With the node that found the latest run's fault.
  [[noreturn]] WEFT_COLD void raise(RunStatus status) {
    latest_fault = status;
    if (status.kernel == stopped_by) {
      fail({status.fault});
    }
    fail({running_->node_of(failed_step_).label, ": ",
          running_->steps()[failed_step_].describe_fault(status)});
  }

  /// Makes each segment plan afresh.
  WEFT_COLD void forget_plans() {
    for (Segment& segment : segments_) {
      segment.forget_plan();
    }
  }

  WEFT_COLD void release_memory() {
    for (Segment& segment : segments_) {
      segment.release_memory();
    }
    memory.arena = Buffer{context.options().allocator};
    memory.workspace = Buffer{context.options().allocator};
    pool.forget_blocks();
    planned_bytes_ = 0;
  }

 private:
  WEFT_NOINLINE RunStatus run_watched() {
    if (!observer_) {
      return running_->run_with_checks(failed_step_, stop_);
    }
    running_->bind_ports();
    running_->partition().bind();
    running_->forget_plan();  // The observer may plan its steps for other kernels.
    observer_(*running_);
    return check(stop_);
  }

  SessionOptions options_;
  std::deque<Segment> segments_;
  Index planned_bytes_ = 0;

  bool is_watched_ = false;
  StopCondition stop_;
  Observer observer_;

  Schedule* running_ = nullptr;  // The latest, and the step of its that found a fault.
  std::size_t failed_step_ = 0;
};

}  // namespace weft::detail
