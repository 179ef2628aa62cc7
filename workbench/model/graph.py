"""The layers of a model: members, compositions of them, and the blend on top."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from workbench.model.calibration import Calibration
from workbench.model.fitted import FittedCombiner, FittedLearner


@dataclass(frozen=True)
class MemberNode:
    name: str
    learner: str
    calibration: Calibration
    fold_models: list[bytes] = field(repr=False)  # none, if its predictions are made elsewhere
    weight: float = 1.0  # its share of the whole

    @cached_property
    def fitted(self) -> list[FittedLearner]:
        return [FittedLearner.loads(pickled) for pickled in self.fold_models]


@dataclass(frozen=True)
class CompositionNode:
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

    def predict(
        self, table: pd.DataFrame, mapper: Callable = map, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> np.ndarray:
        """Predictions on the fitting scale. `mapper` may run fold models side by side."""
        return self.layers(table, mapper, outside)[FINAL]

    def layers(
        self, table: pd.DataFrame, mapper: Callable = map, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> dict[str, np.ndarray]:
        """What every member and composition predicts, and under FINAL the whole."""
        outputs: dict[str, Any] = defaultdict(float)
        for member, predictions in self.fold_outputs(table, mapper):
            outputs[member.name] += predictions / len(member.fold_models)
        outputs |= {one.name: one.calibration.apply(outside[one.name]) for one in self.members if not one.fold_models}
        for node in self.compositions:
            inputs = np.stack([outputs[name] for name in node.members])
            outputs[node.name] = node.calibration.apply(node.fitted.predict(inputs, table))
        blended = np.sum([weight * outputs[name] for name, weight in self.blend.items()], axis=0)
        return {**outputs, FINAL: self.calibration.apply(blended)}

    def fold_outputs(self, table: pd.DataFrame, mapper: Callable = map) -> Iterator[tuple[MemberNode, np.ndarray]]:
        """Each fold model's calibrated predictions. Those that share a view share its matrix."""

        def predict(users: list[tuple[MemberNode, FittedLearner]]) -> list[tuple[MemberNode, np.ndarray]]:
            X = users[0][1].matrix(table)
            is_shared = len(users) > 1 and hasattr(X, "copy")  # an estimator may work in place
            return [
                (member, member.calibration.apply(fitted.predict_matrix(X.copy() if is_shared else X, len(table))))
                for member, fitted in users
            ]

        by_view = defaultdict(list)
        for member in self.members:
            for fitted in member.fitted:
                by_view[fitted.view_key or id(fitted)].append((member, fitted))
        return chain.from_iterable(mapper(predict, by_view.values()))
