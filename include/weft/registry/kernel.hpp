// The one interface that every kernel has. docs/internals/extending.md walks through it.
#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>

#include <weft/platform/isa.hpp>
#include <weft/registry/checks.hpp>
#include <weft/runtime/executor.hpp>

namespace weft {

namespace detail {
class Accelerator;
}

/// What a kernel works out from the shapes, once, for its runs to use.
class KernelPlan {
 public:
  int threads = 1;                       ///< Given: the most parts that a run may divide into.
  bool packed = false;                   ///< Given: whether runs get packed weights.
  Index cache_bytes = 0;                 ///< Given: the size of one core's L2 cache.
  ByteCount workspace_bytes = 0;         ///< To set: the scratch memory that a run needs.
  ByteCount device_workspace_bytes = 0;  ///< What a device's kernel takes of its memory.

  /// Keeps a struct for the runs. It is held in place, so that planning need not allocate.
  template <class T, class... Arguments>
  WEFT_INLINE T& emplace(const Arguments&... arguments) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof state_ &&
                  alignof(T) <= 16);
    return *new (state_) T{arguments...};
  }

  template <class T>
  [[nodiscard]] WEFT_INLINE const T& state() const {
    return *std::launder(reinterpret_cast<const T*>(state_));
  }

 private:
  alignas(16) std::byte state_[2048];
};

/// What a running kernel is handed.
struct Call : Problem {
  const void* packed = nullptr;    ///< If set, the packed input's own data is not to be read.
  std::byte* workspace = nullptr;  ///< Aligned to 64 bytes; its contents are arbitrary.
  Executor* executor = nullptr;    ///< For parallel_for.
  void* kernel_data = nullptr;     ///< Kernel::data.
  KernelPlan plan;

  template <class T>
  [[nodiscard]] WEFT_INLINE T* output_data(std::size_t i) const {
    return static_cast<T*>(outputs[i].data);
  }

  template <class T>
  [[nodiscard]] TensorView<const T> input_view(std::size_t i) const {
    return input(i).present() ? TensorView<const T>{input_data<T>(i), input(i)}
                              : TensorView<const T>{};
  }

  template <class T>
  [[nodiscard]] TensorView<T> output_view(std::size_t i) const {
    return output(i).present() ? TensorView<T>{output_data<T>(i), output(i)} : TensorView<T>{};
  }
};

namespace detail {

/// Makes up for a packing that rounds: see backends/cpu/copy/corrections.hpp. Counts are of words
/// of four bytes.
struct Corrector {
  /// Writes what turns `near` into `exact`, and gives its size. That is 0 if it would not be
  /// smaller than `exact`, which is how much room there is.
  ByteCount (*find)(const void* exact, const void* near, Index count, std::byte* to) noexcept;
  void (*apply)(const std::byte* corrections, Index count, void* near) noexcept;
};

}  // namespace detail

/// Rearranges one constant input for a kernel. The result depends on that input, the attributes and
/// the precision alone, and is shared by every shape, and by every kernel with this Packing.
struct Packing {
  std::size_t input = 0;
  /// The packed size, or 0 to leave this input as it is.
  ByteCount (*bytes)(const Problem& problem) = nullptr;
  void (*pack)(const Problem& problem, void* packed) = nullptr;
  /// Optional. Writes the input back with its descriptor's strides, so it need not be kept as well.
  void (*unpack)(const Problem& problem, const void* packed, void* plain) = nullptr;
  bool for_any_precision = false;  ///< Whether one result serves them all.
  /// Whether it only moves elements of four bytes, and pads with zeros. Then it needs no `unpack`.
  bool only_moves = false;
  /// Set if `unpack` gives FP32 elements back only nearly. The differences are then kept too.
  const detail::Corrector* corrector = nullptr;
  /// With `for_any_precision`: whether Precision::reproducible needs a result of its own after all.
  bool has_reproducible_form = false;
};

/// What a run on one thread would take.
struct Estimate {
  double cycles = 0;
  ByteCount workspace_bytes = 0;
};

/// Only `name` and `run` are required.
struct Kernel {
  const char* name = nullptr;  ///< By convention `operator.type.method.instruction_set`.
  const char* backend = "user";

  /// Null to accept a problem, or else a constant text that says why not.
  const char* (*declines)(const Problem& problem) = nullptr;
  /// Null, or a constant text that says why a later kernel is likely to be faster. Tuning, or
  /// forcing this kernel, overrules it.
  const char* (*defers)(const Problem& problem) = nullptr;
  /// Optional. Neighbours in a list that have one, and the same back end and vector width, are
  /// chosen among by it and not by their order.
  Estimate (*estimate)(const Problem& problem) = nullptr;
  const Packing* packing = nullptr;
  void (*plan)(const Problem& problem, KernelPlan& plan) = nullptr;
  /// Writes every output element. It does not allocate, lock or call the system.
  RunStatus (*run)(const Call& call) noexcept = nullptr;

  void* data = nullptr;                              ///< For the hooks and the runs.
  void (*set_up)(void* data) = nullptr;              ///< Called on registration.
  void (*tear_down)(void* data) noexcept = nullptr;  ///< Called when the context ends.

  Isa isa = Isa::portable;
  const char* unavailable = nullptr;      ///< Why it cannot run in this process at all, or null.
  detail::Accelerator* device = nullptr;  ///< Where it runs, unless that is the host.

  /// For Precision::reproducible, and a problem that it accepts: null if it gives the reference's
  /// bits on every processor, or else why not. Without this, only a reference takes that precision.
  const char* (*unless_reproducible)(const Problem& problem) = nullptr;
};

/// A Kernel::unless_reproducible for one that is exact, or always keeps its order of arithmetic.
inline const char* always_reproducible(const Problem& /*problem*/) {
  return nullptr;
}

/// A contract with its own kernels: fastest first, reference last. Both outlive every context.
struct Operator {
  const Contract* contract = nullptr;
  std::span<const Kernel> kernels = {};
};

namespace detail {

/// One instruction set's vectorised kernels: a list for each operator.
using KernelTable = std::span<const std::span<const Kernel>>;

/// For a family's list: an operator whose one portable kernel is its reference.
constexpr Operator with_reference(const Contract& contract, const Kernel& reference) {
  return {&contract, {&reference, 1}};
}

/// Builds a kernel's name at compile time from text and small numbers.
struct KernelName {
  char text[48] = {};

  template <class... Parts>
  consteval explicit KernelName(Parts... parts) {
    char* end = text;
    (write(end, parts), ...);
  }

 private:
  static consteval void write(char*& end, const char* part) {
    while (*part != '\0') {
      *end++ = *part++;
    }
  }
  static consteval void write(char*& end, Index below_100) {
    if (below_100 >= 10) {
      *end++ = static_cast<char>('0' + below_100 / 10);
    }
    *end++ = static_cast<char>('0' + below_100 % 10);
  }
};

/// A reason too dull to show, unless no kernel accepts.
constexpr const char* for_other_types = "it is for other element types";

constexpr const char* for_other_precisions = "the precision does not allow it";
constexpr const char* for_other_orders = "its order of arithmetic is not the reproducible one";

/// The contracts make the operands' types agree, so the first one speaks for all.
WEFT_INLINE const char* unless_f32(const Problem& problem) {
  return problem.input(0).dtype() == DType::f32 ? nullptr : "it takes f32 only";
}

}  // namespace detail
}  // namespace weft
