import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

from confide import ConfideError
from confide.ensembles.logitboost import LogitBoost

TIES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Probabilities agree, but rounding breaks ties."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([LogitBoost(n_estimators=10)], expected_failed_checks=lambda _: TIES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def naive_stump(X, response, weights):
    """The fitted values of the best of all cuts, with missing cells on either side."""
    fits = []
    for column in X.T:
        for value in np.unique(column[~np.isnan(column)]):
            for right in (column > value, ~(column <= value)):
                if right.any():
                    means = [np.average(response[side], weights=weights[side]) for side in (~right, right)]
                    fits.append(np.where(right, means[1], means[0]))
    return min(fits, key=lambda fit: weights @ (response - fit) ** 2)


def naive_logitboost(X, y, sample_weight, rounds):
    """Algorithm 6 of Friedman, Hastie and Tibshirani, which for two classes is their Algorithm 3."""
    truth = np.eye(y.max() + 1)[y]
    scores, n_classes = np.zeros(truth.shape), truth.shape[1]
    for _ in range(rounds):
        p = softmax(scores, axis=1)
        weights = p * (1 - p)
        response = np.clip((truth - p) / weights, -4, 4)
        fits = np.transpose(
            [naive_stump(X, z, w * sample_weight) for z, w in zip(response.T, weights.T, strict=True)]
        )
        scores += (n_classes - 1) / n_classes * (fits - fits.mean(axis=1, keepdims=True))
    return scores


def messy_table(n_classes, rows=120):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(rows, 4)).round(1).astype(np.float32)
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows)).argsort().argsort() * n_classes // rows
    X[rng.random(X.shape) < 0.4] = 0
    X[(rng.random(rows) < 0.3) & (y == 0), 1] = np.nan
    X[:3, 2] = np.inf, -np.inf, 3e38
    return X, y, rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_is_the_published_algorithm(n_classes, container):
    X, y, weights = messy_table(n_classes)
    model = LogitBoost(6, weight_trim=0).fit(container(X), y, weights)
    scores = naive_logitboost(X, y, weights, rounds=6)
    np.testing.assert_allclose(model.predict_proba(container(X)), softmax(scores, axis=1), atol=1e-9)
    expected = scores if n_classes > 2 else 2 * scores[:, 1]
    np.testing.assert_allclose(model.decision_function(container(X)), expected, atol=1e-9)


def test_a_rare_class_in_the_tail_of_many_values_is_cut_out():
    X = np.concatenate([np.zeros(20_000), np.arange(1, 2_001)])[:, None]
    y = X[:, 0] > 1_980
    assert (LogitBoost().fit(X, y).predict(X) != y).sum() <= 8


def test_long_training_on_separable_rows_stays_finite():
    X, y = np.arange(9.0)[:, None], np.arange(9) // 3
    proba = LogitBoost(2000).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(proba, np.eye(3)[y], atol=1e-9)


def test_columns_that_tell_nothing_give_the_prior():
    X = np.column_stack([np.full(40, np.nan), np.ones(40)])
    model = LogitBoost().fit(X, np.arange(40) < 10)
    np.testing.assert_allclose(model.predict_proba([[5, np.nan], [np.nan, -3]]), [[0.75, 0.25]] * 2)


def test_text_columns_and_importances():
    frame = pd.DataFrame({"size": np.arange(60) % 7, "protocol": ["tcp", "udp", "icmp"] * 20})
    labels = np.where(frame["protocol"] == "icmp", "attack", "normal")
    model = LogitBoost(5).fit(frame, labels)
    assert (model.predict(frame) == labels).all()
    assert model.feature_importances_.tolist() == [0, 1]


def test_a_rows_output_does_not_depend_on_its_batch():
    X, y, _ = messy_table(12, rows=300)
    model = LogitBoost(5).fit(X, y)
    assert (np.vstack([model.predict_proba(row[None]) for row in X]) == model.predict_proba(X)).all()


def test_stumps_that_read_past_the_table_are_refused():
    X, y, _ = messy_table(2)
    model = LogitBoost(2).fit(X, y)
    model.stumps_["feature"] = 4
    with pytest.raises(ValueError, match="do not fit"):
        model.predict(X)


@pytest.mark.parametrize(
    "setting", [{"n_estimators": 0}, {"learning_rate": 0}, {"max_response": "4"}, {"weight_trim": 1}]
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ConfideError, match=next(iter(setting))):
        LogitBoost(**setting).fit([[0], [1]], [0, 1])
