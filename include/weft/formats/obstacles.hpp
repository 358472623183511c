// Gathers what keeps a model from loading, so that one error can list it all:
//
//   the model cannot be loaded:
//     StringSplit (2 nodes, the first is "tokens"): unknown operator
//     Conv (1 node, number 7): conv: x is f64, but weft has kernels only for f32, f16, bf16
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/manifest.hpp>

namespace weft::detail {

class Obstacles {
 public:
  /// One that belongs to no node.
  WEFT_COLD void add(std::string_view reason) { line_for({}, reason); }

  /// A reader's, which is `where: reason`. Those with one reason share a line.
  WEFT_COLD void add_located(std::string_view problem) {
    const std::size_t cut = problem.rfind(": ");
    if (cut == std::string_view::npos) {
      return add(problem);
    }
    if (Line* line = line_for({}, problem.substr(cut + 2)); line != nullptr && ++line->count == 1) {
      line->first = problem.substr(0, cut);
      line->alone = problem;
    }
  }

  /// Nodes of one operator share a line if they have one reason. `hint` follows the reason if it is
  /// the only obstacle.
  WEFT_COLD void add(const Manifest::Node& node, std::size_t index, std::string_view reason,
                     std::string_view hint = {}) {
    const std::string domain = node.domain.empty() ? "" : join({" of ", abridged(node.domain)});
    Line* line = line_for(join({abridged(node.op), domain}), reason);
    if (line != nullptr && ++line->count == 1) {
      line->first =
          node.name.empty() ? join({"number ", index}) : join({"\"", abridged(node.name), "\""});
      line->alone = join({describe_node(node, index), ": ", line->reason, hint});
    }
  }

  /// Refuses the model if there are any.
  WEFT_COLD void raise() const {
    if (lines_.size() == 1 && lines_[0].count <= 1) {
      fail({lines_[0].count == 0 ? lines_[0].reason : lines_[0].alone});
    }
    std::string text;
    for (const Line& line : lines_) {
      text += "\n  ";
      if (line.count > 0 && line.op.empty()) {
        append(text,
               {line.first, line.count > 1 ? join({" and ", line.count - 1, " more"}) : "", ": "});
      } else if (line.count > 0) {
        append(text, {line.op, " (", line.count,
                      line.count == 1 ? " node, " : " nodes, the first is ", line.first, "): "});
      }
      text += line.reason;
    }
    if (left_out_ > 0) {
      append(text, {"\n  and ", left_out_, " more"});
    }
    if (!text.empty()) {
      fail({"the model cannot be loaded:", text});
    }
  }

 private:
  /// More than ONNX has operators.
  static constexpr std::size_t most_lines = 300;
  static constexpr std::size_t longest_reason = 1000;

  struct Line {
    std::string op;
    std::string reason;
    Index count = 0;
    std::string first = {};  ///< Which of them is the first.
    std::string alone = {};  ///< The whole message, if there is nothing else.
  };

  /// Null if there is no room for it.
  WEFT_COLD Line* line_for(const std::string& op, std::string_view given) {
    const std::string reason = given.size() > longest_reason ? abridged(given) : std::string{given};
    for (Line& line : lines_) {
      if (line.op == op && line.reason == reason) {
        return &line;
      }
    }
    if (lines_.size() == most_lines) {
      ++left_out_;
      return nullptr;
    }
    lines_.push_back({op, reason});
    return &lines_.back();
  }

  std::vector<Line> lines_;
  Index left_out_ = 0;
};

}  // namespace weft::detail
