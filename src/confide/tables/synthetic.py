"""Generated tables for the demo, the docs, the examples and the tests. No real traffic or disk is in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class _Traffic(NamedTuple):
    """One kind of flow. Sizes and times are medians of log-normal distributions."""

    label: str
    share: float
    protocol: str
    services: tuple[str, ...]
    seconds: float
    bytes_sent: float
    bytes_received: float
    connections_per_minute: float
    ports_contacted: float = 1.2
    failed_logins: float = 0.02
    answered: float = 0.97


# The attacks overlap the benign kinds column by column, so no single rule separates them.
_TRAFFIC = (
    _Traffic("normal", 0.44, "tcp", ("https", "https", "http"), 2.0, 900, 14_000, 14),
    _Traffic("normal", 0.20, "udp", ("dns", "dns", "dns", "ntp"), 0.03, 70, 160, 25),
    _Traffic("normal", 0.08, "tcp", ("smtp",), 1.2, 6_000, 450, 4),
    _Traffic("normal", 0.06, "tcp", ("ssh",), 40.0, 5_000, 12_000, 3, failed_logins=0.3),
    _Traffic("normal", 0.02, "icmp", ("other",), 1.0, 84, 84, 6, answered=0.9),
    _Traffic("dos", 0.09, "tcp", ("http", "https"), 0.3, 220, 500, 260, answered=0.35),
    _Traffic("portscan", 0.05, "tcp", ("other", "http", "ssh", "smtp"), 0.02, 60, 50, 70, 30, answered=0.2),
    _Traffic("bruteforce", 0.04, "tcp", ("ssh", "ssh", "http"), 5.0, 1_800, 2_600, 22, failed_logins=4),
    _Traffic("exfiltration", 0.02, "tcp", ("https", "https", "ssh"), 90.0, 900_000, 4_000, 5),
)
_BYTES_IN_A_PACKET = 900


def network_flows(rows: int = 5_000, seed: int | None = 0) -> pd.DataFrame:
    """Network flows with text and numeric columns, and a few missing cells.

    `label` is "normal" in four rows of five, else "dos", "portscan", "bruteforce" or "exfiltration".
    """
    rng = np.random.default_rng(seed)
    kinds = pd.DataFrame(_TRAFFIC)
    flow = kinds.iloc[rng.choice(len(kinds), size=rows, p=kinds["share"])].reset_index(drop=True)

    def around(column: str, spread: float) -> np.ndarray:
        return flow[column].to_numpy() * rng.lognormal(0, spread, rows)

    answered = rng.random(rows) < flow["answered"].to_numpy()
    sent = np.ceil(around("bytes_sent", 0.7))
    received = np.ceil(around("bytes_received", 0.9)) * answered
    unanswered_state = np.where(
        flow["protocol"] == "tcp", rng.choice(["rejected", "timeout"], rows), "timeout"
    )
    service_draws = rng.random(rows)
    return pd.DataFrame(
        {
            "protocol": flow["protocol"],
            "service": [
                of[int(draw * len(of))] for of, draw in zip(flow["services"], service_draws, strict=True)
            ],
            "state": np.where(answered, "closed", unanswered_state),
            "duration": around("seconds", 0.9).round(3),
            "bytes_sent": sent.astype(np.int64),
            "bytes_received": received.astype(np.int64),
            "packets": 1 + rng.poisson(2 + (sent + received) / _BYTES_IN_A_PACKET),
            "round_trip_ms": np.where(answered, rng.lognormal(3.2, 0.5, rows).round(1), np.nan),
            "connections_per_minute": np.ceil(around("connections_per_minute", 0.6)).astype(np.int64),
            "ports_contacted": 1 + rng.poisson(around("ports_contacted", 0.5) / 2),
            "failed_logins": rng.poisson(flow["failed_logins"].to_numpy()),
            "label": flow["label"],
        }
    )


def disk_health(rows: int = 5_000, seed: int | None = 0) -> pd.DataFrame:
    """One day's SMART readings of a fleet, a disk a row. `status` is "failed" in 3% of rows, else "healthy".

    Disks fail from worn media, from heat or from a bad cable, and one in eight with no warning at all.
    """
    rng = np.random.default_rng(seed)
    failed = rng.random(rows) < 0.03
    cause = np.where(
        failed, rng.choice(["media", "heat", "cable", "sudden"], rows, p=[0.6, 0.15, 0.125, 0.125]), ""
    )
    hours = rng.integers(200, 50_000, rows)

    def errors(healthy_share: float, fault: str, median: float) -> np.ndarray:
        background = (rng.random(rows) < healthy_share) * rng.geometric(0.4, rows)
        return background + (cause == fault) * rng.poisson(median * rng.lognormal(0, 1, rows))

    temperature = rng.normal(31, 3.5, rows) + (cause == "heat") * rng.normal(20, 4, rows)
    return pd.DataFrame(
        {
            "serial_number": [f"ZA{number:07X}" for number in rng.choice(16**7, rows, replace=False)],
            "model": rng.choice(["HD-4T", "HD-8T", "HD-12T"], rows, p=[0.5, 0.3, 0.2]),
            "power_on_hours": hours,
            "start_stop_count": rng.poisson(3 + hours / 2_500),
            "temperature": np.where(rng.random(rows) < 0.01, np.nan, temperature.round()),
            "reallocated_sectors": errors(0.05, "media", 80),
            "pending_sectors": errors(0.02, "media", 12),
            "uncorrectable_errors": errors(0.01, "media", 4),
            "crc_errors": errors(0.03, "cable", 150),
            "status": np.where(failed, "failed", "healthy"),
        }
    )
