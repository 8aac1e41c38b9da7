"""Does `conf_thr="auto"` cost `ConfidenceBoosting` recall of unseen attacks, against a fixed threshold?

Each attack is left out in turn. "rec-unk" counts the ensemble's own predictions, as the paper does, so its
false alarms stand beside it; "at 1%" is read off the ROC curve.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.open_set import first_rows, left_out_attacks
from benchmarks.protocol import THREADS, Table, load_tables, table_parser
from confide import ConfidenceBoosting
from confide.ensembles.catalog import make_base
from confide.metrics import recall_at_false_alarms


def measure(table: Table, bases: list[str], most_rows: int) -> Iterator[dict[str, Any]]:
    table = first_rows(table, most_rows)
    X, y, normal = table.X_train, table.y_train, table.y_test == table.normal
    for attack in left_out_attacks(table):
        unseen, seen = table.y_test == attack, y != attack
        for base in bases:
            for conf_thr in ("auto", 0.8):
                clf = None if base == "default" else make_base(base)
                model = ConfidenceBoosting(clf, conf_thr=conf_thr, n_jobs=THREADS, random_state=0)
                score = model.fit(X[seen], y[seen] != table.normal).predict_proba(table.X_test)[:, 1]
                yield {
                    "base": base,
                    "conf_thr": str(conf_thr),
                    "table": table.name,
                    "rec-unk": np.mean(score[unseen] > 0.5),
                    "false alarms": np.mean(score[normal] > 0.5),
                    "known recall": np.mean(score[~normal & ~unseen] > 0.5),
                    "unseen at 1%": recall_at_false_alarms(score[normal], score[unseen]),
                }


def main() -> None:
    parser = table_parser(__doc__, "attacks")
    parser.add_argument("--bases", nargs="+", default=["default", "gnb", "lda"])
    parser.add_argument("--rows", type=int, default=4_000, help="rows to use of each half")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # LDA remarks on collinear columns
    tables = load_tables(arguments.folder, arguments.tables)
    results = pd.DataFrame(row for table in tables for row in measure(table, arguments.bases, arguments.rows))
    by_table = results.groupby(["base", "conf_thr", "table"]).mean()
    print(by_table.groupby(["base", "conf_thr"]).mean().to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
