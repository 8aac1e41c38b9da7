import pandas as pd
import pytest

from confide.tables.synthetic import disk_health, network_flows


@pytest.mark.parametrize("generate", [network_flows, disk_health])
def test_the_seed_alone_decides_the_table(generate):
    pd.testing.assert_frame_equal(generate(300, seed=1), generate(300, seed=1))
    assert not generate(300, seed=1).equals(generate(300, seed=2))
    assert len(generate(1)) == 1


def test_flows_are_mostly_normal_with_four_attacks():
    shares = network_flows(4000)["label"].value_counts(normalize=True)
    assert set(shares.index) == {"normal", "dos", "portscan", "bruteforce", "exfiltration"}
    assert shares["normal"] == pytest.approx(0.8, abs=0.03)


def test_few_disks_fail():
    assert (disk_health(4000)["status"] == "failed").mean() == pytest.approx(0.03, abs=0.01)
