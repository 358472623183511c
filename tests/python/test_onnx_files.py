"""Files that ONNX's own library writes, opened by the command and by a program."""

import json
import re
import resource
import shutil
import subprocess

import edge_cases
import numpy as np
import onnx
import pytest
import workloads
from conftest import BUILD, MLP, ROOT, run, weft
from import_onnx import convert
from onnx import TensorProto, helper, numpy_helper
from onnx_operators import DTYPES

MLP_ONNX = ROOT / "models" / "mlp.onnx"
SAMPLE = f"x={MLP}/samples/2.npy"

only_best = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)


def model_of(nodes, inputs=(), functions=(), **weights):
    outputs = [helper.make_empty_tensor_value_info("y")]
    graph = helper.make_graph(nodes, "g", list(inputs), outputs, **weights)
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("mine", 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions)


@only_best
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("element_type", DTYPES, ids=DTYPES.get)
def test_each_element_type_as_a_list_and_as_raw_data(run_onnx, element_type, raw):
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    values = np.array([[0, 1, -3], [-128, 127, 64]]).astype(dtype)
    weight = helper.make_tensor("w", element_type, (2, 3), values.tobytes() if raw else values, raw)
    cast = helper.make_node("Cast", ["w"], ["y"], to=TensorProto.DOUBLE)
    (y,) = run_onnx(model_of([cast], initializer=[weight]), {})
    np.testing.assert_array_equal(y, values.astype(np.float64), strict=True)


def with_all_that_a_file_can_hold():
    """Sparse and overridable weights, subgraphs, functions and attributes that JSON cannot hold."""
    node, tensor = helper.make_node, numpy_helper.from_array

    def sparse(name, indices):
        values = tensor(np.float32([5, 7]), name)
        return helper.make_sparse_tensor(values, tensor(np.int64(indices)), [2, 3])

    def branch(op):
        output = helper.make_tensor_value_info("r", TensorProto.FLOAT, [None, 3])
        weight = tensor(np.float32([1, 2, 3]), "k")
        return helper.make_graph([node(op, ["f", "k"], ["r"])], op, [], [output], [weight])

    leaky = node("LeakyRelu", ["p"], ["q"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    function = helper.make_function(
        "mine",
        "Leak",
        ["p"],
        ["q"],
        [leaky],
        [helper.make_opsetid("", 18)],
        attribute_protos=[helper.make_attribute("slope", 0.25)],
        overload="soft",
    )
    nodes = [
        node("Constant", [], ["long"], value_floats=[0.5] * 70),
        node("Constant", [], ["zero"], value_floats=[-0.0]),
        node("Constant", [], ["low"], value_float=-np.inf),
        node("Constant", [], ["few"], sparse_value=sparse("", [[0, 1], [1, 2]])),
        node("ReduceSum", ["long"], ["sum"]),
        node("Add", ["flat", "few"], ["a"], name="größe"),
        node("Add", ["sum", "bias"], ["b"]),
        node("Add", ["a", "b"], ["ab"]),
        node("Add", ["x", "ab"], ["s"]),
        node("Add", ["s", "zero"], ["z"]),
        node("Max", ["z", "low"], ["m"]),
        node("Leak", ["m"], ["f"], domain="mine", overload="soft"),
        node("If", ["c"], ["y"], then_branch=branch("Add"), else_branch=branch("Mul")),
    ]
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, ["?", 3]),
        helper.make_tensor_value_info("c", TensorProto.BOOL, []),
        helper.make_tensor_value_info("bias", TensorProto.FLOAT, [1]),
    ]
    weights = [tensor(np.float32([-41]), "bias"), tensor(np.complex64([1]), "unused")]
    return model_of(
        nodes, inputs, [function], initializer=weights, sparse_initializer=[sparse("flat", [0, 4])]
    )


@only_best
def test_all_that_a_file_can_hold(run_onnx):
    inputs = {"x": np.zeros((2, 3), np.float32), "c": np.array(False)}
    (y,) = run_onnx(with_all_that_a_file_can_hold(), inputs)
    assert y.tolist() == [[-0.25, -0.5, -4.5], [-1.5, 2, 3]]


