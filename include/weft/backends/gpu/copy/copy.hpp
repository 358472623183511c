// The operators that only move elements. Each is one or more strided copies.
//
// Memory is fast when neighbouring work-items touch neighbouring elements. In a transpose they
// cannot do that on both sides at once, so a work-group passes a 32 x 32 tile through local memory:
//
//      input                local memory              output
//      a b c -> read axis      a b c                  a d g -> write axis
//      d e f           ==>     d e f          ==>     b e h
//      g h i                   g h i                  c f i
//
// The read axis is the one that is contiguous in the input, and the write axis in the output. Any
// other copy has a work-item for each element.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include <weft/backends/gpu/recipe.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/copy/reorder.hpp>

namespace weft::detail::gpu {

/// $ is the copy's name. A tile's rows are padded to 33, which spreads a column over all the banks.
inline constexpr std::string_view copy_code = R"(
KERNEL(copy_$, GROUP_SIZE) {
  __local TO_$_STORED tile[32][33];
  // This does not return early: a barrier follows, and TILED may be read at run time.
  if (!TILED_$) {
    if (ITEM < COUNT_$) {
      *TO_$(TO_AT_$(ITEM)) = *FROM_$(FROM_AT_$(ITEM));
    }
  }
  const Index across = DIVIDE_UP(WRITE_LENGTH_$, 32), down = DIVIDE_UP(READ_LENGTH_$, 32);
  const Index first_written = GROUP % across * 32, first_read = GROUP / across % down * 32;
  const Index plane = GROUP / across / down;
  for (int i = ITEM_IN_GROUP; TILED_$ && i < 32 * 32; i += GROUP_SIZE) {
    const int slow = i / 32, fast = i % 32;
    const Index read = first_read + fast, written = first_written + slow;
    if (read < READ_LENGTH_$ && written < WRITE_LENGTH_$) {
      tile[slow][fast] = *FROM_$(FROM_AT_$(plane) + read + written * FROM_STRIDE_$);
    }
  }
  BARRIER;
  for (int i = ITEM_IN_GROUP; TILED_$ && i < 32 * 32; i += GROUP_SIZE) {
    const int slow = i / 32, fast = i % 32;
    const Index read = first_read + slow, written = first_written + fast;
    if (read < READ_LENGTH_$ && written < WRITE_LENGTH_$) {
      *TO_$(TO_AT_$(plane) + read * TO_STRIDE_$ + written) = tile[fast][slow];
    }
  }
}
)";

/// `from` and `to` name operands of the program. Each axis has its stride in both, and the origins
/// are the offsets of the first element.
struct StridedCopy {
  std::string from;
  std::string to;
  std::vector<Loop<2>::Axis> axes;
  Index from_origin = 0;
  Index to_origin = 0;
};

/// The program must have both operands already, and they must be of the first output's type.
inline void add_copy(ProgramBuilder& program, StridedCopy copy) {
  std::ranges::stable_sort(copy.axes, std::greater{},
                           [](const auto& axis) { return magnitude(axis.strides[1]); });
  Loop<2> loop;
  for (const auto& [size, strides] : copy.axes) {
    loop.add(size, strides);
  }
  // The write axis is the innermost. The planes are the axes besides it and the read axis.
  Loop<2> rest = loop;
  const Loop<2>::Axis written = rest.take_inner();
  Loop<2>::Axis read;
  Loop<2> planes;
  while (rest.rank() > 0) {
    const Loop<2>::Axis axis = rest.take_inner();
    if (axis.strides[0] == 1 && read.size == 1) {
      read = axis;
    } else {
      planes.add(axis.size, axis.strides);
    }
  }
  const bool transposes = written.strides[1] == 1 && written.strides[0] != 1;
  const bool tiled = transposes && smaller(read.size, written.size) >= 8;
  const Index tiles = planes.count() * divide_up(read.size, 32) * divide_up(written.size, 32);

  const std::string name = copy.from + "_" + copy.to;
  program.number("FROM_ORIGIN_" + name, copy.from_origin);
  program.number("TO_ORIGIN_" + name, copy.to_origin);
  program.define("FROM_" + name + "(i)", {copy.from, "_ADDRESS(FROM_ORIGIN_", name, " + (i))"});
  program.define("TO_" + name + "(i)", {copy.to, "_ADDRESS(TO_ORIGIN_", name, " + (i))"});
  program.define("TO_" + name + "_STORED", {names_of(program.problem().output(0).dtype()).stored});
  program.number("TILED_" + name, tiled);
  program.number("COUNT_" + name, loop.count());
  program.number("READ_LENGTH_" + name, larger(read.size, 1));
  program.number("WRITE_LENGTH_" + name, larger(written.size, 1));
  program.number("FROM_STRIDE_" + name, written.strides[0]);
  program.number("TO_STRIDE_" + name, read.strides[1]);
  program.loop("FROM_AT_" + name, tiled ? planes : loop, 0);
  program.loop("TO_AT_" + name, tiled ? planes : loop, 1);
  program.add(copy_code, name);
  program.launch("copy_" + name, tiled ? tiles * program.group_size() : loop.count(),
                 program.group_size());
}

