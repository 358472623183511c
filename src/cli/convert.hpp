// weft convert
#pragma once

#include <weft/io/writer.hpp>

#include "arguments.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "runtime/model_files.hpp"

namespace cli {

/// It reads the file twice, so that what loading makes of the weights is gone before they are
/// written.
inline int convert(const Arguments& arguments) {
  if (std::error_code ignored; std::filesystem::is_directory(arguments.subject, ignored)) {
    weft::fail({arguments.subject, " is a folder, but convert takes an ONNX file"});
  }
  with_progress("checking", [&] { load(arguments); });
  const Progress progress{"writing"};
  weft::detail::write_stored_model(arguments.output_folder,
                                   weft::detail::read_stored(arguments.subject, arguments.limits),
                                   arguments.limits);
  return 0;
}

}  // namespace cli