def contents(folder):
    """A folder's manifest with its weights in place, and without what a writer is free to choose:
    the order and the names of its own weights, and which attributes it makes weights of.
    """
    manifest = json.loads((folder / "manifest.json").read_text())
    payload = (folder / manifest["payload"]["file"]).read_bytes()
    dtypes = {name: helper.tensor_dtype_to_np_dtype(number) for number, name in DTYPES.items()}
    weights = {
        t["name"]: np.ndarray(t["shape"], dtypes[t["dtype"]], payload, t["offset"])
        for t in manifest["tensors"]
    }

    def exact(array):
        return array.dtype.name, array.shape, array.tobytes()

    def attribute(name, value):
        if isinstance(value, dict):
            array, texts = weights.pop(value["tensor"]), value.get("texts")
            if name in ("value", "sparse_value"):
                return exact(array)
            value = [texts[place] for place in array] if texts else array
        array = np.array(value)
        return exact(array if array.dtype.kind == "U" else array.astype(np.float64))

    def settled(item):
        if isinstance(item, list):
            return [settled(entry) for entry in item]
        if not isinstance(item, dict):
            return item
        return {
            key: {name: attribute(name, held) for name, held in value.items()}
            if key in ("attributes", "defaults")
            else settled(value)
            for key, value in item.items()
            if value or key == "shape"
        }

    keys = ("version", "opsets", "inputs", "outputs", "overridable", "nodes", "functions")
    graph = settled({key: manifest.get(key) for key in keys})
    return graph | {"weights": {name: exact(array) for name, array in weights.items()}}


MODELS = {
    **{name: lambda case=case: case.model for name, case in edge_cases.CASES.items()},
    "all that a file can hold": with_all_that_a_file_can_hold,
    "forest": lambda: workloads.forest(5, 4, 3, 2).model,
    "encoder": lambda: workloads.encoder(4, width=24, heads=2, layers=1).model,
    "mobilenet": lambda: workloads.mobilenet_v2(32).model,
}


@pytest.mark.parametrize("name", MODELS)
def test_the_command_and_the_importer_write_the_same_model(tmp_path, name):
    onnx.save(MODELS[name](), tmp_path / "model.onnx")
    convert(tmp_path / "model.onnx", tmp_path / "python")
    weft("convert", tmp_path / "model.onnx", tmp_path / "command")
    assert contents(tmp_path / "command") == contents(tmp_path / "python")


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_gives_the_same_folder(tmp_path, one_file):
    model = workloads.mlp(1, 300, 201, 4).model
    onnx.save(model, tmp_path / "inside.onnx")
    onnx.save(
        model,
        tmp_path / "outside.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
    )
    assert (tmp_path / "outside.onnx").stat().st_size < 2000
    for name in ("inside", "outside"):
        weft("convert", tmp_path / f"{name}.onnx", tmp_path / name)
    assert contents(tmp_path / "outside") == contents(tmp_path / "inside")


@only_best
def test_a_forest_of_a_million_nodes_loads_with_the_default_limits(run_onnx, tmp_path):
    trees = 333_334
    stump = {
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    forest = helper.make_node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", **stump)
    for attribute in forest.attribute:  # make_node takes seconds over lists this long.
        for items in (attribute.ints, attribute.floats, attribute.strings):
            items.extend(list(items) * (trees - 1))
    for name, each in (("nodes_treeids", 3), ("target_treeids", 2)):
        ids = np.repeat(np.arange(trees), each).tolist()
        forest.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=ids)
    forest.attribute.append(helper.make_attribute("n_targets", 1))
    model = model_of([forest], [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 1])])
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    (y,) = run_onnx(model, {"x": np.float32([[-1], [1]])})
    assert y.tolist() == [[trees], [2 * trees]]
    weft("convert", tmp_path / "model.onnx", tmp_path / "model")
    weft("verify", tmp_path / "model")


def test_the_shipped_file_is_the_shipped_model(tmp_path):
    for model, folder in ((MLP_ONNX, "file"), (MLP, "folder")):
        weft("run", model, "-i", f"x={MLP}/golden/x.npy", "-o", tmp_path / folder)
    got, want = (np.load(tmp_path / folder / "logits.npy") for folder in ("file", "folder"))
    np.testing.assert_array_equal(got, want, strict=True)


