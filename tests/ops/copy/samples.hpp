// Random problems for the operators that move elements, in every type.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "../random_images.hpp"
#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline weft::Dims some_axes(Sample& s, int rank) {
  weft::Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(s.random.one_in(2) ? axis : axis - rank);
    std::swap(axes[axis], axes[static_cast<int>(s.random.between(0, axis))]);
  }
  return axes;
}

inline void copy_sample(Sample& s) {
  add_any_input(s);
  if (s.contract == weft::permute_operator().contract && !s.random.one_in(8)) {
    s.attributes = weft::PermuteAttributes{some_axes(s, s.inputs[0].desc().rank())};
  }
  s.add_inferred_output();
}

inline void slice_sample(Sample& s) {
  add_any_input(s);
  weft::SliceAttributes attributes;
  for (const Index axis : some_axes(s, s.inputs[0].desc().rank())) {
    if (s.random.one_in(2)) {
      const Index size = s.inputs[0].desc().size(static_cast<int>(axis));
      const Index step = s.large ? -1 : s.random.among({1, 1, 2, 3, -1, -2});
      const Index low = s.large ? INT64_MIN : s.random.between(-size - 2, size / 2);
      const Index high = s.large || s.random.one_in(3) ? INT64_MAX : s.random.between(-2, size + 2);
      attributes.axes.push_back(axis);
      attributes.steps.push_back(step);
      attributes.starts.push_back(step > 0 ? low : high);
      attributes.ends.push_back(step > 0 ? high : low);
    }
  }
  s.attributes = attributes;
  s.add_inferred_output();
}

/// Now and then more than the eight parameters that a contract can list.
inline Index some_part_count(Sample& s) {
  return !s.large && s.random.one_in(4) ? s.random.between(9, 20) : s.random.between(1, 8);
}

inline void concat_sample(Sample& s) {
  int axis = 0;
  weft::Shape shape = some_shape_with_axis(s, axis);
  const weft::DType type = some_type(s, Domain::any);
  for (Index parts = some_part_count(s); parts > 0; --parts) {
    add_some_input(s, type, shape);
    shape[axis] = s.edge(s.large ? 2 : 9);
  }
  s.attributes = weft::AxisAttributes{s.random.one_in(2) ? axis : axis - shape.rank()};
  s.add_inferred_output();
}

inline void split_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  add_some_input(s, some_type(s, Domain::any), shape);
  weft::SplitAttributes attributes{.axis = axis - shape.rank(),
                                   .parts = s.large ? s.random.between(1, 2) : some_part_count(s)};
  for (Index part = 1, left = shape[axis]; s.integers && part <= attributes.parts; ++part) {
    left -=
        attributes.sizes.emplace_back(part == attributes.parts ? left : s.random.between(0, left));
  }
  s.attributes = attributes;
  for (int part = 0; part < attributes.parts; ++part) {
    s.add_inferred_output(part);
  }
}

inline void gather_sample(Sample& s) {
  int axis = 0;
  weft::Shape shape = some_shape_with_axis(s, axis);
  shape[axis] = std::max<Index>(shape[axis], 1);
  add_some_input(s, some_type(s, Domain::any), shape);
  const weft::Shape choices[] = {{shape[axis]}, {}, {s.edge(20)}, {2, 3}};
  s.add_values(
      {s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64,
       choices[s.random.between(0, s.large ? 0 : 3)]},
      [&] { return static_cast<double>(s.random.between(-shape[axis], shape[axis] - 1)); });
  s.attributes = weft::AxisAttributes{s.random.one_in(2) ? axis : axis - shape.rank()};
  s.add_inferred_output();
}

/// How many elements the axes from `first` on have.
inline Index rest_of(const weft::Shape& shape, int first) {
  return std::accumulate(shape.begin() + first, shape.end(), Index{1}, std::multiplies{});
}

