// Writes the OpenCL program for one problem. A kernel names its operands and its sizes, which
// become macros, and adds OpenCL C that uses them. docs/guide/gpu.md lists what that code can use.
//
// The same OpenCL C serves in two modes, because only the macros differ. For number("COUNT", 100):
//
//   specialised   #define COUNT ((Index)(100L))       the driver folds it; one program per shape
//   general       #define COUNT ((Index)numbers[3])   read at run time; one program for all shapes
#pragma once

#include <bit>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/backends/gpu/device_profile.hpp>
#include <weft/backends/gpu/gemm/tiles.hpp>
#include <weft/backends/gpu/prelude.hpp>
#include <weft/backends/gpu/program.hpp>
#include <weft/core/loop.hpp>
#include <weft/registry/contract.hpp>

namespace weft::detail::gpu {

/// What OpenCL C calls an element type.
struct TypeNames {
  const char* stored;  ///< In memory.
  const char* loaded;  ///< In registers, where halves are floats.
  const char* access;  ///< Which of the prelude's loads and stores convert between the two.
};

inline TypeNames names_of(DType dtype) {
  constexpr TypeNames names[] = {
      {"float", "float", "plain"},    // none
      {"float", "float", "plain"},    // f32
      {"double", "double", "plain"},  // f64
      {"ushort", "float", "f16"},     // f16
      {"ushort", "float", "bf16"},    // bf16
      {"char", "char", "plain"},      // i8
      {"uchar", "uchar", "plain"},    // u8
      {"int", "int", "plain"},        // i32
      {"long", "long", "plain"},      // i64
      {"uchar", "uchar", "bool"},     // boolean
  };
  return names[static_cast<int>(dtype)];
}

template <class Test>
bool has_operand(const Problem& problem, const Test& is_wanted_type) {
  for (const auto operands : {problem.inputs, problem.outputs}) {
    for (const Operand& operand : operands) {
      if (is_wanted_type(operand.desc.dtype())) {
        return true;
      }
    }
  }
  return false;
}

inline bool has_f64(const Problem& problem) {
  return has_operand(problem, [](DType type) { return type == DType::f64; });
}

}  // namespace weft::detail::gpu

namespace weft::gpu {

class ProgramBuilder {
 public:
  /// What is compiled in. The rest is read when it runs, so that one text serves many problems.
  enum class Fixes { nothing, shapes, everything };

  ProgramBuilder(const Problem& problem, const DeviceProfile& device, Fixes fixes = Fixes::shapes,
                 const std::optional<Tiles>& tuned = {})
      : problem_{problem}, device_{device}, fixes_{fixes}, tiles_{tuned} {}

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const DeviceProfile& device() const { return device_; }

  /// The code's GROUP_SIZE: 256, or a smaller power of two if the driver allows no more.
  [[nodiscard]] Index group_size() const {
    const auto allowed = static_cast<std::size_t>(device_.work_group_size);
    return detail::smaller(detail::gpu::usual_group_size,
                           static_cast<Index>(std::bit_floor(allowed)));
  }

  /// The tiles for the program's product: `usual`, unless tuning has set others.
  const Tiles& tiles(const Tiles& usual) { return tiles_ ? *tiles_ : tiles_.emplace(usual); }

  /// What those were, if it has a product.
  [[nodiscard]] const std::optional<Tiles>& tiles() const { return tiles_; }

  /// Gives the code NAME(offset), which is 0 for an absent input, and HAS_NAME.
  void input(const std::string& name, std::size_t index) {
    add_argument(name, {Kind::input, index}, problem_.input(index));
  }

  /// The same, and SET_NAME(offset, value). Say so if it is read before it is written.
  void output(const std::string& name, std::size_t index, bool is_read = false) {
    add_argument(name, {Kind::output, index, is_read}, problem_.output(index));
  }

  /// The same for memory that lasts from the program's first launch to its last.
  void scratch(const std::string& name, DType dtype, const Shape& shape) {
    const TensorDesc desc{dtype, shape};
    commands_.scratch_bytes += desc.bytes();
    add_argument(name, {.kind = Kind::scratch, .bytes = desc.bytes()}, desc);
  }

  /// The same for a rearranged copy of an input, which `kernel` writes from that input alone. If
  /// the input is constant, that is done once, for all plans. A program can have one.
  void packed(const std::string& name, std::size_t index, const TensorDesc& desc,
              std::string kernel, Index items) {
    commands_.scratch_bytes += problem_.is_constant(index) ? 0 : desc.bytes();
    add_argument(name, {Kind::packed, index, true, desc.bytes(), detail::join({name, desc})}, desc);
    if (items > 0) {
      launch(std::move(kernel), items, group_size());
      commands_.launches.back().packs = true;
    }
  }