def test_each_command_takes_an_onnx_file(tmp_path):
    model = shutil.copy(MLP_ONNX, tmp_path)
    assert ".onnx file" in weft("--help").stdout
    assert re.match("it loads; 4 nodes, 4 tensors\n.* has no hash", weft("verify", model).stdout)
    for command in ("bench", "profile"):
        assert "softmax" in weft(command, model, "-i", SAMPLE, "--seconds", 0).stdout
    weft("tune", model, "-i", SAMPLE, "--seconds", 0)
    tuning = tmp_path / "mlp.onnx.tuning.json"
    assert json.loads(tuning.read_text())
    tuning.write_text("{")
    assert tuning.name in weft("run", model, "-i", SAMPLE).stderr
    assert "it loads" in weft("verify", shutil.copy(model, tmp_path / "any name")).stdout


def test_convert_writes_a_hash_or_nothing(tmp_path):
    folder = tmp_path / "model"
    weft("convert", MLP_ONNX, folder)
    report = weft("verify", folder).stdout
    assert re.search("SHA-256 [0-9a-f]{64}", report)

    wrong = onnx.load(MLP_ONNX)
    wrong.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    wrong.graph.node[0].input[1] = "w2"
    onnx.save(wrong, tmp_path / "wrong.onnx")
    for target in (folder, tmp_path / "new"):
        assert "dense1" in weft("convert", tmp_path / "wrong.onnx", target, status=1).stderr
    assert weft("verify", folder).stdout == report
    assert not (tmp_path / "new").exists()
    assert "needs a folder" in weft("convert", MLP_ONNX, status=2).stderr
    assert "takes an ONNX file" in weft("convert", MLP, tmp_path / "new", status=1).stderr


@pytest.mark.parametrize(
    ("form", "cause"),
    [("json", "it is JSON"), ("textproto", "it is text"), ("onnxtxt", "it is text")],
)
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_the_other_forms_of_a_model_are_named(tmp_path, form, cause):
    onnx.save(onnx.load(MLP_ONNX), tmp_path / "model.onnx", format=form)
    assert cause in weft("verify", tmp_path / "model.onnx", status=1).stderr


def huge_sparse_weight(folder):
    values = numpy_helper.from_array(np.float32([1]), "y")
    weight = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0])), [1 << 31])
    return model_of([], sparse_initializer=[weight])


def one_range_for_many_weights(folder):
    (folder / "data").write_bytes(bytes((1 << 20) + 1))
    weights = [TensorProto(name=f"w{i}", data_type=1, dims=[1 << 18]) for i in range(4000)]
    for weight in weights:
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="data")
        weight.external_data.add(key="offset", value="1")  # Misaligned, so each would be copied.
    node = helper.make_node("Max", [weight.name for weight in weights], ["y"])
    return model_of([node], initializer=weights)


@pytest.mark.parametrize("make", [huge_sparse_weight, one_range_for_many_weights])
def test_a_small_file_of_huge_weights_is_refused_under_a_memory_cap(tmp_path, make):
    (tmp_path / "model.onnx").write_bytes(make(tmp_path).SerializeToString())
    result = subprocess.run(
        [BUILD / "bin" / "weft", "verify", tmp_path / "model.onnx"],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20)),
    )
    assert result.returncode == 1
    assert "Limits::expanded_bytes" in result.stderr


def readme_compile_lines():
    for line in re.findall(r"^c\+\+ .*run_onnx.*", (ROOT / "README.md").read_text(), re.M):
        is_header_only = "libweft-runtime" not in line
        marks = [pytest.mark.slow] if is_header_only else []
        yield pytest.param(line, marks=marks, id="header-only" if is_header_only else "runtime")


@pytest.mark.parametrize("line", list(readme_compile_lines()))
def test_the_readme_compiles_and_runs_its_model_example(tmp_path, line):
    for name in ("include", "examples", "models"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "release").symlink_to(BUILD)
    unoptimised = line.replace("-O2", "-O0")  # It takes a third of the time.
    assert run("sh", "-c", unoptimised, cwd=tmp_path).startswith("digit 0")
