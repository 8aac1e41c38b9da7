"""Size and speed of the model file and of the ONNX export, against a pickle of scikit-learn's forest."""

import os
import pickle
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports each run to its maker

import numpy as np
import onnxruntime
from sklearn.ensemble import RandomForestClassifier

from benchmarks.protocol import THREADS, Table, best_time, geometric_mean, load_tables, table_parser
from confide import ConfidenceBoosting, load, save
from confide.models.onnx import export_onnx


def measure(table: Table, folder: Path) -> dict[str, float]:
    model = ConfidenceBoosting(n_jobs=THREADS, random_state=0).fit(table.X_train, table.y_train)
    forest = RandomForestClassifier(n_jobs=THREADS, random_state=0).fit(table.X_train, table.y_train)
    path, exported = folder / "model.confide", folder / "model.onnx"
    save_time = best_time(lambda: save(model, path))
    export_onnx(model, exported)
    labels, proba = onnxruntime.InferenceSession(exported).run(None, {"numbers": table.X_test})
    return {
        "file kB": path.stat().st_size / 1000,
        "times under pickle": len(pickle.dumps(forest)) / path.stat().st_size,
        "save ms": 1000 * save_time,
        "load ms": 1000 * best_time(lambda: load(path)),
        "ONNX labels differ": np.count_nonzero(labels != model.predict(table.X_test)),
        "ONNX error × 1e9": 1e9 * np.abs(proba - model.predict_proba(table.X_test)).max(),
    }


def main() -> None:
    arguments = table_parser(__doc__, "large").parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for table in load_tables(arguments.folder, arguments.tables):
            figures = measure(table, Path(folder))
            ratios.append(figures["times under pickle"])
            print(
                f"{table.name:20}",
                "  ".join(f"{name} {value:.0f}" for name, value in figures.items()),
                flush=True,
            )
    print(
        f"The pickled forest is {geometric_mean(ratios):.0f} times as large, and at least {min(ratios):.0f}."
    )


if __name__ == "__main__":
    main()
