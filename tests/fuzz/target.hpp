// What the fuzz targets share. A refusal is a right answer; any other exception is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <weft/core/error.hpp>

/// Each target defines this.
void try_input(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (!holds) {
    std::fprintf(stderr, "a promise is broken: %s\n", promise);
    std::abort();
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): a target is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    try_input({reinterpret_cast<const char*>(data), size});
  } catch (const weft::Error& error) {
    require(*error.what() != '\0', "a refusal has a message");
  }
  return 0;
}
