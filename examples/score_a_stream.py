"""An analyst's job: train on a labelled Zeek log, set a false-alarm budget, and score a live log.

At a shell it is two lines:

    confide fit conn.log.labeled --label label --normal normal --false-alarm-rate 0.5% --out guard.confide
    tail -f conn.log | confide predict guard.confide - --alarms-only --explain --pass uid,id.orig_h
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from confide import fit_table, save
from confide.tables.synthetic import network_flows


def as_zeek_log(flows: pd.DataFrame) -> str:
    """Flows as Zeek writes them, with the time, identifier and address that a model must not learn from."""
    rows = range(len(flows))
    who = {
        "ts": [1_700_000_000 + row / 8 for row in rows],
        "uid": [f"C{row:08x}" for row in rows],
        "id.orig_h": [f"192.0.2.{row % 200}" for row in rows],
    }
    log = pd.concat([pd.DataFrame(who, index=flows.index), flows], axis=1)
    return "#separator \\x09\n#fields\t" + log.to_csv(sep="\t", index=False, na_rep="-", lineterminator="\n")


with tempfile.TemporaryDirectory() as folder:
    training_log, model_file = Path(folder, "conn.log.labeled"), Path(folder, "guard.confide")

    # Last week's capture had no exfiltration, so the model can only call it "unknown".
    training_log.write_text(as_zeek_log(network_flows(6000, seed=0).query("label != 'exfiltration'")))
    model = fit_table(training_log, "label", normal="normal", false_alarm_rate=0.005)
    save(model, model_file)
    print(model.describe())

    # Today's rows come as `tail` sends them: with no header and no labels.
    live_rows = as_zeek_log(network_flows(60, seed=1).drop(columns="label")).splitlines(keepends=True)[2:]
    options = ["--alarms-only", "--explain", "--pass", "uid,id.orig_h"]
    command = [sys.executable, "-m", "confide.cli", "predict", str(model_file), "-", *options]
    print(
        subprocess.run(
            command, input="".join(live_rows), text=True, stdout=subprocess.PIPE, check=True
        ).stdout
    )
