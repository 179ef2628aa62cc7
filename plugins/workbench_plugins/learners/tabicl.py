"""A pretrained transformer, which predicts with the training rows as its context. Qu et al. 2025, "TabICL".

A fold model holds only those rows. The weights are read from disk once in each process, and never downloaded.
"""

import hashlib
import os
import threading
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import Learner, Task, UserError, hookimpl
from workbench_plugins.learners._estimator import Estimator, Trial
from workbench_plugins.learners._precision import as_matrix, table_origins

if not find_spec("tabicl"):  # importing it takes seconds, which a search may not need to spend
    raise ModuleNotFoundError("No module named 'tabicl'")

REPOSITORY = "jingang/TabICL"
CLASSIFIER = "tabicl-classifier-v2-20260212.ckpt"
REGRESSOR = "tabicl-regressor-v2-20260212.ckpt"
FOLDER = "WORKBENCH_TABICL_WEIGHTS"
CONTEXT_ON_CPU = 3000  # rows: the time grows with their square
CONTEXT_ON_GPU = 50_000

_networks: dict[Path, Any] = {}
_in_use = threading.Lock()  # a network keeps the state of its latest call


@dataclass(eq=False, repr=False)
class TabICL(Estimator):
    """It averages `passes`, each with the columns and classes in another order."""

    loss: str
    passes: int
    random_state: int | None = None

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        y = self._fit_target(y, None)
        self.origins_ = table_origins(X)
        self.checksum_ = _checksum(self._weights)
        import torch

        has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
        most = CONTEXT_ON_GPU if has_gpu else CONTEXT_ON_CPU
        rows = self._with_every_class(np.random.default_rng(self.random_state).permutation(len(y))[:most], y)
        self.context_ = as_matrix(X.iloc[rows], self.origins_), y[rows]
        return self

    def _outputs(self, X: pd.DataFrame) -> np.ndarray:
        with _in_use:
            predict = self._primed.predict_proba if self.n_classes_ else self._primed.predict
            return np.asarray(predict(self._filled(as_matrix(X, self.origins_))), float)

    def _filled(self, X: np.ndarray) -> np.ndarray:
        """The library would pass over a column that is blank in all of a call's rows, so rows would sway each other."""
        return np.where(np.isnan(X), self._means, X)

    @cached_property
    def _means(self) -> np.ndarray:
        return np.ma.masked_invalid(self.context_[0]).mean(axis=0).filled(0)

    @property
    def _weights(self) -> Path:
        from huggingface_hub import try_to_load_from_cache

        name = CLASSIFIER if self.n_classes_ else REGRESSOR
        folder = os.environ.get(FOLDER)
        found = Path(folder, name) if folder else try_to_load_from_cache(REPOSITORY, name)
        if not isinstance(found, str | Path) or not Path(found).is_file():
            place = f' --local-dir "{folder}"' if folder else ""
            raise UserError(
                f"TabICL's weights, {name}, are not in {folder or 'the Hugging Face cache'}. Fetch them with "
                f"`hf download {REPOSITORY} {name}{place}`, or set {FOLDER} to a folder that has them."
            )
        return Path(found)

    @cached_property
    def _primed(self) -> Any:
        """The library's estimator. It picks a GPU if there is one."""
        weights = self._weights
        if _checksum(weights) != self.checksum_:
            raise UserError(f"{weights} is not the file that this model was validated with.")
        import tabicl

        kind = tabicl.TabICLClassifier if self.n_classes_ else tabicl.TabICLRegressor
        estimator = kind(self.passes, model_path=weights, allow_auto_download=False, random_state=self.random_state)
        if weights in _networks:
            estimator.model_ = _networks[weights]
            estimator._load_model = lambda: None
        _networks[weights] = estimator.fit(self._filled(self.context_[0]), self.context_[1]).model_
        return estimator


@cache
def _checksum(weights: Path) -> str:
    with weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def build(trial: Trial, task: Task) -> TabICL:
    return TabICL(task.loss, trial.suggest_int("passes", 1, 8, log=True))


@hookimpl
def workbench_learners() -> list[Learner]:
    return [Learner("tabicl", build, view="native", presets=[{"passes": 1}, {"passes": 4}], cost=5, stores_rows=True)]
