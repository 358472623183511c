// weft profile
#pragma once

#include <iostream>

#include <weft/io/staging.hpp>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

inline int profile(const Arguments& arguments) {
  Job job{arguments};
  const weft::Profile found = with_progress("profiling", [&] {
    return weft::profile(job.session, job.inputs, arguments.seconds.value_or(1));
  });
  if (!arguments.trace_file.empty()) {
    weft::detail::StagedFiles files;
    files.add(arguments.trace_file, format_trace(found));
    files.commit();
  }
  std::cout << (arguments.json ? format_json(found) : to_string(found));
  return 0;
}

}  // namespace cli
