// Text for the terminal.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <iostream>
#include <string>

#include <weft/core/error.hpp>

#include "progress.hpp"

namespace cli {

/// Text from a file, with the control characters that a terminal would obey replaced.
inline std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return text;
}

inline void note(std::initializer_list<weft::detail::MessagePart> parts) {
  std::cerr << Progress::erasure() + "weft: note: " + printable(weft::detail::join(parts)) + '\n';
}

}  // namespace cli
