// A program that is ready for a device: its OpenCL C, its kernels' arguments and its launches.
#pragma once

#include <string>
#include <vector>

#include <weft/core/config.hpp>

namespace weft::detail::gpu {

/// Work-items in a work-group, unless a kernel has a reason of its own or the driver allows fewer.
inline constexpr Index usual_group_size = 256;
inline constexpr Index least_group_size = 16;

/// Says what memory one argument stands for. All kernels of a program take the same arguments.
struct Binding {
  enum class Kind { input, output, scratch, fault, packed, table };

  Kind kind;
  /// Among the problem's inputs, or among its outputs. A packed form has its input's.
  std::size_t index = 0;
  bool is_read = true;
  Index bytes = 0;  ///< Unless it is an operand.
  std::string content =
      {};  ///< A table's bytes, or what tells a packed form from its input's others.

  [[nodiscard]] bool is_operand() const { return kind == Kind::input || kind == Kind::output; }
};

struct Launch {
  std::string kernel;
  Index groups;
  Index items;         ///< In each group.
  bool packs = false;  ///< Whether it writes the program's packed form.
};

/// What a device needs to run a program, besides its text.
struct Commands {
  std::vector<Binding> bindings;
  std::vector<Launch> launches;
  std::vector<Index> numbers;       ///< Those that are not compiled in.
  std::vector<const char*> faults;  ///< The message for fault code 1, for code 2, and so on.
  Index scratch_bytes = 0;
};

struct Program {
  std::string text;
  Commands commands;
};

}  // namespace weft::detail::gpu
