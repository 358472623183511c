"""The zoo's scikit-learn, XGBoost and LightGBM pipelines, exported with the default options.

A case's `expected` outputs are the estimator's own. A class that is a text is its place among the
classes there, and probabilities are a matrix, as weft gives them.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from graphs import Case
from onnxmltools.convert.common import data_types as boosting_types
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

CLASSES = np.array(["elm", "fir", "oak", "yew"])
# Of a table that has categories: how many its first columns have.
CATEGORIES = (4, 12, 30)


@dataclass(frozen=True)
class Size:
    features: int
    training_rows: int
    rows: int
    trees: int
    width: int


SMALL = Size(features=8, training_rows=150, rows=37, trees=4, width=8)
FULL = Size(features=32, training_rows=2000, rows=1000, trees=100, width=128)


@dataclass(frozen=True)
class Recipe:
    make: Callable[[Size], Any]
    target: str = "texts"
    has_gaps: bool = False
    has_categories: bool = False


def scaled(estimator: Any) -> Any:
    return make_pipeline(StandardScaler(), estimator)


def one_hot_boosting(size: Size) -> Any:
    first = len(CATEGORIES)
    columns = ColumnTransformer(
        [
            ("categories", OneHotEncoder(handle_unknown="ignore"), list(range(first))),
            ("numbers", StandardScaler(), list(range(first, size.features))),
        ],
        sparse_threshold=0,
    )
    boosting = GradientBoostingClassifier(n_estimators=size.trees, subsample=0.3, random_state=0)
    return make_pipeline(columns, boosting)


def forest(size: Size) -> Any:
    return RandomForestClassifier(size.trees, max_depth=10, max_samples=0.5, random_state=0)


def voting(size: Size) -> Any:
    voters = [("linear", LogisticRegression()), ("forest", forest(size)), ("bayes", GaussianNB())]
    return VotingClassifier(voters, voting="soft", flatten_transform=False)


RECIPES = {
    "scaler-logistic": Recipe(lambda _: scaled(LogisticRegression())),
    "scaler-svm": Recipe(lambda _: scaled(SVC(probability=True, random_state=0))),
    "scaler-forest": Recipe(lambda size: scaled(forest(size))),
    "imputer-logistic": Recipe(
        lambda _: make_pipeline(SimpleImputer(), LogisticRegression()), "two", has_gaps=True
    ),
    "one-hot-boosting": Recipe(one_hot_boosting, "two", has_categories=True),
    "ridge": Recipe(lambda _: Ridge(), "number"),
    "mlp": Recipe(
        lambda size: scaled(MLPClassifier([size.width] * 2, max_iter=10, random_state=0))
    ),
    "pca-k-means": Recipe(
        lambda size: make_pipeline(PCA(size.features // 2), KMeans(8, random_state=0))
    ),
    "nearest-neighbours": Recipe(lambda _: KNeighborsClassifier()),
    "voting": Recipe(voting),
    "xgboost": Recipe(
        lambda size: xgboost.XGBClassifier(n_estimators=size.trees, n_jobs=1), "two", has_gaps=True
    ),
    "lightgbm": Recipe(
        lambda size: lightgbm.LGBMClassifier(n_estimators=size.trees, n_jobs=1, verbose=-1),
        has_gaps=True,
    ),
}


def table(recipe: Recipe, size: Size, rows: int, dtype: Any, seed: int) -> tuple[Any, Any]:
    """Features of unequal scales, and a target that depends on several of them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, size.features))
    y = x[:, -1] + x[:, -2] * x[:, -3] + x[:, 0] / 2 + rng.normal(size=rows) / 4
    x = x * np.linspace(1, 3, size.features) + 1
    if recipe.has_categories:
        x[:, : len(CATEGORIES)] = rng.integers(0, CATEGORIES, (rows, len(CATEGORIES)))
        y += x[:, 0] % 2
    if recipe.has_gaps:
        x[rng.random(x.shape) < 0.1] = np.nan
    targets = {
        "number": y,
        "two": (y > 0).astype(int),
        "texts": CLASSES[np.digitize(y, [-1, 0, 1])],
    }
    return x.astype(dtype), targets[recipe.target]


def named_inputs(recipe: Recipe, x: np.ndarray) -> dict[str, np.ndarray]:
    """Each column of categories is an input of its own, as from a data frame."""
    if not recipe.has_categories:
        return {"X": x}
    first = len(CATEGORIES)
    categories = {f"category{i}": x[:, [i]].astype(np.int64) for i in range(first)}
    return categories | {"numbers": x[:, first:].copy()}


def export(estimator: Any, inputs: dict[str, np.ndarray]) -> onnx.ModelProto:
    converters = {
        xgboost.XGBClassifier: onnxmltools.convert_xgboost,
        lightgbm.LGBMClassifier: onnxmltools.convert_lightgbm,
    }
    convert = converters.get(type(estimator), skl2onnx.convert_sklearn)
    types = boosting_types if type(estimator) in converters else data_types
    kinds = {"f4": types.FloatTensorType, "f8": types.DoubleTensorType, "i8": types.Int64TensorType}
    declared = [(name, kinds[x.dtype.str[1:]]([None, x.shape[1]])) for name, x in inputs.items()]
    model: onnx.ModelProto = convert(estimator, initial_types=declared)
    return model


def predictions(estimator: Any, x: np.ndarray) -> list[np.ndarray]:
    predicted = estimator.predict(x)
    if is_classifier(estimator):
        if predicted.dtype.kind not in "iu":
            predicted = np.searchsorted(estimator.classes_, predicted)
        return [predicted.astype(np.int64), estimator.predict_proba(x)]
    if hasattr(estimator, "transform"):
        return [predicted.astype(np.int64), estimator.transform(x)]
    return [predicted.reshape(-1, 1)]


def pipeline(name: str, small: bool, dtype: Any = np.float32) -> Case:
    recipe, size = RECIPES[name], SMALL if small else FULL
    x, _ = table(recipe, size, size.rows, dtype, seed=1)
    inputs = named_inputs(recipe, x)
    # Training is cut short, and the libraries warn of that and of one another's versions.
    with warnings.catch_warnings(action="ignore"):
        estimator = recipe.make(size).fit(*table(recipe, size, size.training_rows, dtype, seed=0))
        return Case(export(estimator, inputs), inputs, predictions(estimator, x), 1e-5, 1e-5)


PIPELINES: dict[str, Callable[[bool], Case]] = {
    name: functools.partial(pipeline, name) for name in RECIPES
}