  /// Gives the code NAME(i), for numbers that the host has worked out. They are not compiled in.
  template <class T>
  void table(const std::string& name, const std::vector<T>& values) {
    const TensorDesc desc{dtype_of<T>, {values.size()}};
    const std::string bytes{reinterpret_cast<const char*>(values.data()),
                            values.size() * sizeof(T)};
    add_argument(name, {Kind::table, 0, true, desc.bytes(), bytes}, desc);
  }

  /// Gives the code NAME(), which makes the run report a fault in the data. Runs then wait.
  void fault(const std::string& name, const char* message) {
    if (commands_.faults.empty()) {
      add_argument("FAULT", {.kind = Kind::fault, .bytes = 4}, {DType::i32, {1}});
    }
    commands_.faults.push_back(message);
    define(name + "()", {"SET_FAULT(0, ", commands_.faults.size(), ")"});
  }

  /// A size, a stride or a switch, of type Index. It counts as part of the shape.
  void number(const std::string& name, Index value) {
    make_index_hold(detail::magnitude(value));
    define(name, {"((Index)", long_text(value, true), ")"});
  }

  /// A value of type long. Only -1, 0 and 1, which tend to switch work off, count as part of the
  /// shape. So another value needs no other program.
  void integer(const std::string& name, Index value) {
    define(name, {long_text(value, value >= -1 && value <= 1)});
  }

  /// A value of type Real, passed as its bits. Likewise, only 0, 1 and the infinities count.
  void real(const std::string& name, double value) {
    const bool is_switch = value == 0 || value == 1 || std::isinf(value);
    if (detail::gpu::has_f64(problem_)) {
      define(name, {"as_double(", long_text(std::bit_cast<Index>(value), is_switch), ")"});
    } else {
      const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
      define(name, {"as_float((uint)", long_text(bits, is_switch), ")"});
    }
  }

  /// NAME(position) is an operand's offset at that position of a loop.
  template <int N>
  void loop(const std::string& name, detail::Loop<N> loop, int operand = 0) {
    std::vector<Axis> axes;
    while (loop.rank() > 0) {
      const auto [size, strides] = loop.take_inner();
      axes.push_back({detail::larger(size, 1), strides[operand]});
    }
    define(name + "(i)", {fixes_ == Fixes::nothing ? offset_from_table(axes) : offset_sum(axes)});
  }

  /// A macro, which is always compiled in.
  void define(const std::string& name, std::initializer_list<detail::MessagePart> text) {
    detail::append(macros_, {"#define ", name, " ", detail::join(text), "\n"});
  }

  /// OpenCL C, with `name` in place of each $.
  void add(std::string_view code, std::string_view name = {}) {
    for (std::size_t at = code.find('$'); at != std::string_view::npos; at = code.find('$')) {
      code_.append(code.substr(0, at)).append(name);
      code.remove_prefix(at + 1);
    }
    code_ += code;
  }

  /// Runs the code's `KERNEL(kernel, items_in_group)`, after those before it. The items are rounded
  /// up to whole groups.
  void launch(std::string kernel, Index items,
              Index items_in_group = detail::gpu::usual_group_size) {
    make_index_hold(items);
    if (items > 0) {
      commands_.launches.push_back(
          {std::move(kernel), detail::divide_up(items, items_in_group), items_in_group});
    }
  }

  /// Runs another program for the same problem, after this one's launches and after any that were
  /// appended before. It has its own arguments, and programs with the same text are built once.
  void append(const ProgramBuilder& other) {
    for (detail::gpu::Program& program : other.programs()) {
      appended_.push_back(std::move(program));
    }
  }

  /// The whole of this program, without those that were appended.
  [[nodiscard]] std::string text() const {
    const char* real_type =
        detail::gpu::has_f64(problem_)
            ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#define Real double\n"
            : "#define Real float\n";
    const char* index_type = needs_long_ ? "typedef long Index;\n" : "typedef int Index;\n";
    return detail::join({real_type, index_type, "#define GROUP_SIZE ", group_size(),
                         "\n#define OPERANDS ", parameters_, "\n#define GIVEN ", arguments_,
                         detail::gpu::prelude, "\n", macros_, code_});
  }

  [[nodiscard]] const detail::gpu::Commands& commands() const { return commands_; }

