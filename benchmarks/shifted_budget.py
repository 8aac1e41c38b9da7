"""What a 1% false-alarm budget does on a test set that differs from training, before and after `recalibrate`.

The test rows are halved: one half's normal rows recalibrate, and every figure comes from the other half.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from confide import OpenSetClassifier, read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", default="nslkdd_train.parquet")
    parser.add_argument("--test", default="nslkdd_test.parquet")
    arguments = parser.parse_args()
    train, home = train_test_split(
        read_table(arguments.folder / arguments.train), test_size=0.25, random_state=0
    )
    site, shifted = train_test_split(
        read_table(arguments.folder / arguments.test), test_size=0.5, random_state=0
    )
    guard = OpenSetClassifier("normal", random_state=0).fit(train.drop(columns="label"), train["label"])

    def measure(rows: pd.DataFrame) -> dict[str, float]:
        alarm, normal = guard.verdicts(rows.drop(columns="label"))["alarm"], rows["label"] == "normal"
        return {"false alarms": alarm[normal].mean(), "attacks caught": alarm[~normal].mean()}

    results = {"rows like training's": measure(home), "shifted rows": measure(shifted)}
    guard.recalibrate(site[site["label"] == "normal"].drop(columns="label"))
    results["shifted rows, recalibrated"] = measure(shifted)
    print(pd.DataFrame(results).T.to_string(float_format="{:.2%}".format))
    print("Drifted columns:", guard.drifted_columns(shifted.drop(columns="label")) or "none")


if __name__ == "__main__":
    main()
