// An expression that parses must keep to its limits, and run.
#include <vector>

#include <weft/evaluate.hpp>

#include "random.hpp"
#include "target.hpp"

void try_input(std::string_view input) {
  const weft::Expression expression = weft::parse_expression(input);
  require(!expression.steps().empty() && expression.steps().size() <= weft::Expression::max_steps &&
              expression.inputs() <= weft::Expression::max_inputs,
          "an expression keeps to its limits");

  const weft::Shape shape{19};  // Whole vectors and a tail.
  const std::vector<Floats> inputs(std::max(expression.inputs(), 1), Random{1}.tensor(shape));
  Floats y{shape};
  weft::evaluate(expression, inputs, y);
}
