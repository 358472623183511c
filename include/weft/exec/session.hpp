// A model that is ready to run.
//
// This is the part that callers compile: it takes their tensors' addresses, and hands over to
// exec/runner.hpp. So a Session has one layout, wherever the rest was compiled and with any flags.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/any_value.hpp>
#include <weft/core/overlap.hpp>
#include <weft/core/tensor.hpp>
#include <weft/exec/stop_condition.hpp>
#include <weft/io/manifest.hpp>
#include <weft/registry/problem.hpp>

namespace weft {

class Session;

namespace detail {

/// What a Session asks of the code behind it.
class Executable {
 public:
  const Manifest* manifest = nullptr;
  /// The model's inputs, its outputs, and then the session's own tensors.
  std::vector<Operand> tensors;
  std::size_t input_count = 0;
  std::size_t output_count = 0;
  /// Whether the inputs' and outputs' descriptors have passed accept(), so that tensors with the
  /// same ones need only give their addresses.
  bool is_accepted = false;
  /// Whether `tensors` have passed every check, and the steps still have their addresses from
  /// run(). Whatever changes the tensors, the plan or the way to run it clears this.
  bool can_repeat = false;

  virtual ~Executable() = default;

  /// Before other descriptors are written: refuses the wrong number of tensors.
  virtual void release(std::size_t inputs, std::size_t outputs) = 0;
  /// Checks the descriptors. Unless shapes depend on data, it also plans for them.
  virtual void accept() = 0;
  virtual RunStatus run() = 0;

  /// These two need only the inputs, which they check unless they are accepted.
  virtual std::vector<TensorDesc> output_descs() = 0;
  virtual std::vector<AnyTensor> run_into_new_outputs() = 0;

  virtual std::vector<AnyValue> run_values(std::span<const AnyValue> inputs) = 0;
  virtual void stop_when(const StopCondition& stop) = 0;
  virtual void release_memory() = 0;

  /// With the node that found the latest run's fault.
  [[noreturn]] virtual void raise(RunStatus status) = 0;
  [[noreturn]] virtual void refuse_overlap(std::size_t output, std::size_t other) const = 0;

  [[nodiscard]] virtual std::size_t arena_bytes() const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  [[nodiscard]] virtual std::vector<std::string_view> kernels() const = 0;
  [[nodiscard]] virtual std::string explain() const = 0;

  virtual void reset_state() = 0;
  virtual void truncate_state(Index length) = 0;
  [[nodiscard]] virtual Index state_length() const = 0;
  [[nodiscard]] virtual InputView state(std::string_view name) = 0;

  /// run() once more. Only while can_repeat.
  virtual RunStatus repeat() noexcept = 0;
};

inline Executable& executable_of(Session& session);

}  // namespace detail

/// It has its own memory, and serves one thread at a time. Sessions share their model's weights and
/// keep them alive. Inputs and outputs are in the manifest's order, and may have any strides.
///
/// With contiguous tensors and a batch up to the prepared one, a run allocates nothing. Other
/// shapes work too, and may allocate the first time. No result depends on earlier runs, but
/// through the state that LoadOptions::state asks for.
class Session {
 public:
  /// Model::prepare() makes sessions.
  explicit Session(std::unique_ptr<detail::Executable> executable)
      : executable_{std::move(executable)} {}

  [[nodiscard]] const std::vector<Port>& inputs() const { return executable_->manifest->inputs; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return executable_->manifest->outputs; }

  /// Each list is tensors in braces, or a container of tensors or of views.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList,
            detail::ListOf<detail::OutputRef> Outputs = detail::OutputList>
  WEFT_INLINE void run(const Inputs& inputs, Outputs&& outputs) {
    if (const RunStatus status = bind_and_run(inputs, outputs); !status.ok()) [[unlikely]] {
      executable_->raise(status);
    }
  }

  /// Allocates the outputs.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
  std::vector<AnyTensor> run(const Inputs& inputs) {
    bind_inputs(inputs);
    return executable_->run_into_new_outputs();
  }

  /// For a model that takes or gives sequences or optionals. The results own their elements.
  std::vector<AnyValue> run_values(const std::vector<AnyValue>& inputs) {
    return executable_->run_values(inputs);
  }

  /// Returns a fault in the data, or that the run was stopped, instead of throwing it. Wrong
  /// tensors are still an Error.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList,
            detail::ListOf<detail::OutputRef> Outputs = detail::OutputList>
  [[nodiscard]] RunStatus try_run(const Inputs& inputs, Outputs&& outputs) {
    return bind_and_run(inputs, outputs);
  }

  /// The outputs' types and shapes for these inputs. If those depend on the inputs' elements, it
  /// runs as much of the model as they need.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
  std::vector<TensorDesc> output_descs(const Inputs& inputs) {
    bind_inputs(inputs);
    return executable_->output_descs();
  }

  /// For all later runs, until the next call. One that is stopped is as one with a fault in its
  /// data: its outputs are unspecified, and the session can run again.
  void stop_when(const StopCondition& stop) { executable_->stop_when(stop); }

