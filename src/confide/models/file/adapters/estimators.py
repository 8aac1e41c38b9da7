"""Adapters for estimators whose compiled code trusts their state. Libraries' trees have their own files."""

import operator
from typing import Any

import numpy as np

from confide.models.file.adapters.base import (
    Adapter,
    build_from_attributes,
    ensure,
    ensure_array,
    ensure_below,
    for_each,
    pack_attributes,
    pack_without,
)


def _check_svm(svm: Any) -> None:
    """libsvm sizes every read by the counts of classes and of support vectors."""
    if not hasattr(svm, "support_vectors_"):
        return
    ensure(
        type(svm.kernel) is str, "an SVM has a kernel of its own, and only the built-in ones can be checked"
    )
    ensure(type(svm._sparse) is bool, "an SVM is neither sparse nor dense")
    counts = ensure_array(svm._n_support, "i", (None,), "an SVM's count of support vectors")
    support = ensure_array(svm.support_, "i", (None,), "an SVM's list of support vectors")
    n_classes, n_vectors, pairs = len(counts), len(support), len(counts) * (len(counts) - 1) // 2
    if svm._impl == "one_class":
        ensure(n_classes == 2, "a one-class SVM has classes")
    else:
        ensure(
            n_classes >= 2 and counts.min() >= 0 and counts.sum() == n_vectors, "an SVM miscounts its vectors"
        )
    vectors_shape = (n_vectors, operator.index(svm.n_features_in_))
    if svm.kernel == "precomputed":
        ensure(not svm._sparse, "an SVM has a sparse, precomputed kernel")
        ensure_below(support, operator.index(svm.shape_fit_[0]), "an SVM's support vector")
    elif svm._sparse:
        ensure(_is_csr(svm.support_vectors_, vectors_shape), "an SVM's support vectors have the wrong shape")
    else:
        ensure_array(svm.support_vectors_, "f", vectors_shape, "an SVM's matrix of support vectors")
    if svm._sparse:
        weights, shape = svm._dual_coef_, (n_classes - 1, n_vectors)
        ensure(
            _is_csr(weights, shape) and weights.data.size == shape[0] * shape[1], "an SVM's weights are amiss"
        )
    else:
        ensure_array(svm._dual_coef_, "f", (n_classes - 1, n_vectors), "an SVM's matrix of weights")
    ensure_array(svm._intercept_, "f", (pairs,), "an SVM's intercept")
    calibrated = getattr(svm, "_effective_probability", svm.probability) or len(svm._probA) > 0
    for coefficients in (svm._probA, svm._probB):
        ensure_array(coefficients, "f", (pairs if calibrated else 0,), "an SVM's calibration")


def _is_csr(matrix: Any, shape: tuple[int, int]) -> bool:
    from scipy import sparse

    return sparse.issparse(matrix) and matrix.format == "csr" and matrix.shape == shape


def _check_neighbours(model: Any) -> None:
    if not hasattr(model, "_fit_X"):
        return
    shape = (operator.index(model.n_samples_fit_), operator.index(model.n_features_in_))
    if not _is_csr(model._fit_X, shape):
        ensure_array(model._fit_X, "biuf", shape, "a neighbour search's matrix of rows")


def _check_neighbour_vote(model: Any) -> None:
    _check_neighbours(model)
    if hasattr(model, "_fit_X"):
        labels = ensure_array(model._y, "i", (model.n_samples_fit_,), "a k-NN's list of labels")
        ensure_below(labels, len(model.classes_), "a k-NN's label")
        ensure((model.n_neighbors or 0) <= len(labels), "a k-NN asks for more neighbours than it has rows")


def _pack_search_tree(tree: Any) -> dict[str, Any]:
    state = tree.__getstate__()
    return {"rows": state[0], "leaf_size": state[4], "metric": state[11], "weights": state[12]}


def _build_search_tree(cls: Any, state: dict[str, Any]) -> Any:
    """Grow the tree again from its rows, which leaves no stored index to trust."""
    rows = ensure_array(state["rows"], "f", (None, None), "a search tree's matrix of rows")
    weights = state["weights"]
    if weights is not None:
        ensure_array(weights, "f", (len(rows),), "a search tree's list of weights")
    metric, settings = _pack_metric(state["metric"])
    return cls(rows, state["leaf_size"], metric, sample_weight=weights, **settings)


