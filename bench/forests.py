"""Forests that XGBoost and scikit-learn train with their default settings, as ONNX models."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import onnxmltools
import skl2onnx
import xgboost
from graphs import Case
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import datasets, ensemble


def boosted(x: np.ndarray, y: np.ndarray, rows: int) -> Case:
    """A twentieth of the features are missing."""
    x = np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.nan, x).astype(np.float32)
    trained = xgboost.XGBClassifier(random_state=0).fit(x, y)
    types = [("X", FloatTensorType([None, x.shape[1]]))]
    return Case(onnxmltools.convert_xgboost(trained, initial_types=types), {"X": x[:rows]})


def bagged(x: np.ndarray, y: np.ndarray, rows: int) -> Case:
    """Without ZipMap, on which ONNX Runtime would spend time that weft does not."""
    x = x.astype(np.float32)
    trained = ensemble.RandomForestClassifier(random_state=0).fit(x, y)
    return Case(skl2onnx.to_onnx(trained, x[:1], options={"zipmap": False}), {"X": x[:rows]})


def digits() -> tuple[np.ndarray, np.ndarray]:
    """UCI's handwritten digits, by Alpaydin and Kaynak, as scikit-learn ships them."""
    x, y = datasets.load_digits(return_X_y=True)
    return x, y


def two_classes() -> tuple[np.ndarray, np.ndarray]:
    x, y = datasets.make_classification(10_000, 30, n_informative=12, random_state=0)
    return x, y


MODELS: dict[str, Callable[[int], Case]] = {
    "xgboost-digits": lambda rows: boosted(*digits(), rows),
    "xgboost-binary": lambda rows: boosted(*two_classes(), rows),
    "sklearn-digits": lambda rows: bagged(*digits(), rows),
    "sklearn-binary": lambda rows: bagged(*two_classes(), rows),
}
