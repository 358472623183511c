"""What ONNX graphs mean, from a file and from the folder that the importer copies it to."""

import json
import time

import graph_cases
import numpy as np
import onnx
import opset_cases
import pytest
import reported_cases
from conftest import weft
from edge_cases import f32
from graph_cases import of_x, parse
from graphs import Case, Graph
from import_onnx import ConversionError, convert
from onnx import TensorProto, helper, numpy_helper
from test_trees import stump


@pytest.fixture(params=["file", "folder"])
def stored(request, tmp_path):
    """Saves a model, and gives what the command opens."""

    def store(model):
        onnx.save(model, tmp_path / "model.onnx")
        if request.param == "file":
            return tmp_path / "model.onnx"
        convert(tmp_path / "model.onnx", tmp_path / "model")
        return tmp_path / "model"

    return store


def run(path, inputs, *options, command="run", status=0):
    for number, (name, value) in enumerate(inputs.items()):
        np.save(path.parent / f"{number}.npy", value)
        options += ("-i", f"{name}={path.parent / str(number)}.npy")
    return weft(command, path, *options, status=status)


def check(path, case, *options):
    run(path, case.inputs, "-o", path.parent / "out", *options)
    for output, want in zip(case.model.graph.output, case.expected, strict=True):
        # The command makes a file name of it.
        got = np.load(path.parent / "out" / f"{output.name.replace('/', '_')[:251]}.npy")
        np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol, strict=True)


def refusal(path):
    """The lines of the error at load, without the path."""
    return weft("verify", path, status=1).stderr.split(f"{path}: ")[1].splitlines()


@pytest.mark.parametrize("name", reported_cases.MAKERS)
def test_reported_case(stored, name):
    case = reported_cases.MAKERS[name]()
    check(stored(case.model), case)


@pytest.mark.parametrize("name", opset_cases.CASES)
def test_opset_case(stored, name):
    case = opset_cases.CASES[name]
    check(stored(case.model), case)


@pytest.mark.parametrize("name", graph_cases.CASES)
def test_graph_case(stored, name):
    case = graph_cases.CASES[name]
    check(stored(case.model), case)


def test_attention_is_fused_around_an_old_softmax(stored):
    g = Graph()
    q, k, v = (g.input(g.normal(1, 2, 4, 4)) for _ in range(3))
    y = g.op("MatMul", g.op("Softmax", g.op("MatMul", q, k), axis=3), v)
    case = reported_cases.finish(g, y, f32([]), opset=11)
    report = run(stored(case.model), case.inputs, "--seconds", 0, "--json", command="bench")
    assert [name.split(".")[0] for name in json.loads(report.stdout)["kernels"]] == ["attention"]


def test_an_old_clip_is_fused_into_a_convolution(stored):
    g = Graph()
    x, w = g.normal(1, 4, 3, 3, scale=5), np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1)
    y = g.op("Clip", g.op("Conv", g.input(x), w), min=0.0, max=6.0)
    case = reported_cases.finish(g, y, x.clip(0, 6), opset=10)
    path = stored(case.model)
    check(path, case)
    report = run(path, case.inputs, "--seconds", 0, "--json", command="bench")
    assert [name.split(".")[0] for name in json.loads(report.stdout)["kernels"]] == ["conv"]


def test_a_forest_with_more_nodes_than_a_manifest_has_values(tmp_path):
    """Stumps, whose modes are texts."""
    count = 170_000
    trees, places = np.arange(count), [0, 1, 2] * count
    lists = {
        "nodes_treeids": trees.repeat(3).tolist(),
        "nodes_nodeids": places,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * count,
        "nodes_featureids": [0] * 3 * count,
        "nodes_values_as_tensor": numpy_helper.from_array(np.zeros(3 * count)),
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "target_treeids": trees.repeat(2).tolist(),
        "target_nodeids": [1, 2] * count,
        "target_ids": [0, 0] * count,
        "target_weights": [1.0, 2.0] * count,
    }
    case = Case(stump(**lists), {"x": np.array([[-1.0], [1]])}, [f32([[count], [2 * count]])])
    onnx.save(case.model, tmp_path / "model.onnx")
    convert(tmp_path / "model.onnx", tmp_path / "model")
    check(tmp_path / "model", case)