def _pack_metric(metric: Any) -> list[Any]:
    name = type(metric).__name__.removesuffix("Distance64").lower()
    power, vector, matrix = metric.__getstate__()
    weights = {"w": np.array(vector)} if name == "minkowski" and len(vector) else {}
    settings = {
        "minkowski": {"p": power, **weights},
        "seuclidean": {"V": np.array(vector)},
        "mahalanobis": {"VI": np.array(matrix)},
    }
    return [name, settings.get(name, {})]


def _build_metric(cls: Any, state: list[Any]) -> Any:
    return cls(**state[1])


def _check_k_means(model: Any) -> None:
    if hasattr(model, "cluster_centers_"):
        ensure(operator.index(model._n_threads) >= 1, "k-means has no threads")  # to OpenMP, -1 is billions
        shape = (None, operator.index(model.n_features_in_))
        ensure(
            len(ensure_array(model.cluster_centers_, "f", shape, "a k-means' centres")),
            "k-means has no centre",
        )


def _check_hbos(model: Any) -> None:
    # With n_bins="auto" it runs as ordinary Python, which checks its own indices.
    if hasattr(model, "hist_") and type(model.n_bins) is not str:
        bins = operator.index(model.n_bins)
        n_features = ensure_array(model.hist_, "f", (bins, None), "an HBOS histogram").shape[1]
        ensure_array(model.bin_edges_, "f", (bins + 1, n_features), "an HBOS histogram")


def _check_qmcd(model: Any) -> None:
    if hasattr(model, "_fitted_data"):
        ensure(type(model._scaler).__name__ == "MinMaxScaler", "a QMCD has no scaler to check its input")
        ensure_array(
            model._fitted_data, "f", (None, operator.index(model._scaler.n_features_in_)), "a QMCD's rows"
        )


def _check_own_trees(model: Any) -> None:
    """Kernels rely on a Forest's checks and an encoder's float32, and a look-alike gives neither."""
    from confide.tables.encoding import ColumnEncoder
    from confide.trees.forest import Forest

    for name, part in vars(model).items():
        if cls := {"forest": Forest, "encoder": ColumnEncoder}.get(name.rstrip("_")):
            ensure(type(part) is cls, f"the {name} of a {type(model).__name__} is not a {cls.__name__}")


def _without_cache(state: dict[str, Any]) -> dict[str, Any]:
    """A Pipeline's `memory` is a folder on the sender's machine, from which a refit would unpickle."""
    return {**state, "memory": None}


_METRICS = "BrayCurtis Canberra Chebyshev Euclidean Hamming Mahalanobis Manhattan Minkowski SEuclidean"
_SGD_LOSS = Adapter(lambda loss: list(loss.__reduce__()[1]), lambda cls, numbers: cls(*numbers))

ADAPTERS = {
    **for_each("sklearn.svm", "NuSVC OneClassSVM SVC", Adapter(check=_check_svm)),
    **for_each("sklearn.neighbors", "LocalOutlierFactor NearestNeighbors", Adapter(check=_check_neighbours)),
    **for_each(
        "sklearn.neighbors",
        "KNeighborsClassifier RadiusNeighborsClassifier",
        Adapter(check=_check_neighbour_vote),
    ),
    **for_each("sklearn.neighbors", "BallTree KDTree", Adapter(_pack_search_tree, _build_search_tree)),
    **for_each(
        "sklearn.metrics._dist_metrics",
        " ".join(f"{name}Distance64" for name in _METRICS.split()),
        Adapter(_pack_metric, _build_metric),
    ),
    **for_each("sklearn.cluster", "KMeans MiniBatchKMeans", Adapter(check=_check_k_means)),
    **for_each("sklearn.linear_model._sgd_fast", "Hinge ModifiedHuber SquaredHinge", _SGD_LOSS),
    "sklearn._loss._loss.CyHalfBinomialLoss": Adapter(lambda loss: None, lambda cls, state: cls()),
    "sklearn.metrics._scorer._CurveScorer": Adapter(pack_without("_metadata_request")),
    "sklearn.pipeline.Pipeline": Adapter(
        lambda pipeline: _without_cache(pack_attributes(pipeline)),
        lambda cls, state: build_from_attributes(cls, _without_cache(state)),
    ),
    "confide.ensembles.tree_learners.TreeLearners": Adapter(check=_check_own_trees),
    "confide.trees.classifier.DecisionTree": Adapter(check=_check_own_trees),
    "pyod.models.hbos.HBOS": Adapter(check=_check_hbos),
    "pyod.models.qmcd.QMCD": Adapter(check=_check_qmcd),
}