/// x, and rows of indices into it. Gives the number of batch axes.
inline int add_x_and_index_rows(Sample& s, weft::DType type, bool has_batch_axes) {
  int batch_axes = 0;
  weft::Shape shape = some_shape_with_axis(s, batch_axes);
  batch_axes = has_batch_axes && !s.large ? batch_axes : 0;
  const auto indexed_axes = static_cast<int>(s.random.between(1, shape.rank() - batch_axes));
  for (int axis = batch_axes; axis < batch_axes + indexed_axes; ++axis) {
    shape[axis] = std::max<Index>(shape[axis], 1);
  }
  add_some_input(s, type, shape);

  weft::Shape indices;
  for (int axis = 0; axis < batch_axes; ++axis) {
    indices.push_back(shape[axis]);
  }
  if (s.large) {
    indices.push_back(
        std::min<Index>(30'000, s.inputs[0].count() * 2 / rest_of(shape, indexed_axes)));
  }
  for (Index more = s.large ? 0 : s.random.between(0, 2); more > 0; --more) {
    indices.push_back(s.edge(4));
  }
  indices.push_back(indexed_axes);
  // With small integers a row may be broadcast, and one index must then suit each axis.
  const Index shortest =
      *std::min_element(shape.begin() + batch_axes, shape.begin() + batch_axes + indexed_axes);
  int place = 0;
  s.add_values({s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64, indices}, [&] {
    const Index size = s.integers ? shortest : shape[batch_axes + place++ % indexed_axes];
    return static_cast<double>(s.random.between(-size, size - 1));
  });
  return batch_axes;
}

inline void gather_nd_sample(Sample& s) {
  s.attributes = weft::GatherNdAttributes{add_x_and_index_rows(s, some_type(s, Domain::any), true)};
  s.add_inferred_output();
}

/// x, and indices along one of its axes, which it gives.
inline int add_x_and_element_indices(Sample& s, weft::DType type) {
  int along = 0;
  weft::Shape shape = some_shape_with_axis(s, along);
  along = s.large ? shape.rank() - 1 : along;
  shape[along] = std::max<Index>(shape[along], 1);
  add_some_input(s, type, shape);
  weft::Shape indices = shape;
  for (int axis = 0; !s.large && axis < shape.rank(); ++axis) {
    indices[axis] =
        axis == along ? s.edge(20) : shape[axis] - (shape[axis] > 1 && s.random.one_in(3) ? 1 : 0);
  }
  s.add_values({s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64, indices}, [&] {
    return static_cast<double>(s.random.between(-shape[along], shape[along] - 1));
  });
  return s.random.one_in(2) ? along : along - shape.rank();
}

inline void gather_elements_sample(Sample& s) {
  s.attributes = weft::AxisAttributes{add_x_and_element_indices(s, some_type(s, Domain::any))};
  s.add_inferred_output();
}

/// Indices repeat often. So that the result is exact, sums are of small integers, and products of
/// 1, -1 and 0.
inline void scatter_sample(Sample& s) {
  using enum weft::ScatterReduction;
  const weft::DType type = some_type(s, Domain::any);
  const Index last = s.large || type == weft::DType::boolean ? 4 : 5;
  weft::ScatterAttributes attributes{.reduction = static_cast<weft::ScatterReduction>(
                                         s.random.one_in(3) ? 0 : s.random.between(0, last))};
  s.integers = s.integers || attributes.reduction == add;
  weft::Shape updates;
  if (s.contract == weft::scatter_nd_operator().contract) {
    add_x_and_index_rows(s, type, false);
    weft::detail::Operand given[] = {s.inputs[0], s.inputs[1]};
    updates = weft::detail::shape_named_by_rows("a sample", {given, {}}, 0);
  } else {
    attributes.axis = add_x_and_element_indices(s, type);
    updates = s.inputs[1].desc().shape();
  }
  s.add_values({type, updates}, [&] {
    const double value = some_value(s, type, true);
    return attributes.reduction == mul && is_floating(type) ? std::trunc(std::fmod(value, 2))
                                                            : value;
  });
  s.attributes = attributes;
  s.add_inferred_output();
}

inline void tensor_scatter_sample(Sample& s) {
  const weft::DType type = some_type(s, Domain::any);
  weft::Shape shape{s.edge(3), s.edge(9), s.edge(9), s.edge(20)};
  shape = s.large ? weft::Shape{2, 4, 300, 64} : shape;
  const weft::TensorScatterAttributes attributes{static_cast<int>(s.random.between(1, 3)),
                                                 s.random.one_in(2)};
  const Index size = shape[attributes.axis];
  add_some_input(s, type, shape);
  shape[attributes.axis] = s.random.between(0, size);
  add_some_input(s, type, shape);
  if (!s.random.one_in(4)) {
    s.add_values({weft::DType::i64, {shape[0]}}, [&] {
      return static_cast<double>(attributes.circular
                                     ? s.random.between(-50, 50)
                                     : s.random.between(0, size - shape[attributes.axis]));
    });
  }
  s.attributes = attributes;
  s.add_inferred_output();
}

inline void tile_sample(Sample& s) {
  const weft::Shape shape = some_shape(s);
  add_some_input(s, some_type(s, Domain::any), shape);
  weft::TileAttributes attributes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    attributes.repeats.push_back(s.large ? 1 + axis % 2 : s.random.among({0, 1, 1, 1, 1, 2, 2, 3}));
  }
  s.attributes = attributes;
  s.add_inferred_output();
}

/// For depth_to_space and space_to_depth.
inline void pixel_block_sample(Sample& s) {
  const Index block = s.large ? s.random.between(2, 3) : s.random.between(1, 5);
  const bool is_deep = s.contract == weft::depth_to_space_operator().contract;
  const Index channels = (s.large ? 3 : s.edge(3)) * (is_deep ? block * block : 1);
  const Index rows = (s.large ? 70 : s.edge(3)) * (is_deep ? 1 : block);
  const Index columns = (s.large ? 91 : s.edge(40)) * (is_deep ? 1 : block);
  const Index images = s.large ? 1 : s.edge(2);
  const weft::DType type = some_type(s, Domain::any);
  s.add_values(s.random.one_in(4)
                   ? weft::TensorDesc{type, {images, rows, columns, channels}, weft::Layout::nhwc}
                   : weft::TensorDesc{type, {images, channels, rows, columns}},
               [&] { return some_value(s, type, true); });
  s.attributes =
      weft::BlockAttributes{block, static_cast<weft::BlockOrder>(s.random.between(0, 1))};
  s.add_inferred_output();
}

inline void one_hot_sample(Sample& s) {
  const weft::Shape shape = some_shape(s);
  s.integers = true;
  add_some_input(s, some_type(s, Domain::numbers), shape);
  add_some_input(s, some_type(s, Domain::any), {2});
  s.attributes = weft::OneHotAttributes{
      static_cast<int>(s.random.between(-shape.rank() - 1, shape.rank())), s.edge(5)};
  s.add_inferred_output();
}

inline void eye_like_sample(Sample& s) {
  const weft::Shape shape{s.edge(9), s.edge(9)};
  add_some_input(s, some_type(s, Domain::any), shape);
  s.attributes = weft::EyeLikeAttributes{
      s.random.between(-9, 9), s.random.one_in(2) ? weft::DType::none : some_type(s, Domain::any)};
  s.add_inferred_output();
}

inline void reverse_sequence_sample(Sample& s) {
  const weft::Shape shape{s.edge(9), s.edge(9), s.edge(4)};
  const auto time_axis = static_cast<int>(s.random.between(0, 1));
  add_some_input(s, some_type(s, Domain::any), shape);
  s.add_values({weft::DType::i64, {shape[1 - time_axis]}},
               [&] { return static_cast<double>(s.random.between(0, shape[time_axis])); });
  s.attributes = weft::ReverseSequenceAttributes{1 - time_axis, time_axis};
  s.add_inferred_output();
}

/// For pack and unpack.
inline void packed_codes_sample(Sample& s) {
  weft::PackAttributes packing{.radix = s.random.between(2, 256),
                               .group_size = s.random.between(1, 7)};
  packing.word = s.random.one_in(2) ? weft::DType::u8 : weft::DType::u32;
  weft::Shape shape = some_shape_with_axis(s, packing.axis);
  packing.count = shape[packing.axis];
  const bool packs = s.contract == &weft::detail::pack_contract;
  if (!packs) {
    shape[packing.axis] =
        weft::detail::words_for_codes("a sample", packing, packing.count, packing.word);
  }
  s.add_values({packs ? weft::DType::u8 : packing.word, shape},
               [&] { return static_cast<double>(s.random.between(0, packing.radix - 1)); });
  s.attributes = packing;
  s.add_inferred_output();
}

/// The diagonal may miss the matrix on either side.
inline void trilu_sample(Sample& s) {
  weft::Shape shape = some_shape(s);
  while (shape.rank() < 2) {
    shape.push_back(s.edge(9));
  }
  add_some_input(s, some_type(s, Domain::any), shape);
  if (!s.random.one_in(3)) {
    const Index rows = shape[shape.rank() - 2];
    const Index columns = shape[shape.rank() - 1];
    s.add_values({weft::DType::i64, weft::Shape{}},
                 [&] { return static_cast<double>(s.random.between(-rows - 1, columns + 1)); });
  }
  s.attributes = weft::TriluAttributes{.upper = s.random.one_in(2)};
  s.add_inferred_output();
}

inline void pad_sample(Sample& s) {
  const weft::DType type = some_type(s, Domain::any);
  const weft::Shape shape = some_shape(s);
  add_some_input(s, type, shape);
  if (s.random.one_in(2)) {
    add_some_input(s, type, {});
  }
  weft::PadAttributes attributes{.axes = some_axes(s, shape.rank()), .value = 1};
  attributes.mode =
      static_cast<weft::PadMode>(s.inputs[0].count() == 0 ? 0 : s.random.between(0, 3));
  for (const Index axis : attributes.axes) {
    const Index crop = s.inputs[0].desc().size(static_cast<int>(axis)) > 2 ? -1 : 0;
    for (weft::Dims* side : {&attributes.before, &attributes.after}) {
      side->push_back(s.random.one_in(2) ? 0 : s.random.between(crop, s.large ? 1 : 7));
    }
  }
  s.attributes = attributes;
  s.add_inferred_output();
}

inline void reorder_sample(Sample& s) {
  const weft::Layout layout = random_layout(s);
  s.add_input(random_image(s, layout), layout);
  s.add_inferred_output();
}

inline const bool copy_samples = register_samples({
    {.op = "copy", .make = copy_sample, .small = 150, .large = 3},
    {.op = "permute", .make = copy_sample, .small = 300, .large = 3},
    {.op = "slice", .make = slice_sample, .small = 150, .large = 3},
    {.op = "concat", .make = concat_sample, .small = 150, .large = 3},
    {.op = "split", .make = split_sample, .small = 150, .large = 3},
    {.op = "gather", .make = gather_sample, .small = 150, .large = 3},
    {.op = "gather_nd", .make = gather_nd_sample, .small = 150, .large = 3},
    {.op = "gather_elements", .make = gather_elements_sample, .small = 150, .large = 2},
    {.op = "scatter_elements", .make = scatter_sample, .small = 200, .large = 2},
    {.op = "scatter_nd", .make = scatter_sample, .small = 200, .large = 4},
    {.op = "tensor_scatter", .make = tensor_scatter_sample, .small = 60, .large = 1},
    {.op = "tile", .make = tile_sample, .small = 100, .large = 1},
    {.op = "depth_to_space", .make = pixel_block_sample, .small = 150, .large = 3},
    {.op = "space_to_depth", .make = pixel_block_sample, .small = 150, .large = 3},
    {.op = "one_hot", .make = one_hot_sample, .small = 30, .large = 0},
    {.op = "eye_like", .make = eye_like_sample, .small = 30, .large = 0},
    {.op = "reverse_sequence", .make = reverse_sequence_sample, .small = 30, .large = 0},
    {.op = "pack", .make = packed_codes_sample, .small = 30, .large = 0},
    {.op = "unpack", .make = packed_codes_sample, .small = 30, .large = 0},
    {.op = "trilu", .make = trilu_sample, .small = 150, .large = 0},
    {.op = "pad", .make = pad_sample, .small = 150, .large = 3},
    {.op = "reorder", .make = reorder_sample},
});
