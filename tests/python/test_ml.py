"""Classical models: nodes against ONNX Runtime, and whole pipelines against their trainers."""

import itertools
from statistics import NormalDist

import numpy as np
import onnxruntime
import pytest
from batches import Batch
from classical import CLASSES, RECIPES, pipeline
from conftest import weft
from import_onnx import convert
from onnx import TensorProto, numpy_helper

pytestmark = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)

ML = "ai.onnx.ml"
TYPES = (np.float32, np.float64, np.int32, np.int64)


def as_weft_gives_it(output):
    if isinstance(output, list):
        return np.array([[row[label] for label in sorted(row)] for row in output], np.float32)
    return np.searchsorted(CLASSES, output.astype(str)) if output.dtype == object else output


@pytest.mark.parametrize("name", RECIPES)
def test_a_pipeline_gives_its_own_predictions_and_onnx_runtimes(run_onnx, name):
    case = pipeline(name, small=True)
    session = onnxruntime.InferenceSession(case.model.SerializeToString())
    others = map(as_weft_gives_it, session.run(None, case.inputs))
    for got, own, other in zip(
        run_onnx(case.model, case.inputs), case.expected, others, strict=True
    ):
        np.testing.assert_allclose(got, own, case.rtol, case.atol)
        np.testing.assert_allclose(got, other, case.rtol, case.atol, strict=True)


# These have operators whose parameters are FP32, whatever the model's type. The converters of
# XGBoost and LightGBM take no f64.
ROUNDED = {"scaler-svm", "scaler-forest", "imputer-logistic", "one-hot-boosting", "voting"}


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"xgboost", "lightgbm"}))
def test_a_pipeline_in_f64_gives_its_own_predictions(run_onnx, name):
    """ONNX Runtime refuses most of them."""
    case = pipeline(name, small=True, dtype=np.float64)
    results = run_onnx(case.model, case.inputs)
    for got, want in zip(results, case.expected, strict=True):
        np.testing.assert_allclose(got, want, 0, 1e-6 if name in ROUNDED else 1e-12)
    is_declared_f32 = name in ("scaler-forest", "one-hot-boosting")
    assert results[-1].dtype == (np.float32 if is_declared_f32 else np.float64)


@pytest.mark.parametrize("name", ["scaler-logistic", "voting"])
def test_text_classes_are_the_labels_of_a_converted_model(run_onnx, tmp_path, name):
    case = pipeline(name, small=True, dtype=np.float64)
    labels, scores = run_onnx(case.model, case.inputs)
    convert(tmp_path / "model.onnx", tmp_path / "imported")
    weft("convert", tmp_path / "model.onnx", tmp_path / "converted")
    for folder in ("imported", "converted"):
        printed = weft("run", tmp_path / folder, "-i", f"X={tmp_path / 'X.npy'}").stdout
        assert f"class {CLASSES[labels[0]]}" in printed
        weft("run", tmp_path / folder, "-i", f"X={tmp_path / 'X.npy'}", "-o", tmp_path / "again")
        again = np.load(tmp_path / "again" / "output_probability.npy")
        np.testing.assert_array_equal(again, scores, strict=True)


def floats(graph, count):
    return graph.normal(count).tolist()


