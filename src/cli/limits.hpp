// The option --limit NAME=N, which sets one of weft::Limits.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "runtime/option_names.hpp"
#include "usage_error.hpp"

namespace cli {

using LimitOption = weft::detail::Choice<weft::detail::AdjustableLimit>;

/// A whole number, which K, M, G or T after it multiplies by a power of 1024.
inline weft::Index parse_amount(const LimitOption& option, const std::string& text) {
  weft::Index number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string_view unit = text.c_str() + (end - text.data());
  int shift = 0;
  for (const std::string_view known : {"", "K", "M", "G", "T"}) {
    if (unit == known && number >= 0 && number <= option.value.most >> shift) {
      return number << shift;
    }
    shift += 10;
  }
  throw UsageError{weft::detail::join({"--limit ", option.name, " takes a whole number from 0 to ",
                                       option.value.most, ", which may end in K, M, G or T, not \"",
                                       text, "\""})};
}

inline void set_limit(weft::Limits& limits, const std::string& setting) {
  std::string names;
  for (const LimitOption& option : weft::detail::limit_names) {
    if (setting.starts_with(std::string{option.name} + '=')) {
      limits.*option.value.member = parse_amount(option, setting.substr(option.name.size() + 1));
      return;
    }
    weft::detail::append(names, {names.empty() ? "" : ", ", option.name});
  }
  throw UsageError{"--limit takes NAME=N, not \"" + setting + "\"; the names are " + names};
}

/// A refusal that names one of the Limits goes on to say how to raise it.
inline std::string with_limit_option(const std::string& refusal) {
  const std::string_view limit = weft::detail::limit_named_in(refusal);
  return limit.empty() ? refusal
                       : weft::detail::join({refusal, "; --limit ", limit, "=N raises it"});
}

}  // namespace cli
