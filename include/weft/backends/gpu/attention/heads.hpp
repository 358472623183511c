// A tensor of [batch, head, token, element], for a program.
#pragma once

#include <string>

#include <weft/backends/gpu/recipe.hpp>
#include <weft/ops/attention/heads.hpp>

namespace weft::detail::gpu {

/// Gives the code NAME_AT(batch, head, token, element), which is an offset.
inline void add_heads(ProgramBuilder& program, const std::string& name, const Heads& heads) {
  program.number(name + "_BATCH", heads.batch_stride);
  program.number(name + "_HEAD", heads.head_stride);
  program.number(name + "_TOKEN", heads.matrix.row_stride);
  program.number(name + "_ELEMENT", heads.matrix.column_stride);
  program.define(name + "_AT(b, h, t, i)",
                 {"((b) * ", name, "_BATCH + (h) * ", name, "_HEAD + (t) * ", name,
                  "_TOKEN + (i) * ", name, "_ELEMENT)"});
}

}  // namespace weft::detail::gpu
