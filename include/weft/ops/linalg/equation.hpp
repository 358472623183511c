// Reads an equation in Einstein's notation, such as "bij,bjk->bik".
//
// A term has a label for each axis of one tensor. Here an ellipsis is a single label, '.', which
// stands for any number of axes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/dims.hpp>

namespace weft::detail {

inline constexpr char ellipsis = '.';
inline constexpr std::size_t label_count = 128;  ///< Labels are ASCII, and index arrays.

constexpr bool has_label(std::string_view term, char label) {
  return term.find(label) != std::string_view::npos;
}

/// The labels of a term that `other` has too or, without `wanted`, lacks. Each comes once.
WEFT_COLD inline std::string labels_among(std::string_view term, std::string_view other,
                                          bool wanted = true) {
  std::string found;
  for (const char label : term) {
    if (has_label(other, label) == wanted && !has_label(found, label)) {
      found += label;
    }
  }
  return found;
}

WEFT_COLD inline std::string labels_outside(std::string_view term, std::string_view other) {
  return labels_among(term, other, false);
}

WEFT_COLD inline std::string distinct_labels(std::string_view term) {
  return labels_outside(term, "");
}

/// For messages: in quotes, as it was written.
WEFT_COLD inline std::string spelt_term(std::string_view term) {
  std::string text;
  for (const char label : term) {
    text.append(label == ellipsis ? 3 : 1, label);
  }
  return join({"\"", text, "\""});
}

struct Equation {
  std::vector<std::string> inputs;
  std::string output;
  Index uses[label_count] = {};  ///< How often each label stands among the inputs.

  WEFT_COLD Equation(std::string text, std::size_t operands) {
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    const std::string_view left = std::string_view{text}.substr(0, arrow);
    if (const Index terms = std::ranges::count(left, ',') + 1;
        std::cmp_not_equal(terms, operands)) {
      fail({"einsum: the equation has ", terms, " terms, but there are ", operands, " operands"});
    }
    for (std::size_t start = 0; inputs.size() < operands; start = left.find(',', start) + 1) {
      inputs.push_back(read_term(left.substr(start, left.find(',', start) - start)));
      for (const char label : inputs.back()) {
        ++uses_of(label);
      }
    }
    output = arrow == std::string::npos ? implied_output() : read_term(text.substr(arrow + 2));
    if (uses_of(ellipsis) == 0) {
      std::erase(output, ellipsis);
    }
    const auto is_unknown = [&](char label) { return uses_of(label) == 0; };
    if (distinct_labels(output) != output || std::ranges::any_of(output, is_unknown)) {
      fail({"einsum: the output ", spelt_term(output),
            " repeats a label, or has one that no input has"});
    }
  }

  Index& uses_of(char label) { return uses[static_cast<unsigned char>(label)]; }

 private:
  WEFT_COLD static std::string read_term(std::string_view text) {
    std::string term;
    for (std::string_view rest = text; !rest.empty();) {
      const char label = rest[0];
      const bool is_letter = (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
      const bool is_ellipsis = rest.starts_with("...") && !has_label(term, ellipsis);
      if ((!is_letter && !is_ellipsis) || term.size() > max_rank) {
        constexpr std::size_t shown = 40;
        fail({"einsum: a term has up to ", max_rank, " letters and one ellipsis, but one is \"",
              text.substr(0, shown), "\""});
      }
      term += label;
      rest.remove_prefix(is_ellipsis ? 3 : 1);
    }
    return term;
  }

  /// The ellipsis, and then the letters that stand only once, in ASCII's order.
  WEFT_COLD std::string implied_output() {
    std::string term{ellipsis};
    for (char label = 'A'; label <= 'z'; ++label) {
      if (uses_of(label) == 1) {
        term += label;
      }
    }
    return term;
  }
};

}  // namespace weft::detail
