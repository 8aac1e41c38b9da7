"""Write the sample file of the current format version, and the answers that it must give in every release.

Run this when the version is raised. Never rewrite the file of a version that has been released.
"""

import json
from pathlib import Path

from confide import ConfidenceBagging, DecisionTree, LogitBoost, save
from confide.ensembles.member import Member
from confide.ensembles.stacking import Stack
from confide.ensembles.voting import Vote
from confide.models.file.archive import VERSION
from confide.models.table_model import TableModel
from confide.models.training import fit_table
from confide.tables.dataset import load_dataset
from confide.tables.preprocessing import Preprocessor
from confide.tables.synthetic import network_flows


def fit_models(flows):
    """Models that hold confide's own classes and no library's, whose state is theirs to change."""
    table = load_dataset(flows, "label")
    members = [DecisionTree(max_depth=3, random_state=0), Member(LogitBoost(3))]
    general = ConfidenceBagging(clf=LogitBoost(3), n_base=2, weighted=True, random_state=0)
    return {
        "default": fit_table(flows, "label", params={"n_base": 5}),
        "open set": fit_table(flows, "label", normal="normal", false_alarm_rate=0.1, params={"n_base": 3}),
        "anomalies": fit_table(flows.drop(columns="label"), false_alarm_rate=0.1),
        "any base": TableModel(table.schema, general.fit(table.X, table.y)),
        "vote": TableModel(table.schema, Vote(members).fit(table.X, table.y)),
        "stack": TableModel(table.schema, Stack(members[:1], members[0]).fit(table.X, table.y)),
    }


if __name__ == "__main__":
    flows = network_flows(240, 0)
    flows = flows[flows["label"].isin(flows["label"].value_counts().index[:3])]
    flows = flows[[*flows.columns[:5], "label"]]
    models, rows = fit_models(flows[20:]), flows[:20]
    preprocessor = Preprocessor().fit(models["default"].features(flows))
    answers = {name: model.score_rows(rows).to_dict("list") for name, model in models.items()}
    prepared = preprocessor.transform(models["default"].features(rows)).tolist()
    expected = {"rows": rows.to_dict("list"), "answers": answers, "prepared": prepared}
    folder = Path(__file__).parent
    save({"models": models, "preprocessor": preprocessor}, folder / f"version-{VERSION}.confide")
    (folder / f"version-{VERSION}.json").write_text(json.dumps(expected) + "\n")