def test_an_old_softmax_of_channels_last(stored):
    g = Graph()
    x, w = g.normal(2, 32, 3, 3), np.eye(32, dtype=np.float32).reshape(32, 32, 1, 1)
    y = g.op("Softmax", g.op("Conv", g.op("Conv", g.input(x), w), w))
    case = reported_cases.finish(g, y, reported_cases.softmax(x, (1, 2, 3)), opset=9)
    check(stored(case.model), case)


@pytest.mark.parametrize(("declared", "dtype"), [("FLOAT", np.float32), ("DOUBLE", np.float64)])
def test_a_forests_scores_are_f64_if_its_output_is(stored, declared, dtype):
    weights = numpy_helper.from_array(np.array([0.1, 0.3]))
    model = stump(helper.make_node("Add", ["y", "y"], ["z"]), target_weights_as_tensor=weights)
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("z", getattr(TensorProto, declared), None)
    )
    case = Case(model, {"x": np.array([[0.0], [1]])}, [np.array([[0.2], [0.6]], dtype)], rtol=0)
    check(stored(model), case)


def test_string_classes_become_labels(stored):
    classes = {"classlabels_strings": ["no", "yes"]}
    after = [
        helper.make_node("Cast", ["label"], ["text"], to=TensorProto.STRING),
        helper.make_node("ZipMap", ["y"], ["map"], domain="ai.onnx.ml", **classes),
    ]
    model = stump(*after, op="TreeEnsembleClassifier", **classes)
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, ["text", "map"]))
    case = Case(model, {"x": np.array([[0.0]])}, [np.array([1]), f32([[0, 1]])])
    path = stored(model)
    check(path, case)
    assert "class yes" in run(path, case.inputs).stdout


def test_what_cannot_be_loaded_is_listed_at_once(stored):
    """The symbols keep any shape from being tried."""
    graph = """(float[a, b, c] x, double[a, b, c] h, int16[a, b] n, bool t) => (float[] y) {
        [first] p = Conv(h, h)
        q = Conv(p, h)
        r = Cast <to = 6> (x)
        s = MatMul(n, n)
        u = Sqrt(r)
        v, mean = BatchNormalization(x, x, x, x, x)
        w = Dropout(x, , t)
        z = local.Odd(x)
        lost = Relu(nowhere)
        y = If(t) <then_branch = a () => (float[] i) { i = Sqrt(r) },
                   else_branch = b () => (float[] j) { j = local.Odd(z) }>
    }"""
    model = parse(graph, "Odd (a) => (b) { b = Relu <slope = 2> (a) }")
    reals = "but weft has kernels only for f32, f64, f16, bf16"
    assert refusal(stored(model)) == [
        "the model cannot be loaded:",
        '  Conv (1 node, "first"): conv: x is f64, but weft has kernels only for f32, f16, bf16',
        f"  MatMul (1 node, number 3): matmul: a is i16, {reals}, i32, i64, u32, u64",
        f"  Sqrt (2 nodes, the first is number 4): sqrt: x is i32, {reals}",
        "  BatchNormalization (1 node, number 5): its further outputs are for training, and weft"
        " does not train",
        "  Dropout (1 node, number 6): training_mode must be a weight that is false: weft does not"
        " train",
        '  Relu (2 nodes, the first is "Odd/Relu"): unknown attribute "slope"',
        '  Relu (1 node, number 8): it reads "nowhere", which is not defined',
    ]


def test_unknown_operators_and_opsets_are_listed_by_both_readers(tmp_path):
    graph = """(float[2] x, bool t, complex64[2] narrow) => (float[] y) {
        [first] a = ImageDecoder(x)
        b = com.example.Relu(a)
        c = local.F(b)
        y = If(t) <then_branch = p () => (float[] i) { i = ImageDecoder(c) },
                   else_branch = q () => (float[] j) { j = TreeEnsemble(c) }>
    }"""
    model = parse(graph, "F (a) => (b) { b = ImageDecoder(a) }")
    model.opset_import[0].version = 99
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(ConversionError) as error:
        convert(tmp_path / "model.onnx", tmp_path / "model")
    assert not (tmp_path / "model").exists()
    for lines in (str(error.value).splitlines(), refusal(tmp_path / "model.onnx")):
        subjects = sorted(line.split(": ")[0].strip() for line in lines[1:] if "narrow" not in line)
        assert subjects == [
            'ImageDecoder (3 nodes, the first is "first")',
            "Relu of com.example (1 node, number 1)",
            "TreeEnsemble (1 node, number 0)",
            "opset 99 of ai.onnx is newer than weft knows",
        ]
        lack = '"narrow": weft has no element type COMPLEX64'
        assert sum(line.endswith(lack) for line in lines) == 1


