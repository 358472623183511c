// The shapes that tests/cases/sweep.py has drawn, for the peers that do not read ONNX models.
// compare.py lists their names in BENCH_SWEEP.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

struct SweptCase {
  std::string name;                 ///< With its family.
  std::vector<std::int64_t> sizes;  ///< The numbers in the name, in order.
};

/// Those whose names have this start.
inline std::vector<SweptCase> swept_cases(const std::string& start) {
  const char* setting = std::getenv("BENCH_SWEEP");  // NOLINT(concurrency-mt-unsafe): only read
  std::istringstream names{setting == nullptr ? "" : setting};
  std::vector<SweptCase> cases;
  for (std::string name; names >> name;) {
    if (name.starts_with(start)) {
      std::string digits = name;
      std::ranges::replace_if(
          digits, [](char c) { return c < '0' || c > '9'; }, ' ');
      std::istringstream numbers{digits};
      cases.push_back({name, {std::istream_iterator<std::int64_t>{numbers}, {}}});
    }
  }
  return cases;
}

}  // namespace bench
