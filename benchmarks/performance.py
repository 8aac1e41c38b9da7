"""Speed and accuracy beside other libraries, on any folder of tables. Needs the `bench` extra and gcc."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import paper, peers, runtimes
from benchmarks.protocol import THREADS, Table, load_tables, table_parser

PARTS = ["peers", "weak-bases", "full-trees", "overhead", "runtimes"]


def main() -> None:
    parser = table_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--out", type=Path, help="a folder for every peer's figures and the plot")
    arguments = parser.parse_args()

    def tables(*usual: str) -> Iterator[Table]:
        return load_tables(arguments.folder, arguments.tables or usual)

    warnings.simplefilter("ignore")  # the peers have much to say of rare classes and constant columns
    threadpool_limits(THREADS)
    if "peers" in arguments.parts:
        results = peers.measure(tables("large", "small"))
        for title, summary in peers.summarise(results).items():
            _show(title, summary)
        if arguments.out:
            arguments.out.mkdir(parents=True, exist_ok=True)
            results.to_csv(arguments.out / "peers.csv", index=False)
            peers.draw(results, arguments.out / "mcc-against-time.png")
    if "weak-bases" in arguments.parts:
        _show("Weak bases, binary MCC", paper.weak_bases(tables("attacks", "outliers")))
    if "full-trees" in arguments.parts:
        _show("The paper's ensembles of full trees, against confens", paper.full_trees(tables("large")))
    if "overhead" in arguments.parts:
        _show("Our share of time beside a foreign base's", paper.overhead(tables("large")))
    if "runtimes" in arguments.parts:
        _show("The same trees on one thread, in ns a row", runtimes.measure(tables("large")))


def _show(title: str, results: pd.DataFrame) -> None:
    print(f"\n{title}\n{results.to_string(float_format='{:.4g}'.format, index_names=False)}", flush=True)


if __name__ == "__main__":
    main()
