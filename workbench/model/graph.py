"""The layers of a model: members, compositions of them, and the blend on top."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from workbench.model.calibration import Calibration
from workbench.model.parts import FittedCombiner, FittedLearner


@dataclass(frozen=True)
class MemberNode:
    name: str
    learner: str
    calibration: Calibration
    parts: list[bytes] = field(repr=False)

    @cached_property
    def fitted(self) -> list[FittedLearner]:
        return [FittedLearner.loads(part) for part in self.parts]


@dataclass(frozen=True)
class CompositionNode:
    name: str
    combiner: str
    members: list[str]
    calibration: Calibration
    part: bytes = field(repr=False)

    @cached_property
    def fitted(self) -> FittedCombiner:
        return FittedCombiner.loads(self.part)


@dataclass(frozen=True)
class Graph:
    members: list[MemberNode]
    compositions: list[CompositionNode]
    blend: dict[str, float]  # weights, by the name of a composition or a member
    calibration: Calibration

    def predict(self, table: pd.DataFrame, mapper: Callable = map) -> np.ndarray:
        """Predictions on the fitting scale. `mapper` may run a member's fold models side by side."""
        outputs = {}
        for member in self.members:
            folds = mapper(lambda fitted: fitted.predict(table), member.fitted)
            outputs[member.name] = np.mean([member.calibration.apply(fold) for fold in folds], axis=0)
        for node in self.compositions:
            inputs = np.stack([outputs[name] for name in node.members])
            outputs[node.name] = node.calibration.apply(node.fitted.predict(inputs, table))
        blended = np.sum([weight * outputs[name] for name, weight in self.blend.items()], axis=0)
        return self.calibration.apply(blended)
