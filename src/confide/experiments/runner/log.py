"""The append-only log of a folder's trials, which one run at a time may hold.

SQLite gives what a log needs on every system: a record is there whole or not at all, and the lock goes
with the process that held it. Nothing in the folder is a pickle, so reading one runs no code.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from confide.experiments.runner.trials import Outcome, Trial
from confide.support.errors import ConfideError
from confide.support.files import atomic_write

FORMAT = 1
_STORED_FIELDS = ("status", "reason", "values", "seconds", "cpu_seconds", "warnings")


class TrialLog:
    """Outcomes by trial key, in FOLDER/trials. A later record of a key supersedes an earlier one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "trials"
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._explaining_errors():
            self._database = sqlite3.connect(self._folder / "log.sqlite", timeout=0.2, isolation_level=None)
            try:
                self._lock_and_prepare()
            except BaseException:
                self.close()
                raise
        for draft in self._folder.glob(".*.part"):  # left by a kill in the middle of a write
            draft.unlink()

    def _lock_and_prepare(self) -> None:
        execute = self._database.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute("BEGIN EXCLUSIVE")
        if execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            raise ConfideError(f"{self._folder.parent} was written by a later confide. Upgrade confide.")
        execute(f"PRAGMA user_version = {FORMAT}")
        execute("CREATE TABLE IF NOT EXISTS trials (key TEXT, name TEXT, record TEXT)")
        execute("CREATE INDEX IF NOT EXISTS trials_by_key ON trials (key)")
        execute("COMMIT")

    def close(self) -> None:
        self._database.close()

    def find(self, trial: Trial) -> Outcome | None:
        """The stored outcome that makes running `trial` needless, if there is one.

        A failure is tried again, since its cause (a missing package, too little memory) may be gone.
        """
        query = "SELECT record FROM trials WHERE key = ? ORDER BY rowid DESC LIMIT 1"
        with self._explaining_errors():
            row = self._database.execute(query, (trial.key,)).fetchone()
        if row is None:
            return None
        outcome = self._decode(trial, row[0])
        if outcome.status == "timed out":
            stands = trial.time_limit is not None and trial.time_limit <= outcome.seconds
        else:
            stands = outcome.ok and (outcome.array_file is None or outcome.array_file.exists())
        return replace(outcome, resumed=True) if stands else None

    def append(self, trial: Trial, outcome: Outcome) -> Outcome:
        """Store `outcome` and return it as `find` would, so that a resumed run sees the very same values."""
        arrays: dict[str, Any] = {k: v for k, v in outcome.values.items() if isinstance(v, np.ndarray)}
        if arrays:
            with self._explaining_errors(), atomic_write(self._array_file(trial)) as file:
                np.savez(file, allow_pickle=False, **arrays)
        record = {name: getattr(outcome, name) for name in _STORED_FIELDS}
        record["values"] = {name: value for name, value in outcome.values.items() if name not in arrays}
        text = json.dumps(record | {"has_arrays": bool(arrays)}, default=lambda number: number.tolist())
        with self._explaining_errors():
            self._database.execute("INSERT INTO trials VALUES (?, ?, ?)", (trial.key, trial.name, text))
        return self._decode(trial, text)

    def _decode(self, trial: Trial, text: str) -> Outcome:
        record = json.loads(text)
        fields: dict[str, Any] = {name: record[name] for name in _STORED_FIELDS} | {
            "warnings": tuple(record["warnings"])
        }
        return Outcome(**fields, array_file=self._array_file(trial) if record["has_arrays"] else None)

    def _array_file(self, trial: Trial) -> Path:
        return self._folder / f"{trial.key}.npz"

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                problem = f"Another run is using {self._folder.parent}. Wait for it, or use another folder."
            elif isinstance(error, sqlite3.OperationalError):
                raise OSError(self._cannot_write(error)) from error
            else:
                problem = f"The log in {self._folder} is damaged ({error}). Delete that folder to start anew."
            raise ConfideError(problem) from error
        except OSError as error:
            raise OSError(self._cannot_write(error.strerror)) from error

    def _cannot_write(self, cause: object) -> str:
        return (
            f"Cannot write to {self._folder}: {cause}. Make room there or allow writing, "
            "then run the same command again: finished trials are kept"
        )
