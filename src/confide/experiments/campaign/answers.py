"""The paper's tables and figures as plain frames, each a mean over tables and seeds.

A row compares its contenders on the same runs: where one of them failed, that run counts for none.
"""

import pandas as pd

from confide.experiments.campaign.scoring import CONTENDER, COSTS, METRICS, PROBLEM, SETTINGS, best
from confide.metrics.diversity import DIVERSITY_MEASURES

ENSEMBLES = ["ConfBag", "ConfBoost"]
VERDICTS = ["better", "same", "worse"]
RULES = ["paired", "overlap", "overlap_best_on_test"]


def answers(results: pd.DataFrame, comparisons: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Every answer by name. One that the design gives no rows for is empty."""
    whole, variants = results[results.left_out == ""], results[results.left_out != ""]
    found = {}
    for metric in METRICS:
        found[f"gain_{metric}"] = gain(whole, metric, f"validation_{metric}")
        found[f"gain_{metric}_best_on_test"] = gain(whole, metric, metric)
    found |= {
        "gain_mcc_new_rows": gain(whole, "mcc_new_rows", "validation_mcc"),
        "sizes": sizes(whole, "validation_mcc"),
        "sizes_best_on_test": sizes(whole, "mcc"),
        "parameters": parameters(whole),
        "costs": costs(whole),
        "robustness": robustness(variants, "validation_mcc"),
        "robustness_best_on_test": robustness(variants, "rec_unk"),
        "defaults": defaults(whole),
        "ranks": ranks(whole),
        "diversity": diversity(whole),
        "verdicts": verdicts(comparisons),
    }
    return found


def gain(rows: pd.DataFrame, metric: str, choose_by: str) -> pd.DataFrame:
    """RQ1, Table III: each base alone and under both ensembles, weighted or not."""
    rows = rows[rows.method.isin(["Base", *ENSEMBLES])]
    rows = rows.assign(method=rows.method.where(rows.weighted.ne(True), rows.method + " weighted"))
    chosen = best(rows, PROBLEM + CONTENDER, choose_by).dropna(subset=metric)
    return _side_by_side(chosen, metric)


def sizes(rows: pd.DataFrame, choose_by: str) -> pd.DataFrame:
    """RQ2, Table IV: MCC by number of learners, for the bases that have rivals and for the tree ensembles."""
    rivalled = rows.base.isin(rows.base[rows.method.isin(["Bagging", "AdaBoost"])])
    rows = rows[
        (rivalled & rows.method.isin(["Base", "Bagging", "AdaBoost", *ENSEMBLES]))
        | (rows.method == "Resized")
    ]
    rows = rows.assign(n_base=rows.n_base.fillna(1).astype(int))
    chosen = _on_shared_runs(best(rows, [*PROBLEM, *CONTENDER, "n_base"], choose_by))
    table = chosen.groupby([*CONTENDER, "n_base"], sort=False).mcc.mean().unstack(sort=False)
    return table.sort_index(axis=1).rename_axis(columns=None).reset_index()


def parameters(rows: pd.DataFrame) -> pd.DataFrame:
    """RQ3, Figure 4: the mean test MCC at each value of each parameter. Nothing is chosen, so nothing leaks.

    A parameter is compared only over the runs and bases that tried every one of its values.
    """
    found = []
    for method, own in rows[rows.method.isin(ENSEMBLES)].groupby("method"):
        for parameter in SETTINGS:
            means = own.groupby([*PROBLEM, "base", parameter]).mcc.mean().unstack().dropna()
            if means.shape[1] > 1 and len(means):
                bases = means.index.get_level_values("base").nunique()
                found += [(method, parameter, value, mcc, bases) for value, mcc in means.mean().items()]
    return pd.DataFrame(found, columns=["method", "parameter", "value", "mcc", "bases"])


def costs(rows: pd.DataFrame) -> pd.DataFrame:
    """RQ4, Figure 5: each ensemble's cost at each size that was timed, also as a multiple of its base's."""
    timed = rows[rows.method.isin(ENSEMBLES) & (rows.n_base == rows.timed_n_base)]
    training = [*PROBLEM, *CONTENDER, "sampling_ratio", "max_features", "learning_rate"]
    timed = timed.assign(training_thr=timed.conf_thr.where(timed.method == "ConfBoost"))
    sizes_timed = timed.groupby([*training, "training_thr"], dropna=False).n_base.transform("nunique")
    timed = timed[sizes_timed == sizes_timed.groupby([timed.base, timed.method]).transform("max")]
    alone = rows.loc[rows.method == "Base", [*PROBLEM, "base", *COSTS]]
    paired = timed.merge(alone, on=[*PROBLEM, "base"], suffixes=("", "_alone"))
    columns = [*COSTS, *(f"{cost}_alone" for cost in COSTS)]
    means = paired.groupby([*CONTENDER, "n_base"], sort=False)[columns].mean()
    times = {f"{cost}_times": means[cost] / means[f"{cost}_alone"] for cost in COSTS}
    table = means[COSTS].assign(**times).reset_index()
    order = table.groupby(CONTENDER, sort=False).ngroup()
    return table.assign(order=order).sort_values(["order", "n_base"]).drop(columns="order")


def robustness(rows: pd.DataFrame, choose_by: str) -> pd.DataFrame:
    """RQ5, Table V: rec-unk and what it costs in false alarms, averaged within each table and then across."""
    chosen = _on_shared_runs(best(rows, PROBLEM + CONTENDER, choose_by))
    scores = ["rec_unk", "false_alarm_rate", "mcc"]
    by_table = chosen.groupby([*CONTENDER, "table"], sort=False)[scores].mean()
    return by_table.groupby(CONTENDER, sort=False).mean().reset_index()


def defaults(rows: pd.DataFrame) -> pd.DataFrame:
    """confide's own defaults, which need no grid, beside the base and the paper's best on validation rows."""
    rows = rows[rows.base.isin(rows.base[rows.method == "Default"]) & rows.selected]
    return _side_by_side(rows[rows.method.isin(["Base", *ENSEMBLES, "Default"])], "mcc")


def ranks(rows: pd.DataFrame) -> pd.DataFrame:
    """Figure 3: each contender's mean rank by test MCC, against its time to train. A failure ranks last."""
    chosen = rows[rows.selected & (rows.method != "Resized")]
    mcc = chosen.pivot(index=CONTENDER, columns=PROBLEM, values="mcc")
    table = chosen.groupby(CONTENDER).agg(
        mcc=("mcc", "mean"), fit_seconds=("fit_seconds", "mean"), runs=("mcc", "size")
    )
    table.insert(0, "rank", mcc.rank(ascending=False, na_option="bottom").mean(axis=1))
    return table.sort_values("rank").reset_index()


def diversity(rows: pd.DataFrame) -> pd.DataFrame:
    """How differently the learners of each selected ensemble err on the test rows."""
    chosen = rows[rows.selected & rows.method.isin(ENSEMBLES)]
    return chosen.groupby(CONTENDER, sort=False)[list(DIVERSITY_MEASURES)].mean().reset_index()


def verdicts(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Figures 6 and 7: how often each base's best ensemble is better, the same or worse, under each rule."""
    found = []
    if len(comparisons):
        for base, rows in [*comparisons.groupby("base", sort=False), ("All", comparisons)]:
            found += [(base, rule, *(int((rows[rule] == v).sum()) for v in VERDICTS)) for rule in RULES]
    return pd.DataFrame(found, columns=["base", "rule", *VERDICTS])


def _on_shared_runs(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of those runs on which all of a base's methods finished."""
    finished = rows.groupby([*PROBLEM, "base"]).method.transform("nunique")
    return rows[finished == finished.groupby(rows.base).transform("max")]


def _side_by_side(chosen: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A row for each base and a column for each method."""
    chosen = _on_shared_runs(chosen)
    table = chosen.groupby(CONTENDER, sort=False)[metric].mean().unstack(sort=False).sort_index(axis=1)
    runs = chosen.drop_duplicates([*PROBLEM, "base"]).groupby("base").size()
    return table.assign(runs=runs).rename_axis(columns=None).reset_index()