  /// This program and the appended ones, in order, leaving out any that launches nothing.
  [[nodiscard]] std::vector<detail::gpu::Program> programs() const {
    std::vector<detail::gpu::Program> all;
    if (!commands_.launches.empty()) {
      all.push_back({text(), commands_});
    }
    all.insert(all.end(), appended_.begin(), appended_.end());
    return all;
  }

 private:
  using Kind = detail::gpu::Binding::Kind;

  struct Axis {
    Index size;
    Index stride;
  };

  /// The code's Index is an int, which a GPU is much faster with, while the sum of two fits one.
  void make_index_hold(Index value) { needs_long_ = needs_long_ || value >= Index{1} << 30; }

  /// An expression of type long: a literal, or a place in the `numbers` argument.
  std::string long_text(Index value, bool is_shape) {
    if (fixes_ == Fixes::everything || (fixes_ == Fixes::shapes && is_shape)) {
      return value == INT64_MIN ? "LONG_MIN" : detail::join({"(", value, "L)"});
    }
    commands_.numbers.push_back(value);
    return detail::join({"numbers[", commands_.numbers.size() - 1, "]"});
  }

  /// The offset at position i, with a term for each axis. The axes are innermost first.
  static std::string offset_sum(const std::vector<Axis>& axes) {
    std::string sum = "(0";
    Index positions_inside = 1;
    for (const Axis& axis : axes) {
      if (axis.stride != 0) {
        detail::append(sum, {" + (Index)(i) / ", positions_inside});
        if (&axis != &axes.back()) {
          detail::append(sum, {" % ", axis.size});
        }
        detail::append(sum, {" * ", axis.stride});
      }
      positions_inside *= axis.size;
    }
    return sum + ")";
  }

  /// The same by the prelude's offset_in(). Its table is padded to the largest rank, so that the
  /// places of later numbers, and with them the text, do not depend on the rank.
  std::string offset_from_table(const std::vector<Axis>& axes) {
    std::vector<Index>& numbers = commands_.numbers;
    const std::size_t table = numbers.size();
    numbers.push_back(std::ssize(axes));
    for (const Axis& axis : axes) {
      numbers.insert(numbers.end(), {axis.size, axis.stride});
    }
    numbers.resize(table + 1 + 2 * max_rank);
    return detail::join({"offset_in(numbers + ", table, ", i)"});
  }

  /// Adds a buffer and an offset to the kernels' parameters, and the macros that reach through
  /// them.
  void add_argument(const std::string& name, const detail::gpu::Binding& binding,
                    const TensorDesc& desc) {
    const bool is_input = binding.kind == Kind::input || binding.kind == Kind::table;
    const DType dtype = desc.present() ? desc.dtype() : problem_.output(0).dtype();
    const auto [stored, loaded, access] = detail::gpu::names_of(dtype);
    make_index_hold(desc.count());
    make_index_hold(desc.span_bytes() / detail::larger(size_of(desc.dtype()), 1));

    commands_.bindings.push_back(binding);
    detail::append(parameters_, {", __global ", is_input ? "const " : "", stored, "* ", name,
                                 "_data, long ", name, "_first"});
    detail::append(arguments_, {", ", name, "_data, ", name, "_first"});

    const std::string address = name + "_ADDRESS(i)";
    number("HAS_" + name, desc.present());
    define(name + "_TYPE", {loaded});
    define(address, {"(", name, "_data + ", name, "_first + (i))"});
    define(name + "(i)", {"(HAS_", name, " ? load_", access, "(", address, ") : 0)"});
    define(name + "_FOUR(i)", {"load4_", access, "(", stored, ", ", address, ")"});
    if (!is_input) {
      define("SET_" + name + "(i, v)", {"store_", access, "(", address, ", v)"});
      define("SET_" + name + "_FOUR(i, v)",
             {"store4_", access, "(", stored, ", ", address, ", v)"});
    }
  }

  const Problem& problem_;
  const DeviceProfile& device_;
  Fixes fixes_;
  std::optional<Tiles> tiles_;
  bool needs_long_ = false;
  std::string parameters_ = "__constant long* numbers";
  std::string arguments_ = "numbers";
  std::string macros_;
  std::string code_;
  detail::gpu::Commands commands_;
  std::vector<detail::gpu::Program> appended_;
};

/// The released name, which programs may use.
using Source = ProgramBuilder;

}  // namespace weft::gpu

namespace weft::detail::gpu {

using weft::gpu::DeviceProfile;
using weft::gpu::ProgramBuilder;

}  // namespace weft::detail::gpu
