"""Write a table the size of Kitsune: 23 long-tailed statistics over 5 windows, with three kinds of attack."""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def long_table(rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    attack = rng.random(rows) < 0.16
    causes = rng.standard_normal((12, rows), dtype=np.float32)
    kind = rng.integers(3, size=rows)
    causes[0] += attack * (kind == 0) * 3.5
    causes[1] += attack * (kind == 1) * 2.5
    causes[2] -= attack * (kind == 1) * 2.5
    causes[3] = np.where(attack & (kind == 2), causes[4] * causes[5] * 0.3 + 3, causes[3])
    causes[6] += attack * 1.5
    columns = {}
    for statistic in range(23):
        mix = rng.standard_normal(12).astype(np.float32) * (rng.random(12) < 0.25)
        mix[statistic % 12] += 1
        level = (mix / np.linalg.norm(mix)).astype(np.float32) @ causes
        for window in range(5):
            noise = np.float32(0.2 + 0.15 * window) * rng.standard_normal(rows, dtype=np.float32)
            columns[f"stat{statistic}_window{window}"] = np.exp(level + noise)
    return pa.table(columns | {"label": np.where(attack, "attack", "normal")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="a Parquet file")
    parser.add_argument("--rows", type=int, default=750_000)
    arguments = parser.parse_args()
    pq.write_table(long_table(arguments.rows), arguments.out, use_dictionary=["label"], compression=None)