def test_preprocessing(run_onnx):
    graph = Batch(ML)
    for dtype, shape in itertools.product(TYPES, [(7, 3), (3,)]):
        values = graph.rng.integers(-2, 3, shape).astype(dtype)
        values[..., -1:] *= 2
        values[1:2] = 0
        x = graph.input(values)
        graph.node("Scaler", x, offset=floats(graph, 3), scale=floats(graph, 3))
        graph.node("Scaler", x, offset=[0.5], scale=[3.0])
        for norm in ("MAX", "L1", "L2"):
            graph.node("Normalizer", x, norm=norm)
        graph.node("ArrayFeatureExtractor", x, graph.input(np.array([[2, 0], [0, 1]])))
        graph.node("FeatureVectorizer", x, x, x, inputdimensions=[2, 3, 5])
        if dtype != np.int32:
            graph.node("OneHotEncoder", x, cats_int64s=[2, -1, 0])
    gaps = graph.input(np.array([[1, np.nan, 0], [np.nan, 2, np.nan]], np.float32))
    graph.node("Imputer", gaps, imputed_value_floats=[4.0, 5, 6], replaced_value_float=np.nan)
    graph.node("Imputer", gaps, imputed_value_floats=[4.0], replaced_value_float=2.0)
    large = graph.input(np.array([[2**60, 2**60 + 1]]))
    graph.node("Imputer", large, imputed_value_int64s=[7, 8], replaced_value_int64=2**60 + 1)
    graph.node("Binarizer", graph.input(np.array([[0.4, 0.5, 0.6]], np.float32)), threshold=0.5)
    fractions = graph.input(np.array([1.9, -0.5, np.nan, 1e30], np.float32))
    graph.node("OneHotEncoder", fractions, cats_int64s=[0, 1])
    graph.check(run_onnx, rtol=1e-6)


def test_label_encoder(run_onnx):
    graph = Batch(ML)
    reals = graph.input(np.array([[np.nan, 1.5, -0.0], [7, np.inf, 1.5]], np.float32))
    whole = graph.input(np.array([2**60, 2**60 + 1, -3, 0]))
    real_keys, whole_keys = [1.5, np.nan, 0.0], [2**60 + 1, -3, 5]
    for x, keys in ((reals, {"keys_floats": real_keys}), (whole, {"keys_int64s": whole_keys})):
        graph.node("LabelEncoder", x, values_int64s=[3, 2**60 + 1, 1], default_int64=9, **keys)
        graph.node("LabelEncoder", x, values_floats=[0.5, np.nan, 2], default_float=4.0, **keys)

    def tensor(values):
        return numpy_helper.from_array(np.array(values))

    doubles = graph.input(np.array([0.1, np.float32(0.1), 2]))
    for x, keys in ((doubles, [0.1, 2]), (whole, whole_keys[:2])):
        mapping = {"keys_tensor": tensor(keys), "values_tensor": tensor([0.3, 0.7])}
        graph.node("LabelEncoder", x, default_tensor=tensor([0.9]), **mapping)
    graph.check(run_onnx)


def test_linear_models(run_onnx):
    graph = Batch(ML)
    for dtype, transform in itertools.product(TYPES, ["NONE", "SOFTMAX", "LOGISTIC"]):
        x = graph.input(graph.normal(9, 4, scale=2).astype(dtype))
        model = {"coefficients": floats(graph, 12), "intercepts": floats(graph, 3)}
        model["post_transform"] = transform
        graph.node("LinearClassifier", x, outputs=2, classlabels_ints=[5, -1, 3], **model)
        if dtype == np.float32:
            graph.node("LinearRegressor", x, targets=3, **model)
    row = graph.input(graph.normal(4))
    graph.node("LinearRegressor", row, coefficients=floats(graph, 4))
    with_zero = {"coefficients": [0.0] * 4 + floats(graph, 8), "post_transform": "SOFTMAX_ZERO"}
    graph.node("LinearRegressor", row, targets=3, **with_zero)
    graph.check(run_onnx, atol=2e-6)


def test_what_onnx_runtime_only_approximates_or_leaves_out(run_onnx):
    graph = Batch(ML)
    x = graph.input(np.array([[0.01], [0.5], [0.8]]))
    graph.node("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT")
    one_score = {"coefficients": [2.0], "intercepts": [-1.25], "post_transform": "LOGISTIC"}
    graph.node("LinearClassifier", x, outputs=2, classlabels_ints=[4, 6], **one_score)
    graph.node("Binarizer", graph.input(np.array([-1, 0, 1], np.int32)), threshold=-0.5)
    model = graph.model()
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.DOUBLE
    quantiles, labels, scores, bits = run_onnx(model, graph.inputs)
    want = [[NormalDist().inv_cdf(p)] for p in (0.01, 0.5, 0.8)]
    np.testing.assert_allclose(quantiles, want, atol=1e-12, strict=True)
    assert labels.tolist() == [4, 4, 6]
    second = 1 / (1 + np.exp(1.25 - 2 * graph.inputs[x]))
    np.testing.assert_allclose(scores, np.c_[1 - second, second], atol=1e-7)
    np.testing.assert_array_equal(bits, np.array([0, 1, 1], np.int32), strict=True)


