"""The layers of a model: members, compositions of them, and the blend on top."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import chain
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from workbench.model.calibration import Calibration
from workbench.model.fitted import FittedCombiner, FittedLearner, Table


class Node:
    def __getstate__(self) -> dict[str, Any]:
        """Without what it has unpickled: a worker can open that only once it has loaded the plugins."""
        return {name: value for name, value in vars(self).items() if name != "fitted"}


@dataclass(frozen=True)
class MemberNode(Node):
    name: str
    learner: str
    calibration: Calibration
    fold_models: list[bytes] = field(repr=False)  # none, if its predictions are made elsewhere
    weight: float = 1.0  # its share of the whole

    @cached_property
    def fitted(self) -> list[FittedLearner]:
        return [FittedLearner.loads(pickled) for pickled in self.fold_models]

    def mean_of(self, folds: Sequence[np.ndarray]) -> np.ndarray:
        """From its fold models' predictions, which are calibrated in one go."""
        calibrated = self.calibration.apply(np.concatenate(folds))
        return calibrated.reshape(len(folds), *folds[0].shape).mean(axis=0) if folds[1:] else calibrated


@dataclass(frozen=True)
class CompositionNode(Node):
    name: str
    combiner: str
    members: list[str]
    calibration: Calibration
    pickled: bytes = field(repr=False)

    @cached_property
    def fitted(self) -> FittedCombiner:
        return FittedCombiner.loads(self.pickled)


OutsidePredictions = Mapping[str, np.ndarray]  # the predictions of members that were made elsewhere, by name
NONE_OUTSIDE: OutsidePredictions = {}
FINAL = ""  # the last layer's name


@dataclass(frozen=True)
class Graph:
    members: list[MemberNode]
    compositions: list[CompositionNode]
    blend: dict[str, float]  # weights, by the name of a composition or a member
    calibration: Calibration

    @property
    def outside(self) -> list[str]:
        return [member.name for member in self.members if not member.fold_models]

    @cached_property
    def is_bundled(self) -> bool:
        """Whether all its parts are of the bundled plugins' classes."""
        folds = [fitted for member in self.members for fitted in member.fitted]
        parts = [part for one in folds for part in (one.estimator, one.transformer)]
        parts += [part for one in self.compositions for part in (*one.fitted.estimators, one.fitted.transformer)]
        return all(part is None or type(part).__module__.startswith("workbench_plugins.") for part in parts)

    def predict(
        self, table: pd.DataFrame, mapper: Callable = map, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> np.ndarray:
        """Predictions on the fitting scale. `mapper` may run fold models side by side."""
        return self.layers(table, mapper, outside)[FINAL]

    def layers(
        self, table: pd.DataFrame, mapper: Callable = map, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> dict[str, np.ndarray]:
        """What every member and composition predicts, and under FINAL the whole."""
        rows, folds = Table(table), defaultdict(list)
        for member, predictions in self.fold_outputs(rows, mapper):
            folds[member.name].append(predictions)
        outputs = {one.name: one.mean_of(folds.pop(one.name, []) or [outside[one.name]]) for one in self.members}
        for node in self.compositions:
            inputs = np.stack([outputs[name] for name in node.members])
            outputs[node.name] = node.calibration.apply(node.fitted.predict(inputs, rows))
        return outputs | {FINAL: self.blended(outputs)}

    def blended(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.calibration.apply(reduce(add, [weight * outputs[name] for name, weight in self.blend.items()]))

    def fold_outputs(self, table: Table, mapper: Callable = map) -> Iterator[tuple[MemberNode, np.ndarray]]:
        """Each fold model's predictions, not yet calibrated. Those that share a view share its matrix."""

        def predict(users: list[tuple[MemberNode, FittedLearner]]) -> list[tuple[MemberNode, np.ndarray]]:
            X, rows = users[0][1].matrix(table), len(table.frame)
            is_shared = len(users) > 1 and hasattr(X, "copy")  # an estimator may work in place
            return [(member, fitted.predict_matrix(X.copy() if is_shared else X, rows)) for member, fitted in users]

        by_view = defaultdict(list)
        for member in self.members:
            for fitted in member.fitted:
                by_view[fitted.view_key or id(fitted)].append((member, fitted))
        return chain.from_iterable(mapper(predict, by_view.values()))
