// Both tensor formats give their header's length before it, which a mutation would spoil.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

/// Makes a file of `{header}#elements`. Any other input is a whole file already.
inline std::string framed(std::string_view input, std::string_view magic, int length_bytes) {
  if (!input.starts_with('{')) {
    return std::string{input};
  }
  const std::uint64_t length = std::min(input.find('#'), input.size());
  return std::string{magic}
      .append(reinterpret_cast<const char*>(&length), length_bytes)
      .append(input.substr(0, length))
      .append(input.substr(std::min(length + 1, input.size())));
}