def test_support_vector_machines(run_onnx):
    graph = Batch(ML)
    x = graph.input(graph.normal(21, 3))
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        function = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0]}
        for counts, has_platt in itertools.product([[2, 3], [3, 1, 2], [2, 0, 4, 1, 1]], [0, 1]):
            classes, pairs = len(counts), len(counts) * (len(counts) - 1) // 2
            graph.node(
                "SVMClassifier",
                x,
                outputs=2,
                classlabels_ints=[10 - i for i in range(classes)],
                vectors_per_class=counts,
                support_vectors=floats(graph, 3 * sum(counts)),
                coefficients=floats(graph, (classes - 1) * sum(counts)),
                rho=floats(graph, pairs),
                post_transform="SOFTMAX" if classes == 5 else "NONE",
                **function,
                **{name: floats(graph, pairs) for name in ("prob_a", "prob_b") if has_platt},
            )
        for one_class in (0, 1):
            machine = {"support_vectors": floats(graph, 12), "coefficients": floats(graph, 4)}
            machine |= function | {"n_supports": 4, "rho": [0.1], "one_class": one_class}
            graph.node("SVMRegressor", x, **machine)
    linear = {"rho": [0.5], "kernel_params": [0.0, 0.0, 0.0]}
    graph.node("SVMRegressor", x, n_supports=0, coefficients=floats(graph, 3), **linear)
    linear |= {"coefficients": floats(graph, 9), "classlabels_ints": [1, 2, 3]}
    graph.node("SVMClassifier", x, outputs=2, **linear)
    graph.check(run_onnx, atol=1e-5, rtol=1e-5)


def test_ngrams(run_onnx):
    graph = Batch("")
    pool = [0, 2, 0, 0, 1, 2, 2, 1, 0, 1, 2, 1, 1, 1]
    lengths = [(1, 1), (1, 3), (2, 2), (2, 3)]
    for mode, (least, most), skips in itertools.product(["TF", "IDF", "TFIDF"], lengths, [0, 2]):
        shape, dtype = ((4, 15), np.int64) if skips else ((30,), np.int32)
        graph.node(
            "TfIdfVectorizer",
            graph.input(graph.rng.integers(0, 3, shape, dtype)),
            mode=mode,
            min_gram_length=least,
            max_gram_length=most,
            max_skip_count=skips,
            pool_int64s=pool,
            ngram_counts=[0, 2, 8],
            ngram_indexes=graph.rng.permutation(7).tolist(),
            **{"weights": floats(graph, 7)} if least == 1 else {},
        )
    graph.check(run_onnx, rtol=1e-6)


TWO_CLASSES = {"classlabels_ints": [0, 1], "coefficients": [1.0, 2.0], "rho": [0.0]}


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("OneHotEncoder", {"cats_strings": ["a"]}, "weft has no strings as data"),
        ("OneHotEncoder", {"cats_int64s": [1], "zeros": 0}, "none of the categories"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_strings": ["a"]}, "no strings as data"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "2 values, but needs 1"),
        ("LinearRegressor", {"coefficients": [1.0, 2.0]}, "must be rows of 2 features"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "targets": 2}, "divided among 2 scores"),
        ("SVMClassifier", TWO_CLASSES | {"vectors_per_class": [3, -1]}, "a count for each of 2"),
    ],
)
def test_refusals(run_onnx, op, attributes, message):
    graph = Batch(ML)
    graph.node(op, graph.input(np.zeros((2, 3), np.float32)), **attributes)
    graph.check_refusal(run_onnx, message)


def test_a_list_of_strings_is_not_taken_for_its_places(run_onnx):
    graph = Batch("")
    words = graph.constant(np.array(["7", "9"], object))
    graph.node("Cast", graph.op("Gather", words, graph.input(np.array([1]))), to=TensorProto.INT64)
    graph.check_refusal(run_onnx, "Cast reads a class that is a string")
