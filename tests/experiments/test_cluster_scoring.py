"""`predict` on a partitioned Parquet data set. It is here, beside the other users of the cluster fixture."""

import pandas as pd
import pytest
from click.testing import CliRunner

from confide import ConfideError, read_table
from confide.cli import main
from confide.tables.synthetic import network_flows


def confide(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output


def test_a_cluster_scores_partitions_as_one_machine_scores_one_file(cluster, tmp_path):
    flows = network_flows(1500, 0)
    key = next(name for name in flows if name != "label" and flows[name].dtype.kind == "O")
    flows = flows.sort_values(key, kind="stable")
    flows.to_parquet(tmp_path / "whole.parquet", index=False)
    flows.to_parquet(tmp_path / "parts", index=False, partition_cols=[key], row_group_size=200)
    model, local, remote = (tmp_path / name for name in ("model.confide", "local.csv", "remote.csv"))
    confide("fit", tmp_path / "whole.parquet", "--label", "label", "--out", model)
    confide("predict", model, tmp_path / "whole.parquet", "--pass", key, "--out", local)
    confide(
        "predict", model, tmp_path / "parts", "--pass", key, "--out", remote, "--scheduler", cluster.address
    )
    assert remote.read_text() == local.read_text()
    assert len(pd.read_csv(remote)) == 1500


def test_partitions_come_in_order_with_their_keys_and_without_the_writers_notes(tmp_path):
    for folder, number in [("day=10", 3), ("day=2", 1), ("day=2", 2), ("_temporary", 9)]:
        (tmp_path / "site=a%2Fb" / folder).mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"n": [number]}).to_parquet(
            tmp_path / "site=a%2Fb" / folder / f"part.{number**4}.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).to_dict("list") == {"n": [1, 2, 3], "site": ["a/b"] * 3, "day": [2, 2, 10]}

    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(ConfideError, match=r"cut\.parquet"):
        read_table(tmp_path)
