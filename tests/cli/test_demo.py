import re
import subprocess
import sys

# Marking a module as None in sys.modules makes it look uninstalled.
DEMO_WITH_NO_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["pyod", "xgboost", "lightgbm", "onnx", "dask"]))
from confide.cli import main
main(["demo"])
"""


def test_the_demo_tells_its_story_in_one_screen_with_no_extras():
    run = subprocess.run(
        [sys.executable, "-c", DEMO_WITH_NO_EXTRAS], capture_output=True, text=True, check=True
    )
    lines = run.stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    false_alarms, known, unseen, classifier_alone = map(float, re.findall(r"(\d+\.\d\d)%", run.stdout))
    assert false_alarms <= 1.2
    assert min(known, unseen) > 95 > classifier_alone
    assert re.search(r"is unknown:\n  (bytes_sent|packets)=\d+ \(normal ", run.stdout)
