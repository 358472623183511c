"""Graphs that are valid ONNX in ways that a list of steps is not: with functions, out of order, or
with outputs that no node computes. They are in ONNX's text form.
"""

from __future__ import annotations

import numpy as np
import onnx
import onnx.parser
from edge_cases import f32
from graphs import Case

OPSETS = 'opset_import: ["": 23, "local": 1]'
X = f32([[-1, 2], [3, -4]])


def parse(graph: str, *functions: str) -> onnx.ModelProto:
    """A function may bring its own header."""
    header = f'<domain: "local", {OPSETS}>'
    texts = [text if text.startswith("<") else f"{header} {text}" for text in functions]
    return onnx.parser.parse_model("\n".join([f"<ir_version: 10, {OPSETS}> g {graph}", *texts]))


def of_x(body: str, gives: np.ndarray, *functions: str) -> Case:
    model = parse(f"(float[2, 2] x) => (float[2, 2] y) {{ {body} }}", *functions)
    return Case(model, {"x": X}, [f32(gives)], atol=1e-6)


def unusual_outputs() -> Case:
    graph = """(float[2, 2] x) => (float[1] w, float[2, 2] x, float[1] w, float c, float[2, 2] x)
        <float[1] w = {5}> { c = Constant <value = float {7}> () }"""
    return Case(parse(graph), {"x": X}, [f32([5]), X, f32([5]), f32(7), X])


def sparse_weight(indices: list[int] | list[list[int]]) -> Case:
    case = of_x("y = Add(x, w)", X + f32([[0, 10], [20, 0]]))
    values = onnx.numpy_helper.from_array(f32([10, 20]), "w")
    places = onnx.numpy_helper.from_array(np.array(indices, np.int64))
    case.model.graph.sparse_initializer.append(
        onnx.helper.make_sparse_tensor(values, places, [2, 2])
    )
    return case


def unused_weight_of_another_type() -> Case:
    case = of_x("y = Neg(x)", -X)
    case.model.graph.initializer.append(onnx.numpy_helper.from_array(np.complex64([1]), "unused"))
    return case


TRUE = "c = Constant <value = bool {1}> ()"
LEAKY = "Leaky <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"
SQUARE_OF_NEGATED = "F (a) => (b) { t = Neg(a) b = Mul(t, t) }"
CLIPPED = "Clipped (a, low, high) => (b) { b = Clip(a, low, high) }"

CASES: dict[str, Case] = {
    "a_diamond_backwards": of_x("y = Sub(a, b) b = Neg(a) a = Abs(x)", 2 * np.abs(X)),
    "a_branch_reads_a_later_node": of_x(
        f"""y = If(c) <then_branch = t () => (float[2, 2] r) {{ r = Neg(s) s = Abs(later) }},
                       else_branch = e () => (float[2, 2] q) {{ q = Identity(x) }}>
            later = Add(x, x) {TRUE}""",
        -2 * np.abs(X),
    ),
    "unusual_outputs": unusual_outputs(),
    "a_sparse_weight_by_places": sparse_weight([1, 2]),
    "a_sparse_weight_by_rows": sparse_weight([[0, 1], [1, 0]]),
    "an_unused_weight_of_another_type": unused_weight_of_another_type(),
    "a_function_called_twice": of_x("t = local.F(x) y = local.F(t)", X**4, SQUARE_OF_NEGATED),
    "an_attribute_and_its_default": of_x(
        "t = local.Leaky(x) y = local.Leaky <slope = 3.0> (t)", np.where(X < 0, 1.5 * X, X), LEAKY
    ),
    "an_attribute_passed_on_or_left_out": of_x(
        "t = local.Outer(x) y = local.Outer <gain = 3.0> (t)",
        np.where(X < 0, 1.5 * X, X),
        "Outer <gain> (a) => (b) { b = local.Leaky <slope: float = @gain> (a) }",
        LEAKY,
    ),
    "a_tensor_as_an_attribute": of_x(
        "y = local.Plus <what = float[2] {10, 20}> (x)",
        X + f32([10, 20]),
        "Plus <what> (a) => (b) { k = Constant <value: tensor = @what> () b = Add(a, k) }",
    ),
    "omitted_inputs": of_x(
        """one = Constant <value = float {1}> () t = local.Clipped(x, , one) m = Neg(one)
           y = local.Clipped(t, m)""",
        X.clip(-1, 1),
        CLIPPED,
    ),
    "an_omitted_output_that_the_function_reads": of_x(
        "y = local.Both(x)", np.abs(X) + X, "Both (a) => (b, c) { c = Abs(a) b = Add(c, a) }"
    ),
    "a_function_gives_its_input_and_one_result_twice": of_x(
        "p, q, r = local.Same(x) t = Add(p, q) y = Add(t, r)",
        X + 2 * np.abs(X),
        "Same (a) => (a, b, b) { b = Abs(a) }",
    ),
    "a_function_has_its_own_opset": of_x(
        "y = local.Old(x)",
        np.exp(X) / np.exp(X).sum(),
        '<domain: "local", opset_import: ["": 11]> Old (a) => (b) { b = Softmax <axis = 0> (a) }',
    ),
    "overloads": of_x(
        "t = local.F:neg(x) y = local.F(t)",
        X**2,
        SQUARE_OF_NEGATED,
        f'<domain: "local", overload: "neg", {OPSETS}> F (a) => (b) {{ b = Neg(a) }}',
    ),
    "a_function_that_is_never_called": of_x("y = Neg(x)", -X, "Odd (a) => (b) { b = Swoosh(a) }"),
    "a_name_like_an_inlined_one": of_x(
        '"t#1" = Abs(x) u = local.F(x) y = Add(u, "t#1")', X**2 + np.abs(X), SQUARE_OF_NEGATED
    ),
    "calls_in_a_branch_in_a_function": of_x(
        "t = local.Branch <gain = 2.0> (x) y = local.Branch <gain = 3.0> (t)",
        np.where(X < 0, 6 * X, X),
        f"""Branch <gain> (a) => (b) {{ {TRUE} b = If(c) <
            then_branch = t () => (float[2, 2] r) {{ r = local.Leaky <slope: float = @gain> (a) }},
            else_branch = e () => (float[2, 2] q) {{ q = Neg(a) }}> }}""",
        LEAKY,
    ),
    "a_graph_as_an_attribute": of_x(
        "n = Neg(x) y = local.Either <first = t () => (float[2, 2] r) { r = Add(n, n) }> (x)",
        -2 * X,
        f"""Either <first> (a) => (b) {{ {TRUE} n = Abs(a) b = If(c) <
            then_branch: graph = @first,
            else_branch = e () => (float[2, 2] q) {{ q = Neg(n) }}> }}""",
    ),
}
