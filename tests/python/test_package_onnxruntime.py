"""One program, with `onnxruntime` and with `weft` as its import."""

import pickle

import numpy as np
import onnxruntime
import pytest
import skl2onnx
from conftest import MLP, onnx_bytes
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import weft

X = np.load(MLP / "golden/x.npy")


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def sessions(model):
    """ONNX Runtime's and weft's, which describe the model alike."""

    def session(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.enable_cpu_mem_arena = False
        return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    theirs, ours = session(onnxruntime), session(weft)
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        assert described(getattr(ours, getter)()) == described(getattr(theirs, getter)())
    assert ours.get_providers() == theirs.get_providers()
    return theirs, ours


@pytest.mark.parametrize("names", [None, [], ["probabilities"], ["probabilities", "logits"]])
def test_outputs_come_in_the_order_asked_for(names):
    theirs, ours = sessions(MLP.with_suffix(".onnx"))
    got = pickle.loads(pickle.dumps(ours)).run(names, {"x": X}, weft.RunOptions())
    np.testing.assert_allclose(got, theirs.run(names, {"x": X}), atol=1e-5, strict=True)


def test_sequences_optionals_and_unnamed_sizes():
    theirs, ours = sessions(
        onnx_bytes("""
        g (seq(float[n]) s, optional(int64[2]) o, float[?] x) => (seq(float[?]) t, bool has) {
          t = SequenceInsert (s, x)
          has = OptionalHasElement (o)
        }""")
    )
    inputs = {"s": [X[0], X[1, :3]], "x": X[2]}
    for feed in (inputs, inputs | {"o": np.arange(2)}):
        np.testing.assert_equal(ours.run(None, feed), theirs.run(None, feed))


def test_a_feed_may_override_a_weight():
    theirs, ours = sessions(
        onnx_bytes(
            "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {3, 4}> { y = Mul (x, w) }"
        )
    )
    for feed in ({"x": [1, 2]}, {"x": [1, 2], "w": np.float32([5, 6])}, {"x": [1, 2]}):
        np.testing.assert_equal(ours.run(None, feed), theirs.run(None, feed))


@pytest.mark.parametrize(
    "classes", [["cat", "dog", "émeu"], [7, -1, 30]], ids=["strings", "numbers"]
)
@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), RandomForestClassifier(3, random_state=0)]
)
def test_a_classifier_gives_its_classes_and_maps(estimator, zipmap, classes):
    estimator.fit(X, np.resize(classes, len(X)))
    model = skl2onnx.to_onnx(estimator, X, options={"zipmap": zipmap})
    theirs, ours = sessions(model.SerializeToString())
    (labels, scores), (want_labels, want_scores) = (s.run(None, {"X": X}) for s in (ours, theirs))
    np.testing.assert_array_equal(labels, want_labels, strict=True)
    assert list(scores) == [pytest.approx(row, abs=1e-6) for row in want_scores]


def test_what_weft_lacks_is_named():
    with pytest.warns(UserWarning, match="weft has no CUDAExecutionProvider"):
        session = weft.InferenceSession(MLP, providers=[("CUDAExecutionProvider", {})])
    with pytest.raises(weft.Error, match="no output named 'y'; the model gives logits, prob"):
        session.run(["y"], {"x": X})
