"""The composition study, as the journal file that Optuna's dashboard opens."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial

from workbench.api.aliases import Json
from workbench.store.damage import reading
from workbench.store.files import committing

NAME = "compositions"


class _Journal(BaseJournalBackend):
    """This journal is in memory. Optuna's own would lock and flush for each trial, and let a reader change the run."""

    def __init__(self, logs: Iterable[Json] = ()) -> None:
        self.logs = list(logs)

    def read_logs(self, log_number_from: int) -> list[Json]:
        return self.logs[log_number_from:]

    def append_logs(self, logs: list[Json]) -> None:
        self.logs += logs


def new_study(
    trials: Sequence[FrozenTrial], directions: Mapping[str, Any], storage: JournalStorage | None = None
) -> optuna.Study:
    """Return a study that holds these trials. `directions` go by the objective's name."""
    study = optuna.create_study(storage=storage, study_name=NAME, directions=list(directions.values()))
    with warnings.catch_warnings(action="ignore"):  # Optuna calls it experimental
        study.set_metric_names(list(directions))
    study.add_trials(trials)
    return study


def write_study(path: Path, trials: Sequence[FrozenTrial], directions: Mapping[str, str]) -> None:
    journal = _Journal()
    new_study(trials, directions, JournalStorage(journal))
    with committing(path) as draft:
        draft.write_bytes("".join(json.dumps(log) + "\n" for log in journal.logs).encode())


def read_study(path: Path) -> optuna.Study:
    with reading(path):
        journal = _Journal(map(json.loads, path.read_bytes().splitlines()))
        return optuna.load_study(study_name=NAME, storage=JournalStorage(journal))
