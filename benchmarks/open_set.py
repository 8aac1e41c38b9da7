"""Leave out each attack in turn: what `OpenSetClassifier` and a random forest catch at 1% false alarms.

"Forest + 1-NN" scores a row by the larger of two ranks among the normal test rows: the forest's attack
probability, and the distance to the nearest normal training row on standardised signed logarithms.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.protocol import THREADS, Table, best_time, geometric_mean, load_tables, table_parser
from confide import OpenSetClassifier
from confide.metrics import open_set_scores, recall_at_false_alarms

LEAST_TEST_ROWS = 10


def first_rows(table: Table, most: int | None) -> Table:
    """A random sample of each half, since the split has shuffled them."""
    halves = (table.X_train, table.X_test, table.y_train, table.y_test)
    return Table(table.name, table.classes, *(half[:most] for half in halves))


def left_out_attacks(table: Table) -> list[int]:
    counts = np.bincount(table.y_test)
    return [attack for attack in np.flatnonzero(counts >= LEAST_TEST_ROWS).tolist() if attack != table.normal]


def make_guard(table: Table, seed: int = 0) -> OpenSetClassifier:
    return OpenSetClassifier(table.normal, n_jobs=THREADS, random_state=seed)


def make_forest() -> RandomForestClassifier:
    return RandomForestClassifier(n_jobs=THREADS, random_state=0)


def nearest_normal_distance(table: Table) -> np.ndarray:
    train, test = (np.sign(X) * np.log1p(np.abs(X), dtype=float) for X in (table.X_train, table.X_test))
    normal = train[table.y_train == table.normal]
    scaler = StandardScaler().fit(normal)
    index = NearestNeighbors(n_neighbors=1).fit(scaler.transform(normal))
    return index.kneighbors(scaler.transform(test))[0][:, 0]


def rank_among(scores: np.ndarray, normal: np.ndarray) -> np.ndarray:
    ordered = np.sort(scores[normal])
    return np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")


def accuracy(table: Table) -> Iterator[dict[str, float]]:
    y, normal = table.y_test, table.y_test == table.normal
    distance_rank = rank_among(nearest_normal_distance(table), normal)
    for attack in left_out_attacks(table):
        seen = table.y_train != attack
        training = table.X_train[seen], table.y_train[seen]
        unseen, known = y == attack, ~normal & (y != attack)
        forest, guard = make_forest().fit(*training), make_guard(table).fit(*training)
        proba = forest.predict_proba(table.X_test) * (forest.classes_ != table.normal)
        forest_score, verdicts = proba.sum(axis=1).round(9), guard.verdicts(table.X_test)
        ours, both = (
            verdicts["alarm_score"].to_numpy(),
            np.maximum(rank_among(forest_score, normal), distance_rank),
        )
        scores = open_set_scores(
            y, verdicts["prediction"], normal_label=table.normal, known_classes=guard.classes_
        )
        # The forest is spared its misses: it may only choose among the attacks.
        forest_names_rightly = forest.classes_[proba.argmax(axis=1)] == y

        def recall(score: np.ndarray, rows: np.ndarray) -> float:
            return recall_at_false_alarms(score[normal], score[rows]) if rows.any() else np.nan

        yield {
            "unseen": recall(ours, unseen),
            "unseen, forest + 1-NN": recall(both, unseen),
            "unseen, forest": recall(forest_score, unseen),
            "called unknown": scores.unseen_called_unknown,
            "known": recall(ours, known),
            "known, forest": recall(forest_score, known),
            "named": scores.known_named,
            "named, forest": pd.Series(forest_names_rightly[known & verdicts["alarm"]]).mean(),
            "false alarms": scores.false_alarm_rate,
        }


def speed(table: Table) -> dict[str, float]:
    guard, forest = make_guard(table), make_forest()
    guard.fit(table.X_train, table.y_train).predict(table.X_test)  # warms up
    fits = [
        best_time(lambda model=model: model.fit(table.X_train, table.y_train)) for model in (guard, forest)
    ]
    predicts = [best_time(lambda model=model: model.predict(table.X_test)) for model in (guard, forest)]
    return {
        "fit, s": fits[0],
        "fit, forest / ours": fits[1] / fits[0],
        "predict, µs a row": 1e6 * predicts[0] / len(table.y_test),
        "predict, forest / ours": predicts[1] / predicts[0],
    }


def main() -> None:
    parser = table_parser(__doc__, "attacks")
    parser.add_argument("--speed", action="store_true", help="time fit and predict instead")
    arguments = parser.parse_args()
    rows = {
        table.name: speed(table) if arguments.speed else pd.DataFrame(accuracy(table), dtype=float).mean()
        for table in load_tables(arguments.folder, arguments.tables)
    }
    results = pd.DataFrame(rows).T
    results.loc["mean"] = results.apply(geometric_mean) if arguments.speed else results.mean()
    print(results.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
