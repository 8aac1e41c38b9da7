"""One study of every model, with labels that must stay text, and all that it leaves behind."""

import csv
import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
from click.testing import CliRunner

import confide
from confide.cli import main
from confide.ensembles.voting import RULES
from confide.experiments.study.catalog import FAMILIES, INDUCERS

ODD = {"normal": "<script>document.title='ran'</script>", "dos": "=1+1"}
FEW_TREES = {"n_estimators": 8, "max_iter": 8, "n_base": 8}


@pytest.fixture(scope="module")
def whole(tmp_path_factory, make_table):
    pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    folder = tmp_path_factory.mktemp("whole")
    table = make_table(400).rename(columns={"size": "$x$"})
    table["label"] = table["label"].map(ODD)
    table.loc[::9, "rate"] = None
    table[:300].to_csv(folder / "train.csv", index=False)
    table[300:].to_csv(folder / "test.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        for inducer in INDUCERS:
            for name, values in inducer.grid.items():
                patch.setitem(inducer.grid, name, values[:1] if name not in FEW_TREES else [9])
            known = inducer.make({}, 0).get_params()
            for name in FEW_TREES.keys() & known.keys() if not inducer.scaled else ():
                patch.setitem(inducer.fixed, name, FEW_TREES[name])
        result = confide.study(
            folder / "train.csv", "label", folder / "out", test=folder / "test.csv", workers=0
        )
    return result, folder


def test_every_family_competes_with_its_members_and_votes(whole):
    result, _ = whole
    assert result.summary["failures"] == []
    sizes = result.leaderboard.groupby("family").size()
    assert [sizes[family] for family in FAMILIES] == [5 + len(RULES)] * 3 + [1, 2 + len(RULES)]
    assert result.leaderboard["mcc"].min() > 0.4 and result.mcc > 0.55
    singles = result.leaderboard[[entry["rule"] is None for entry in result.summary["leaderboard"]]]
    leaders = singles.groupby("family")["mcc"].max()
    assert [singles.set_index("name")["mcc"][name] for name in result.summary["stacked"]] == pytest.approx(
        leaders[list(FAMILIES[:3])].tolist(), abs=0.003
    )
    assert set(list(result.summary["importances"])[:2]) == {"$x$", "rate"}


def test_the_saved_model_gives_the_reported_test_score(whole):
    result, folder = whole
    arguments = [
        "predict",
        folder / "out/best.confide",
        folder / "test.csv",
        "--out",
        folder / "answers.jsonl",
    ]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    answers = pd.read_json(folder / "answers.jsonl", lines=True)["prediction"]
    assert confide.metrics.mcc(pd.read_csv(folder / "test.csv")["label"], answers) == pytest.approx(
        result.mcc
    )


def test_files_and_notebook_hold_the_summary_with_labels_as_text(whole):
    result, folder = whole
    assert json.loads((folder / "out/results.json").read_text()) == result.summary
    with open(folder / "out/classes.csv") as file:
        assert {row["class"] for row in csv.DictReader(file)} == {ODD["normal"], "'=1+1"}
    assert html.escape((folder / "out/report.html").read_text()) in result._repr_html_()
    assert result.winner in repr(result)
    assert shlex.split(result.summary["command"])[3:7] == [
        "--label",
        "label",
        "--test",
        str(folder / "test.csv"),
    ]


MEASURE = """<body><script>
const report = REPORT, seen = [];
for (const width of [1280, 360]) {
  const frame = Object.assign(document.createElement("iframe"), {width, height: 800, srcdoc: report});
  frame.onload = () => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    seen.push({
      title: page.title,
      text: page.body.innerText,
      sections: all("h2").map(heading => heading.textContent),
      outside: all("script, [src], [href]:not([href^='#'], [href='data:,'])").length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      verdict: page.querySelector(".stats").getBoundingClientRect().bottom,
      letters: Math.min(...all("svg").map(plot => 10 * plot.getScreenCTM().a)),
    });
    if (seen.length == 2) document.body.textContent = JSON.stringify(seen);
  };
  document.body.append(frame);
}
</script>"""


def test_the_report_reads_well_in_chromium_on_a_desktop_and_a_phone(whole, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    # Without its own policy against scripts, so that escaping alone has to keep a label from running.
    report = re.sub("<meta http-equiv.*", "", (whole[1] / "out/report.html").read_text())
    (tmp_path / "frames.html").write_text(
        MEASURE.replace("REPORT", json.dumps(report).replace("<", "\\u003c"))
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path}/profile",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, "--dump-dom", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    views = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert len(views) == 2
    for seen in views:
        assert seen["title"].startswith("The best model for train.csv")
        assert all(text in seen["text"] for text in [*ODD.values(), "$x$"])
        assert seen["sections"][:5] == ["Verdict", "Leaderboard", "Families", "Tuning", "Score against time"]
        assert seen["outside"] == 0 and seen["overflow"] == 0
        assert seen["verdict"] < 800 and seen["letters"] >= 8