def test_an_opset_that_no_node_uses_may_be_any(stored):
    case = of_x("y = Neg(x)", -graph_cases.X)
    case.model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 99))
    check(stored(case.model), case)


def doubling(levels, last):
    """Functions, each of which calls the next twice."""
    calls = "F{0} (a) => (b) {{ t = local.F{1}(a) b = local.F{1}(t) }}"
    return [*(calls.format(i, i + 1) for i in range(levels)), f"F{levels} (a) => (b) {{ {last} }}"]


LONG_LIST = f"b = Constant <value_strings = {json.dumps(list(map(str, range(9999))))}> ()"
CHAIN = [f"F{i} (a) => (b) {{ b = local.F{i + 1}(a) }}" for i in range(40)]


@pytest.mark.parametrize(
    ("body", "functions", "message"),
    [
        ("y = Neg(t) t = Abs(y)", [], 'is on a cycle: it reads "y"'),
        ("y = Add(x, y)", [], 'node 0 (Add) is on a cycle: it reads "y"'),
        ("y = Neg(x) y = Abs(x)", [], 'the name "y" is defined twice'),
        ("t = Neg(x)", [], 'output "y" is not defined'),
        ("y = local.F(x)", ["F (a) => (b) { b = Neg(x) }"], "which is not defined"),
        ("y = local.F(x, x)", ["F (a) => (b) { b = Neg(a) }"], "has 2 inputs and 1 outputs, but"),
        (
            "y = local.F(x)",
            ["F (a) => (b) { b = local.G(a) }", "G (a) => (b) { b = local.F(a) }"],
            "the function F calls itself",
        ),
        ("y = local.F0(x)", doubling(30, "b = Neg(a)"), "(Limits::nodes)"),
        ("y = local.F0(x)", doubling(10, LONG_LIST), "(Limits::manifest_bytes)"),
        ("y = local.F0(x)", [*CHAIN, "F40 (a) => (b) { b = Neg(a) }"], "(Limits::manifest_depth)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_graph_is_refused_by_name(stored, body, functions, message):
    path = stored(of_x(body, graph_cases.X, *functions).model)
    start = time.monotonic()
    (line,) = refusal(path)
    assert message in line
    assert time.monotonic() - start < 10


@pytest.fixture
def with_external_data(tmp_path):
    """Laid out as in a Hugging Face cache: links into a folder of blobs."""
    case = reported_cases.one("Add", f32([1, 2]), f32([10, 20]), gives=f32([11, 22]))
    (weight,) = case.model.graph.initializer
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    (tmp_path / "blobs/data").write_bytes(b"abc" + weight.raw_data)
    (tmp_path / "snapshot/model.data").symlink_to("../blobs/data")
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/graph")
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL

    def save(**entries):
        for key, value in ({"location": "model.data", "offset": 3} | entries).items():
            weight.external_data.add(key=key, value=str(value))
        (tmp_path / "blobs/graph").write_bytes(case.model.SerializeToString())
        return case

    return save


def test_the_importer_follows_a_caches_links(tmp_path, with_external_data):
    case = with_external_data()
    convert(tmp_path / "snapshot/model.onnx", tmp_path / "model")
    check(tmp_path / "model", case)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../blobs/data"}, "not inside the model's folder"),
        ({"location": "gone"}, "is missing"),
        ({"offset": 4}, "does not hold the 8 bytes"),
        ({"offset": -1}, "does not hold the 8 bytes"),
        ({"length": 4}, "takes 8 bytes, not 4"),
    ],
)
def test_the_importer_refuses_wrong_external_data(tmp_path, with_external_data, entries, message):
    with_external_data(**entries)
    with pytest.raises(ConversionError, match=message):
        convert(tmp_path / "snapshot/model.onnx", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_importer_takes_a_file_for_each_of_many_weights(tmp_path):
    g = Graph()
    y = g.op("Concat", g.input(f32([-1])), *f32(range(300), 300, 1), axis=0)
    case = reported_cases.finish(g, y, f32(range(-1, 300)))
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(case.model, tmp_path / "model.onnx", **options)
    convert(tmp_path / "model.onnx", tmp_path / "model")
    check(tmp_path / "model", case)
