"""`confide demo`: train without one kind of attack, catch it as "unknown", and show why."""

import click

_ROWS = 20_000
_WITHHELD = "exfiltration"
_SHOWN = 2


@click.command("demo")
@click.option("--seed", type=click.IntRange(0, 2**32 - 2), default=0, metavar="N", help="[default: 0]")
def command(seed: int) -> None:
    """Catch an attack that training never saw, on generated network flows."""
    import pandas as pd

    from confide.ensembles.open_set import OpenSetClassifier
    from confide.report.terminal import table
    from confide.tables.synthetic import network_flows

    train, test = network_flows(_ROWS, seed), network_flows(_ROWS, seed + 1)
    train = train[train["label"] != _WITHHELD]
    labels, truth = train.pop("label"), test.pop("label")
    guard = OpenSetClassifier(normal_label="normal", false_alarm_rate=0.01, random_state=seed).fit(
        train, labels
    )
    verdicts = guard.verdicts(test)

    attacks = [name for name in guard.classes_.tolist() if name != "normal"]
    answers = ["normal", *attacks, "unknown"]
    counts = pd.crosstab(truth, verdicts["prediction"]).reindex(columns=answers, fill_value=0)
    rows = [[name, *counts.loc[name].tolist()] for name in ["normal", *attacks, _WITHHELD]]
    is_withheld, alarm = truth == _WITHHELD, verdicts["alarm"]
    caught = test[is_withheld & alarm].head(_SHOWN)
    assert guard.ensemble_ is not None
    alone = (guard.ensemble_.predict(test[is_withheld]) != "normal").mean()

    lines = [
        f"Trained on {len(train):,} generated flows, with a budget of 1% false alarms.",
        f"Training had normal traffic, {', '.join(attacks)}, and no {_WITHHELD}.",
        "",
        table([f"{len(test):,} new flows", *answers], rows),
        "",
        f"False alarms          {alarm[truth == 'normal'].mean():7.2%}",
        f"Known attacks caught  {alarm[truth.isin(attacks)].mean():7.2%}",
        f"Unseen attack caught  {alarm[is_withheld].mean():7.2%}  (classifier alone: {alone:.2%})",
        "",
    ]
    for row, explanation in zip(caught.index, guard.explain(caught, top=2), strict=True):
        lines.append(f"Why flow {row} is {verdicts.loc[row, 'prediction']}:")
        lines += [f"  {reason}" for reason in explanation]
    lines += ["", "Try yours: confide fit flows.csv --label label --normal normal --out m.confide"]
    click.echo("\n".join(lines))
