"""Time `confide predict` on a large CSV, whole process, against a pandas and XGBoost script.

Each table's test half is repeated up to the asked number of rows. Both contenders read that file and write
a prediction and a confidence for each row. Peak memory is also taken on a quarter of the rows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
from xgboost import XGBClassifier

from benchmarks.protocol import THREADS, geometric_mean, table_parser
from confide import fit_table, save

PEER_SCRIPT = """
import json, sys
import numpy as np, pandas as pd, xgboost
folder, data = sys.argv[1:]
known = json.load(open(f"{folder}/peer.json"))
model = xgboost.XGBClassifier()
model.load_model(f"{folder}/peer.ubj")
frame = pd.read_csv(data)[known["features"]]
for name, values in known["categories"].items():
    frame[name] = pd.Index(values).get_indexer(frame[name])
proba = model.predict_proba(frame.to_numpy(np.float32))
answers = {"prediction": np.array(known["classes"])[proba.argmax(1)], "confidence": proba.max(1)}
pd.DataFrame(answers).to_csv(f"{folder}/peer.csv", index=False)
"""
# A child reports its parent's peak memory if that is larger, so a small process stands between them.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def prepare(table: Path, folder: Path, rows: int) -> None:
    """Fit both models on half of the table, and write the files that they will score."""
    frame = pd.read_parquet(table).sample(frac=1, random_state=0)
    train, test = frame.iloc[: len(frame) // 2], frame.iloc[len(frame) // 2 :].drop(columns="label")
    save(fit_table(train, "label"), folder / "model.confide")
    X, (y, classes) = train.drop(columns="label"), pd.factorize(train["label"])
    categories = {}
    for name in X.select_dtypes(exclude="number"):
        X[name], values = pd.factorize(X[name])
        categories[name] = list(values)
    XGBClassifier(n_jobs=THREADS).fit(X.to_numpy(np.float32), y).save_model(folder / "peer.ubj")
    known = {"features": list(X), "categories": categories, "classes": list(classes)}
    (folder / "peer.json").write_text(json.dumps(known))
    cells = pa.Table.from_pandas(test, preserve_index=False)
    plain = arrow_csv.WriteOptions(quoting_style="none", quoting_header="none")
    for name, count in (("all.csv", rows), ("quarter.csv", rows // 4), ("warm.csv", 1000)):
        repeated = pa.concat_tables([cells] * (1 + count // len(cells)))
        arrow_csv.write_csv(repeated.slice(0, count), folder / name, plain)


def run(command: list[object]) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS), "LOKY_MAX_CPU_COUNT": str(THREADS)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)], env=environment)
    return time.perf_counter() - start, int(output) / 1024


def compare(folder: Path, repeats: int) -> float:
    def ours(data: str) -> tuple[float, float]:
        arguments = ["predict", folder / "model.confide", folder / data, "--out", folder / "ours.csv"]
        return run([Path(sys.executable).with_name("confide"), "--quiet", *arguments])

    def peer(data: str) -> tuple[float, float]:
        return run([sys.executable, "-c", PEER_SCRIPT, folder, folder / data])

    ours("warm.csv"), peer("warm.csv")
    quarter_memory = ours("quarter.csv")[1]
    our_time, our_memory = min(ours("all.csv") for _ in range(repeats))
    peer_time, peer_memory = min(peer("all.csv") for _ in range(repeats))
    answers = [pd.read_csv(folder / name)["prediction"] for name in ("ours.csv", "peer.csv")]
    size = (folder / "all.csv").stat().st_size / 2**20
    print(
        f"{size:5.0f} MB  confide {our_time:5.2f} s, {our_memory:4.0f} MB "
        f"({quarter_memory:4.0f} MB on a quarter)  script {peer_time:5.2f} s, {peer_memory:4.0f} MB  "
        f"{peer_time / our_time:4.2f}x  same answer {np.mean(answers[0] == answers[1]):.1%}"
    )
    return peer_time / our_time


def main() -> None:
    parser = table_parser(__doc__, "nslkdd_train", "unsw_nb15", "cicids17", "shuttle")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    ratios = []
    for name in arguments.tables:
        with tempfile.TemporaryDirectory() as folder:
            prepare(arguments.folder / f"{name}.parquet", Path(folder), arguments.rows)
            print(f"{name:14}", end="", flush=True)
            ratios.append(compare(Path(folder), arguments.repeats))
    print(f"geometric mean {geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