/// The axes of `shape`, with the strides that these two have along them.
inline std::vector<Loop<2>::Axis> axes_of(const Shape& shape, const TensorDesc& from,
                                          const TensorDesc& to) {
  std::vector<Loop<2>::Axis> axes;
  axes.reserve(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes.push_back({shape[axis], {from.stride(axis), to.stride(axis)}});
  }
  return axes;
}

/// From the first input to the first output. `adjust(copy)` is given a plain copy to change.
template <class Adjust>
void add_one_copy(ProgramBuilder& program, const Adjust& adjust) {
  const Problem& problem = program.problem();
  program.input("X", 0);
  program.output("Y", 0);
  StridedCopy copy{"X", "Y",
                   axes_of(problem.output(0).shape(), problem.input(0), problem.output(0))};
  adjust(copy);
  add_copy(program, copy);
}

inline void describe_copy(const Problem& /*problem*/, ProgramBuilder& program) {
  add_one_copy(program, [](StridedCopy& /*copy*/) {});
}

inline void describe_permute(const Problem& problem, ProgramBuilder& program) {
  add_one_copy(program, [&](StridedCopy& copy) {
    for (int axis = 0; axis < std::ssize(copy.axes); ++axis) {
      copy.axes[axis].strides.of[0] = problem.input(0).stride(permuted_axis(problem, axis));
    }
  });
}

inline void describe_slice(const Problem& problem, ProgramBuilder& program) {
  add_one_copy(program, [&](StridedCopy& copy) {
    for (int axis = 0; axis < std::ssize(copy.axes); ++axis) {
      const SlicedAxis sliced{problem, axis};
      copy.from_origin += sliced.first * problem.input(0).stride(axis);
      copy.axes[axis].strides.of[0] *= sliced.step;
    }
  });
}

inline void describe_reorder(const Problem& problem, ProgramBuilder& program) {
  add_one_copy(program, [&](StridedCopy& copy) {
    ReorderShape shape{problem};
    copy.axes = {shape.channels};
    while (shape.pixels.rank() > 0) {
      copy.axes.push_back(shape.pixels.take_inner());
    }
  });
}

/// A program has a kernel and two arguments for each part that it copies. Beyond a few parts it is
/// slow to build, and OpenCL promises room for the arguments of only about 60.
inline constexpr std::size_t most_parts_in_a_program = 8;

/// For concat and split. `add_whole(program)` gives a program the undivided tensor, and
/// `add_part(program, name, index)` one part and its copy. A short list is one program. In a long
/// one each part gets a program of its own with nothing compiled in, so that they all have the same
/// text, and the driver builds it once.
template <class AddWhole, class AddPart>
void add_parts(ProgramBuilder& program, std::span<const Operand> parts, const AddWhole& add_whole,
               const AddPart& add_part) {
  const bool is_short = parts.size() <= most_parts_in_a_program;
  if (is_short) {
    add_whole(program);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].desc.present()) {
      continue;
    }
    if (is_short) {
      add_part(program, join({"PART", i}), i);
    } else {
      ProgramBuilder own{program.problem(), program.device(), ProgramBuilder::Fixes::nothing};
      add_whole(own);
      add_part(own, "PART", i);
      program.append(own);
    }
  }
}

inline void describe_concat(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& y = problem.output(0);
  const int axis = problem.attributes<AxisAttributes>().axis;
  Index begin = 0;
  const auto add_whole = [](ProgramBuilder& into) { into.output("Y", 0); };
  const auto add_part = [&](ProgramBuilder& into, const std::string& name, std::size_t index) {
    const TensorDesc& x = problem.input(index);
    into.input(name, index);
    add_copy(into, {name, "Y", axes_of(x.shape(), x, y), 0, begin * y.stride(axis)});
    begin += x.size(axis);
  };
  add_parts(program, problem.inputs, add_whole, add_part);
}

inline void describe_split(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& x = problem.input(0);
  const int axis = problem.attributes<SplitAttributes>().axis;
  const auto add_whole = [](ProgramBuilder& into) { into.input("X", 0); };
  const auto add_part = [&](ProgramBuilder& into, const std::string& name, std::size_t index) {
    const TensorDesc& y = problem.output(index);
    const Index begin = split_part(problem, static_cast<Index>(index)).begin;
    into.output(name, index);
    add_copy(into, {"X", name, axes_of(y.shape(), x, y), begin * x.stride(axis)});
  };
  add_parts(program, problem.outputs, add_whole, add_part);
}

inline std::vector<Recipes> copy_recipes() {
  return {{&copy_contract, {{"copy.any.tiles.gpu", describe_copy}}},
          {&permute_contract, {{"permute.any.tiles.gpu", describe_permute}}},
          {&slice_contract, {{"slice.any.tiles.gpu", describe_slice}}},
          {&reorder_contract, {{"reorder.any.tiles.gpu", describe_reorder}}},
          {&concat_contract, {{"concat.any.tiles.gpu", describe_concat}}},
          {&split_contract, {{"split.any.tiles.gpu", describe_split}}}};
}

}  // namespace weft::detail::gpu
