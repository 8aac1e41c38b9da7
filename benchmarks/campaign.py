"""Time `confide campaign --full` against a loop that fits each setting of the same design with `confens`.

Both sides use the same rows and score the same variants. The campaign's time also holds starting its
workers, reading the tables, the intervals and the report. The loop takes over an hour, so by default only
every 53rd of its fits is run, and their time is scaled up; `--every 1` runs them all.
"""

import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from confens.classifiers.ConfidenceBagging import ConfidenceBagging
from confens.classifiers.ConfidenceBoosting import ConfidenceBoosting
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.metrics import matthews_corrcoef
from sklearn.utils.validation import has_fit_parameter

from benchmarks.protocol import THREADS, table_parser
from confide import campaign
from confide.ensembles.catalog import make_base
from confide.experiments.campaign import grid
from confide.experiments.campaign.api import PAPER_ROWS
from confide.experiments.campaign.problems import Problem
from confide.experiments.campaign.sources import find_tables, read_source

RIVAL_BASE = {"gnb": "gnb", "lda": "lda", "dt": "dt", "tree": "dt"}
TRIOS = {"scikit-learn's tree": ["gnb", "lda", "dt"], "confide's tree": ["gnb", "lda", "tree"]}


def confens_models(base: Any) -> Iterator[Any]:
    for kind in ("bagging", "boosting"):
        settings = (
            grid.trainings(grid.PAPER, kind),
            grid.fusions(grid.PAPER, kind),
            grid.PAPER[kind]["n_base"],
        )
        for training, fusion, size in product(*settings):
            if kind == "bagging":
                yield ConfidenceBagging(base, size, **training, **fusion)
            else:
                # These arguments make confens train by the paper's eq. 9.
                rate, threshold = training["learning_rate"] ** 2 - 1, training["conf_thr"]
                yield ConfidenceBoosting(
                    base, size, rate, training["sampling_ratio"], static_boost_thr=threshold, **fusion
                )


def rival_models(base: Any) -> Iterator[Any]:
    for size in grid.PAPER["bagging"]["n_base"]:
        for one in grid.trainings(grid.PAPER, "bagging"):
            yield BaggingClassifier(
                base, size, max_samples=one["sampling_ratio"], max_features=one["max_features"]
            )
        if has_fit_parameter(base, "sample_weight"):
            yield AdaBoostClassifier(base, n_estimators=size)


def loop_seconds(base: str, problems: list[Problem], every: int) -> np.ndarray:
    fits = []
    for problem in problems:
        rivals = rival_models(make_base(base)) if problem.left_out is None else ()
        fits += [(problem, model) for model in (make_base(base), *confens_models(make_base(base)), *rivals)]
    sample = fits[every // 2 :: every]

    def loop() -> None:
        for problem, model in sample:
            train, held_out = problem.features("numbers")
            model.fit(train, problem.y_train)
            matthews_corrcoef(problem.is_attack[problem.held_out], model.predict(held_out))

    return seconds(loop) * len(fits) / len(sample)


def campaign_seconds(base: str, tables: dict[str, Any], **options: Any) -> np.ndarray:
    with tempfile.TemporaryDirectory() as out:
        return seconds(lambda: campaign(tables, out, bases=base, defaults=False, workers=THREADS, **options))


def seconds(work: Callable[[], object]) -> np.ndarray:
    """Wall time, and the CPU time of this process and its workers."""

    def clocks() -> np.ndarray:
        workers = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), time.process_time() + workers.ru_utime + workers.ru_stime])

    started = clocks()
    work()
    return clocks() - started


def show(name: str, loop: np.ndarray, ours: np.ndarray) -> None:
    cells = (
        f"{theirs:7.0f} s {own:6.1f} s {theirs / own:6.1f}x" for theirs, own in zip(loop, ours, strict=True)
    )
    print(f"{name:<34}" + "   ".join(cells), flush=True)


def main() -> None:
    parser = table_parser(__doc__, "mech_failure", "cicids17")
    parser.add_argument("--every", type=int, default=53, help="run one in so many of the loop's fits")
    parser.add_argument("--bases", nargs="+", default=list(RIVAL_BASE), choices=list(RIVAL_BASE))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    found = find_tables(arguments.folder)
    tables = {name: found[name] for name in arguments.tables if name in found} or found
    sources = [read_source(name, path, "label", None, PAPER_ROWS, {}) for name, path in tables.items()]
    problems = [Problem(s, 0, left_out) for s in sources for left_out in (None, *s.attacks_to_leave_out())]
    for problem in problems:
        problem.features("numbers")
    campaign_seconds("tree", tables, rows=200, leave_out=0)  # the warm-up

    print(f"{'':<34}{'wall: loop, campaign, ratio':>27}   {'CPU: loop, campaign, ratio':>27}")
    loops, ours = {}, {}
    for base in arguments.bases:
        if (rival := RIVAL_BASE[base]) not in loops:
            loops[rival] = loop_seconds(rival, problems, arguments.every)
        ours[base] = campaign_seconds(base, tables, full=True)
        show(base, loops[rival], ours[base])
    for name, trio in TRIOS.items():
        if all(base in ours for base in trio):
            show(f"GNB, LDA and {name}", sum(loops[RIVAL_BASE[b]] for b in trio), sum(ours[b] for b in trio))


if __name__ == "__main__":
    main()