  /// Frees the arena and the workspace, which otherwise stay as large as they have ever had to be.
  /// The next run plans again, and takes what its own shapes need. No result changes.
  void release_memory() { executable_->release_memory(); }

  /// Empties the caches, and makes any other state zeros, as it was at first.
  void reset_state() { executable_->reset_state(); }

  /// Cuts the caches back to their first `length` tokens. All the state must be caches.
  void truncate_state(Index length) { executable_->truncate_state(length); }

  /// How many tokens the caches hold.
  [[nodiscard]] Index state_length() const { return executable_->state_length(); }

  /// By its input's name or its output's. It is absent while no run has written it, and is valid
  /// until the next.
  [[nodiscard]] InputView state(std::string_view name) const { return executable_->state(name); }

  /// The memory for intermediate values, and the kernels' scratch memory.
  [[nodiscard]] std::size_t arena_bytes() const { return executable_->arena_bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return executable_->workspace_bytes(); }

  /// The kernel of each step, for the latest shapes.
  [[nodiscard]] std::vector<std::string_view> kernels() const { return executable_->kernels(); }

  /// For each step: the nodes that it stands for, the kernel chosen, and why not the others.
  [[nodiscard]] std::string explain() const { return executable_->explain(); }

 private:
  friend detail::Executable& detail::executable_of(Session& session);

  /// Inlined, so that for lists in braces the loops over tensors disappear.
  template <class Inputs, class Outputs>
  WEFT_INLINE RunStatus bind_and_run(const Inputs& given_inputs, const Outputs& given_outputs) {
    detail::Executable& executable = *executable_;
    detail::Operand* const tensors = executable.tensors.data();
    const bool counts_match = given_inputs.size() == executable.input_count &&
                              given_outputs.size() == executable.output_count;
    // The checks below depend only on descriptors and addresses, so the same ones pass again.
    if (executable.can_repeat && counts_match && are_held(tensors, given_inputs) &&
        are_held(tensors + given_inputs.size(), given_outputs)) [[likely]] {
      return executable.repeat();
    }

    executable.can_repeat = false;
    if (!executable.is_accepted || !counts_match || !take_addresses(tensors, given_inputs) ||
        !take_addresses(tensors + given_inputs.size(), given_outputs)) [[unlikely]] {
      bind_anew(given_inputs, given_outputs);
    }
    const std::size_t count = given_inputs.size() + given_outputs.size();
    WEFT_UNROLL_IF_SHORT
    for (std::size_t output = given_inputs.size(); output < count; ++output) {
      WEFT_UNROLL_IF_SHORT
      for (std::size_t other = 0; other < output; ++other) {
        if (detail::overlap(tensors[output].desc, tensors[output].data, tensors[other].desc,
                            tensors[other].data)) [[unlikely]] {
          executable.refuse_overlap(output, other);
        }
      }
    }
    return executable.run();
  }

  template <class Inputs, class Outputs>
  WEFT_NOINLINE void bind_anew(const Inputs& given_inputs, const Outputs& given_outputs) {
    executable_->release(given_inputs.size(), given_outputs.size());
    take_whole(executable_->tensors.data(), given_inputs);
    take_whole(executable_->tensors.data() + given_inputs.size(), given_outputs);
    executable_->accept();
  }

  template <class Inputs>
  void bind_inputs(const Inputs& given) {
    detail::Executable& executable = *executable_;
    executable.can_repeat = false;
    if (!executable.is_accepted || given.size() != executable.input_count ||
        !take_addresses(executable.tensors.data(), given)) {
      executable.release(given.size(), executable.output_count);
      take_whole(executable.tensors.data(), given);
    }
  }

  /// Whether these are the very tensors that are held. It may miss those that are large or strided.
  template <class Tensors>
  WEFT_INLINE static bool are_held(const detail::Operand* held, const Tensors& given) {
    WEFT_UNROLL_IF_SHORT
    for (const auto& tensor : given) {
      if (tensor.data() != held->data || !detail::have_one_key(tensor.desc(), held->desc)) {
        return false;
      }
      ++held;
    }
    return true;
  }

  /// Gives false, and stops, at a tensor whose descriptor is not the one that was accepted.
  template <class Tensors>
  WEFT_INLINE static bool take_addresses(detail::Operand* held, const Tensors& given) {
    WEFT_UNROLL_IF_SHORT
    for (const auto& tensor : given) {
      if (tensor.desc() != held->desc) [[unlikely]] {
        return false;
      }
      (held++)->data = const_cast<void*>(static_cast<const void*>(tensor.data()));
    }
    return true;
  }

  template <class Tensors>
  static void take_whole(detail::Operand* held, const Tensors& given) {
    for (const auto& tensor : given) {
      held->desc = tensor.desc();
      (held++)->data = const_cast<void*>(static_cast<const void*>(tensor.data()));
    }
  }

  std::unique_ptr<detail::Executable> executable_;
};

inline detail::Executable& detail::executable_of(Session& session) {
  return *session.executable_;
}

}  // namespace weft
