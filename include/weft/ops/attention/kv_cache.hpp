// The two operators that keep a KV cache.
//
//   split_heads       a view of [batch, token, head * size] as [batch, head, token, size]
//   append_to_cache   present = past, and then `added`, along one axis
//
// `present` has the type of `past`, which may be a half type where `added` is f32. A past that is
// absent, or has no tokens, need not match the other sizes.
//
// With `starts`, each item of the batch has its own place for what is added. `present` is then as
// long as `past` or as CacheAttributes::length, whichever is more, with zeros where nothing goes.
//
// A session that keeps the cache as state gives `past` and `present` the same memory, and only what
// is added is copied.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include <weft/core/loop.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/attention/heads.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/kernel.hpp>

namespace weft {

struct SplitHeadsAttributes {
  Index heads = 0;
};

struct CacheAttributes {
  int axis = -2;
  Index length = 0;  ///< Only with `starts`.
};

namespace detail {

/// A tensor that has four axes already stays as it is.
inline TensorDesc infer_split_heads(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Heads heads = checked_heads("split_heads", "x", x, "heads",
                                    problem.attributes<SplitHeadsAttributes>().heads);
  return {x.dtype(),
          {x.size(0), heads.count, heads.tokens(), heads.size()},
          Strides{heads.batch_stride, heads.head_stride, heads.matrix.row_stride,
                  heads.matrix.column_stride}};
}

WEFT_UNIQUE inline constexpr Contract split_heads_view{
    .name = "split_heads",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SplitHeadsAttributes>,
    .infer = infer_split_heads,
    .is_view = true,
    .types = keeps_type,
};

namespace cache_input {
enum : std::size_t { added, past, starts };
}

inline TensorDesc infer_append_to_cache(const Problem& problem, int /*output*/) {
  constexpr const char* op = "append_to_cache";
  const auto& attributes = problem.attributes<CacheAttributes>();
  const TensorDesc& added = problem.input(cache_input::added);
  const TensorDesc& past = problem.input(cache_input::past);
  const TensorDesc& starts = problem.input(cache_input::starts);
  const int axis = checked_axis(op, attributes.axis, added);
  const DType type = past.present() ? past.dtype() : added.dtype();

  Shape shape = added.shape();
  shape[axis] = past.present() ? past.size(axis) : 0;
  const bool has_shape =
      shape[axis] == 0 ? !past.present() || past.rank() == added.rank() : past.shape() == shape;
  const bool has_type = type == added.dtype() || (is_half(type) && added.dtype() == DType::f32);
  if (!has_shape || !has_type) {
    fail({op, ": ", added, " cannot follow ", past, " along axis ", axis});
  }
  if (starts.present() && (axis == 0 || !can_hold(starts, {DType::i64, {added.size(0)}}))) {
    fail({op, ": starts is ", starts, ", but must be one i64 for each item of ", added,
          ", whose axis ", axis, " cannot be the batch's"});
  }
  shape[axis] =
      starts.present() ? larger(shape[axis], attributes.length) : shape[axis] + added.size(axis);
  return {type, shape};
}

WEFT_COLD inline void set_cache_length(const InputView& given, Attributes& attributes) {
  if (given.count() != 1 || (only(given.desc().dtype()) & index_types) == 0) {
    fail({"it must be one integer, but is ", given.desc()});
  }
  attributes.get_if<CacheAttributes>()->length = integer_at(given.desc().dtype(), given.data(), 0);
}

WEFT_COLD inline std::string locate_bad_start(const Problem& problem) {
  const int axis = problem.attributes<CacheAttributes>().axis;
  const IndexRange allowed{0, problem.output(0).size(axis) - problem.input(0).size(axis)};
  const BadIndex bad{"starts", problem.inputs[cache_input::starts], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but can be 0 to ", allowed.highest}) : "";
}

WEFT_UNIQUE inline constexpr Contract append_to_cache_contract{
    .name = "append_to_cache",
    .inputs = {{"added"}, {.name = "past", .optional = true}, {.name = "starts", .optional = true}},
    .outputs = {{"present"}},
    .attributes = &attribute_type<CacheAttributes>,
    .infer = infer_append_to_cache,
    .shape_operands = {{"length", 3, set_cache_length}},
    .demands_sizes = true,
    .types = {.inputs = {all_types, all_types, only(DType::i64)},
              .result = [](const void* /*attributes*/,
                           const DType* inputs) { return inputs[inputs[1] != DType::none]; }},
    .locate_fault = locate_bad_start,
};

inline constexpr const char* does_not_fit_in_cache = "what is added does not fit in the cache";

/// A matrix of elements on their way into the cache.
struct CacheRows {
  const void* from;
  DType from_type;
  Matrix of_from;
  Index offset;  ///< In `present`.
  Matrix of_present;
};

/// Calls `copy(rows)` for all of `from` that goes to these tokens of `present`, in these items. An
/// absent one stands for zeros.
template <class Copy>
WEFT_INLINE void for_each_cache_matrix(const Call& call, const Operand& from, Range items,
                                       Range tokens, const Copy& copy) {
  static constexpr std::uint64_t zero = 0;
  const TensorDesc& present = call.output(0);
  const int along = (call.attributes<CacheAttributes>().axis + present.rank()) % present.rank();
  Loop<2> loop;
  for (int axis = 0; axis < present.rank(); ++axis) {
    const Index size = axis == along ? tokens.size : axis == 0 ? items.size : present.size(axis);
    loop.add(size, {from.desc.stride(axis), present.stride(axis)});
  }
  const Index count = loop.count();
  const auto [columns, column_strides] = loop.take_inner();
  const auto [rows, row_strides] = loop.take_inner();
  const DType type = from.desc.present() ? from.desc.dtype() : present.dtype();
  const auto* first = static_cast<const std::byte*>(from.desc.present() ? from.data : &zero);
  for (Index i = 0; count > 0 && i < loop.count(); ++i) {
    const Offsets<2> at = loop.at(i);
    copy(CacheRows{first + (at[0] + items.begin * from.desc.stride(0)) * size_of(type),
                   type,
                   {rows, columns, row_strides[0], column_strides[0]},
                   at[1] + items.begin * present.stride(0) + tokens.begin * present.stride(along),
                   {rows, columns, row_strides[1], column_strides[1]}});
  }
}

/// All of a kernel but for how it copies a matrix.
template <class Copy>
WEFT_INLINE RunStatus append_to_cache_by(const Call& call, const Copy& copy) {
  const int axis = call.attributes<CacheAttributes>().axis;
  const Operand& added = call.inputs[cache_input::added];
  const Operand& past = call.inputs[cache_input::past];
  const TensorDesc& starts = call.input(cache_input::starts);
  const Index kept = past.desc.present() ? past.desc.size(axis) : 0;
  const Index length = call.output(0).size(axis);
  const Range all_items{0, call.output(0).size(0)};
  const auto start_of = [&](Index item) WEFT_INLINE_LAMBDA {
    return call.input_data<Index>(cache_input::starts)[item * starts.stride(0)];
  };
  for (Index item = 0; starts.present() && item < all_items.size; ++item) {
    if (start_of(item) < 0 || start_of(item) > length - added.desc.size(axis)) {
      return {does_not_fit_in_cache};
    }
  }

  const auto put = [&](const Operand& from, Range items, Range tokens) {
    for_each_cache_matrix(call, from, items, tokens, copy);
  };
  if (past.data != call.outputs[0].data) {
    put(past, all_items, {0, kept});
  }
  if (!starts.present()) {
    put(added, all_items, {kept, length - kept});
    return {};
  }
  put({}, all_items, {kept, length - kept});
  for (Index item = 0; item < all_items.size; ++item) {
    put(added, {item, 1}, {start_of(item), added.desc.size(axis)});
  }
  return {};
}

namespace reference {

inline RunStatus run_append_to_cache(const Call& call) noexcept {
  const Operand& present = call.outputs[0];
  const DType type = present.desc.dtype();
  return append_to_cache_by(call, [&](const CacheRows& rows) {
    for (Index i = 0; i < rows.of_from.rows; ++i) {
      for (Index j = 0; j < rows.of_from.columns; ++j) {
        const Index from = rows.of_from.offset(i, j);
        const Index to = rows.offset + rows.of_present.offset(i, j);
        if (rows.from_type != type) {
          set_value_at(type, present.data, to, value_at(rows.from_type, rows.from, from));
          continue;
        }
        std::memcpy(static_cast<std::byte*>(present.data) + to * size_of(type),
                    static_cast<const std::byte*>(rows.from) + from * size_of(type), size_of(type));
      }
    }
  });
}

inline constexpr Kernel append_to_cache{
    .name = "append_to_cache.any.reference", .backend = "reference", .run = run_append_to_cache};

}  // namespace reference
}  // namespace detail
}  // namespace weft
