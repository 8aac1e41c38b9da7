"""Detectors with no labels: bare, under `ConfidenceBoosting`, and beside `AnomalyDetector`'s own.

Each is told the true contamination, capped at PyOD's 0.5, and is scored on the test half by its signed MCC.
"""

import warnings
from typing import Any

import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.open_set import first_rows
from benchmarks.protocol import THREADS, Table, load_tables, table_parser
from confide import AnomalyDetector, ConfidenceBoosting
from confide.ensembles.catalog import make_base
from confide.metrics import mcc


def measure(table: Table, bases: list[str], most_rows: int | None) -> dict[tuple[str, str], float]:
    table = first_rows(table, most_rows)
    contamination = min(0.5, float(table.y_train.mean()))
    models: dict[str, Any] = {
        "AnomalyDetector": AnomalyDetector(contamination, n_jobs=THREADS, random_state=0)
    }
    for name in bases:
        bare = make_base(name, contamination=contamination)
        if "random_state" in bare.get_params():
            bare.set_params(random_state=0)
        models |= {name: bare, f"{name}, boosted": ConfidenceBoosting(bare, n_jobs=THREADS, random_state=0)}
    results = {}
    for name, model in models.items():
        try:
            model.fit(table.X_train)
        except ValueError as error:  # CBLOF finds no clusters in some tables
            print(f"{table.name}, {name}: {error}")
            continue
        score = (model.alarm_score if name == "AnomalyDetector" else model.decision_function)(table.X_test)
        results["MCC", name] = mcc(table.y_test, (score > model.threshold_).astype(int))
        results["average precision", name] = average_precision_score(table.y_test, score.clip(-1e300, 1e300))
    return results


def main() -> None:
    parser = table_parser(__doc__, "outliers")
    parser.add_argument("--bases", nargs="*", default=["hbos", "pca", "iforest", "cblof", "inne"])
    parser.add_argument("--rows", type=int, help="rows to use of each half; all by default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # PyOD's PCA remarks on every constant column
    tables = load_tables(arguments.folder, arguments.tables)
    results = pd.DataFrame(
        {table.name: measure(table.binary(), arguments.bases, arguments.rows) for table in tables}
    )
    results["mean"] = results.mean(axis=1)
    for metric in ("MCC", "average precision"):
        print(f"\n{metric}\n{results.loc[metric].T.to_string(float_format='{:.3f}'.format)}")
    by_model = results.loc["MCC"].drop(columns="mean")
    gains = {name: (by_model.loc[f"{name}, boosted"] - by_model.loc[name]).mean() for name in arguments.bases}
    print("\nMCC gained by boosting:", ", ".join(f"{name} {gain:+.3f}" for name, gain in gains.items()))


if __name__ == "__main__":
    main()
