// browser_cases.hpp as a WebAssembly module, which python/test_workbench.py builds and runs.
#include "browser_cases.hpp"

#include <string>

/// A line for each case, with its name and its hash in decimal, and then a zero byte.
[[clang::export_name("hashes")]] const char* hashes() {
  static std::string lines;
  hash_browser_cases([](const char* name, std::uint64_t hash) {
    lines += std::string{name} + ' ' + std::to_string(hash) + '\n';
  });
  return lines.c_str();
}
