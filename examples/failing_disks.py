"""Find failing disks in a fleet's SMART readings, with labels and without, within a false-alarm budget."""

from confide import AnomalyDetector, OpenSetClassifier
from confide.tables.synthetic import disk_health

# A serial number names a disk and says nothing of its health.
history = disk_health(20_000, seed=0).set_index("serial_number")
today = disk_health(20_000, seed=1).set_index("serial_number")
past_status, failed = history.pop("status"), today.pop("status") == "failed"

models = {
    # One healthy disk in 200 may be pulled for nothing.
    "With labels": OpenSetClassifier("healthy", false_alarm_rate=0.005, random_state=0).fit(
        history, past_status
    ),
    # With no labels the budget covers every disk, so it must leave room for the 3% that fail.
    "Without labels": AnomalyDetector(false_alarm_rate=0.03, random_state=0).fit(history),
}

for name, model in models.items():
    verdicts = model.verdicts(today)
    alarm = verdicts["alarm"]
    print(f"{name}: {alarm[failed].mean():.0%} of failures caught, {alarm[~failed].mean():.2%} false alarms")
    worst = today.loc[verdicts.nlargest(3, "alarm_score").index]
    for serial_number, why in zip(worst.index, model.explain(worst, top=2), strict=True):
        print(f"  {serial_number}  {why}")
