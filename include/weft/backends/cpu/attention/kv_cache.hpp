// The kernel of append_to_cache.
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/copy/float_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/attention/kv_cache.hpp>

namespace weft::detail::WEFT_TARGET {

inline const char* declines_appending(const Problem& problem) {
  const TensorDesc& added = problem.input(cache_input::added);
  return added.dtype() == problem.output(0).dtype() || added.stride(-1) == 1
             ? nullptr
             : "it converts only contiguous rows";
}

WEFT_NOINLINE inline void copy_cache_rows(const Operand& present, const CacheRows& rows) noexcept {
  if (rows.from_type != present.desc.dtype()) {
    write_rows({static_cast<const float*>(rows.from), rows.of_from.row_stride}, present,
               rows.offset, rows.of_present);
    return;
  }
  const Index size = size_of(rows.from_type);
  copy_block(size, rows.from, rows.of_from, advanced_bytes(present.data, rows.offset * size),
             rows.of_present.row_stride, rows.of_present.column_stride);
}

inline RunStatus run_append_to_cache(const Call& call) noexcept {
  return append_to_cache_by(call,
                            [&](const CacheRows& rows) { copy_cache_rows(call.outputs[0], rows); });
}

inline constexpr KernelName append_to_cache_name = cpu_name("append_to_cache.any.rows");

inline constexpr Kernel append_to_cache_kernels[] = {exact_kernel(
    append_to_cache_name, {.declines = declines_appending, .run = run_append_to_cache})};

}  // namespace weft::detail::WEFT_TARGET
