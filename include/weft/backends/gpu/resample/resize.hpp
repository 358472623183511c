// Resize, along up to three axes. The host works out each axis's taps and their weights in f64, as
// the reference does, and a work-item blends them for one element of the result.
#pragma once

#include <string>
#include <vector>

#include <weft/backends/gpu/element_maps.hpp>
#include <weft/ops/resample/resize.hpp>

namespace weft::detail::gpu {

/// The tables have a row of TAPS_n entries for each index of y along side n, from ROWS_n on. A
/// source of -1 is outside x.
inline constexpr std::string_view resize_code = R"(
#define ROW(n) (ROWS_##n + INDEX_##n(ITEM) * TAPS_##n)
#define OFFSET(n, entry) ((Index)SOURCES(entry) * STRIDE_##n)

KERNEL(resize, GROUP_SIZE) {
  if (ITEM >= COUNT) {
    return;
  }
  const Index row_0 = ROW(0), row_1 = ROW(1), row_2 = ROW(2), from = X_AT(ITEM);
  if (SOURCES(row_0) < 0 || SOURCES(row_1) < 0 || SOURCES(row_2) < 0) {
    SET_Y(Y_AT(ITEM), EXTRAPOLATION);
    return;
  }
  if (COPIES) {
    RAW(Y, Y_AT(ITEM)) = RAW(X, from + OFFSET(0, row_0) + OFFSET(1, row_1) + OFFSET(2, row_2));
    return;
  }
  Real sum = 0;
  for (Index i = row_0; i < row_0 + TAPS_0; ++i) {
    Real plane = 0;
    for (Index j = row_1; j < row_1 + TAPS_1; ++j) {
      Real line = 0;
      for (Index k = row_2; k < row_2 + TAPS_2; ++k) {
        line = fma(WEIGHTS(k), (Real)X(from + OFFSET(0, i) + OFFSET(1, j) + OFFSET(2, k)), line);
      }
      plane = fma(WEIGHTS(j), line, plane);
    }
    sum = fma(WEIGHTS(i), plane, sum);
  }
  SET_Y(Y_AT(ITEM), sum);
}
)";

inline constexpr int resized_sides = 3;

inline ResizeAxis resize_axis(const Problem& problem, int axis) {
  return {problem.attributes<ResizeAttributes>(), problem.input(0), axis};
}

inline std::vector<int> resized_axes(const Problem& problem) {
  std::vector<int> axes;
  for (int axis = 0; axis < problem.input(0).rank(); ++axis) {
    if (!resize_axis(problem, axis).is_unchanged()) {
      axes.push_back(axis);
    }
  }
  return axes;
}

/// The rows of all the sides, one after another.
struct TapTables {
  std::vector<Index> sources;
  std::vector<double> weights;

  void add(const ResizeAxis& along) {
    for (Index output = 0; output < along.outputs; ++output) {
      const bool is_outside = along.is_outside(output);
      const ResizeTaps taps = is_outside ? ResizeTaps{} : along.taps(output);
      for (Index tap = 0; tap < along.tap_count(); ++tap) {
        sources.push_back(is_outside ? -1 : along.source(taps, tap));
        weights.push_back(along.copies() ? 1 : along.weight(taps, tap) / taps.total);
      }
    }
  }
};

inline void describe_resize(const Problem& problem, ProgramBuilder& program) {
  const auto& attributes = problem.attributes<ResizeAttributes>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output(0);
  program.input("X", 0);
  program.output("Y", 0);
  add_raw_elements(program);
  add_offsets(program, "Y_AT", y.shape(), y);
  add_map(program, "X_AT", y.shape(),
          [&](int axis) { return resize_axis(problem, axis).is_unchanged() ? x.stride(axis) : 0; });

  // A side that is not needed is an axis of one element, which does not change.
  std::vector<int> axes = resized_axes(problem);
  const bool copies = axes.empty() || attributes.mode == Interpolation::nearest;
  axes.resize(resized_sides, max_rank);
  TapTables tables;
  for (int side = 0; side < resized_sides; ++side) {
    const ResizeAxis along = resize_axis(problem, axes[side]);
    add_index(program, join({"INDEX_", side}), y.shape(), axes[side]);
    program.number(join({"ROWS_", side}), std::ssize(tables.sources));
    program.number(join({"TAPS_", side}), along.tap_count());
    program.number(join({"STRIDE_", side}), x.stride(axes[side]));
    tables.add(along);
  }
  program.table("SOURCES", tables.sources);
  if (has_f64(problem)) {
    program.table("WEIGHTS", tables.weights);
  } else {
    program.table("WEIGHTS", std::vector<float>(tables.weights.begin(), tables.weights.end()));
  }
  program.real("EXTRAPOLATION", attributes.extrapolation_value);
  program.number("COPIES", copies);
  program.number("COUNT", y.count());
  program.add(resize_code);
  program.launch("resize", y.count(), program.group_size());
}

inline const char* declines_resize(const Problem& problem, const DeviceProfile& /*device*/) {
  constexpr Index most_taps = Index{1}
                              << 22;  // In one side's table, which takes 12 bytes for each.
  const auto& attributes = problem.attributes<ResizeAttributes>();
  const bool only_copies = attributes.mode == Interpolation::nearest &&
                           attributes.transform != CoordinateTransform::tf_crop_and_resize;
  if (!only_copies && !is_floating(problem.input(0).dtype())) {
    return "it does not round to integers";
  }
  const std::vector<int> axes = resized_axes(problem);
  for (const int axis : axes) {
    if (const ResizeAxis along = resize_axis(problem, axis);
        along.outputs > most_taps / along.tap_count()) {
      return "an axis has too many taps for a table";
    }
  }
  return axes.size() > resized_sides ? "more than three axes change" : nullptr;
}

inline std::vector<Recipes> resize_recipes() {
  return {{&resize_contract, {{"resize.any.tables.gpu", describe_resize, declines_resize}}}};
}

}  // namespace weft::detail::gpu
