"""The libraries that a model was made with, and what to install if it fails under others."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from workbench.api.errors import UserError, describe
from workbench.host.sources import DISTRIBUTION, Installed, PluginSource, versions_of

LIBRARIES = (DISTRIBUTION, "numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu")


@dataclass(frozen=True)
class MadeWith:
    python: str | None
    libraries: dict[str, str]

    @classmethod
    def now(cls, plugins: Sequence[PluginSource]) -> Self:
        """The versions here, for a model with these plugins. An optional plugin has its library's name."""
        installed = [one for one in plugins if isinstance(one, Installed)]
        own = [one.origin for one in installed] + [one.name for one in installed if one.is_optional]
        return cls(platform.python_version(), versions_of([*LIBRARIES, *own]))

    def remedy(self) -> str:
        """What to install to get those versions, or nothing if the libraries here are the same."""
        made_with = _as_one_build({name: number for name, number in self.libraries.items() if name != DISTRIBUTION})
        here = _as_one_build(versions_of([*made_with, "xgboost-cpu"]))
        others = {name: number for name, number in made_with.items() if here.get(name) != number}
        if not others:
            return ""
        changes = ", ".join(f"{name} {number} (here: {here.get(name, 'none')})" for name, number in others.items())
        pins = " ".join(f"{name}=={number}" for name, number in others.items())
        return f"It was made with {changes}. Run: pip install {pins}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Another version's pickle may load, and fail only when it is used."""
        try:
            yield
        except Exception as error:
            remedy = "" if isinstance(error, UserError | MemoryError) else self.remedy()
            if not remedy:
                raise
            raise UserError(f"The model cannot predict. {describe(error)}. {remedy}") from error


def _as_one_build(versions: dict[str, str]) -> dict[str, str]:
    """XGBoost's two builds read each other's models, and installing one would overwrite the other."""
    return {name.removesuffix("-cpu"): number for name, number in versions.items()}
