// A profile, and its three forms: a table, JSON, and a trace for Perfetto.
#pragma once

#include <string>
#include <vector>

#include <weft/core/error.hpp>

namespace weft {

/// Times are medians.
struct Profile {
  /// One of the manifest's.
  struct Node {
    Index index = 0;
    std::string op;
    std::string name;
  };

  struct Step {
    std::vector<Node> nodes = {};  ///< Those that it stands for.
    std::string op;
    std::string kernel;
    std::string backend;
    std::string result;    ///< The first one's descriptor.
    Index bytes_read = 0;  ///< Each operand once, with weights as they are packed.
    Index bytes_written = 0;
    Index workspace_bytes = 0;
    double nanoseconds = 0;
    std::string fallback = {};  ///< In a quantised model: why it is computed in FP32, if it is.
  };

  Index nodes = 0;  ///< Before fusion. Those in no step were folded, or are views.
  std::vector<Step> steps = {};
  Index arena_bytes = 0;
  Index workspace_bytes = 0;
  double nanoseconds = 0;   ///< Of a whole run, without the clock being read between steps.
  std::string device = {};  ///< Empty if the context has none.
};

WEFT_API std::string format_json(const Profile& profile);

/// In Chrome's trace event format, with the steps one after another.
WEFT_API std::string format_trace(const Profile& profile);

/// The table.
WEFT_API std::string to_string(const Profile& profile);

}  // namespace weft

#if !defined(WEFT_RUNTIME)
#include <weft/io/profile_report_definition.hpp>
#endif
