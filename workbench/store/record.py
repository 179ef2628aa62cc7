"""What a run stores about itself, as typed records. `summary.json` is only an output, for people and their scripts."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from workbench import migrations
from workbench.api.aliases import Json, ReadOnlyJson
from workbench.api.errors import UserError, describe
from workbench.data.columns.schema import Schema
from workbench.data.posing.head import Head
from workbench.data.posing.heads import Several, load_head
from workbench.data.posing.preparation import Preparation
from workbench.store.damage import reading
from workbench.store.files import read_json, write_json
from workbench.store.folder import MODEL, PROBLEM, RESULT, SUMMARY, how_to_finish


@dataclass(frozen=True)
class Plan:
    """How the rows were split, whether the user asked for that or the budget decided, and what is served."""

    folds: int | None = None
    holdout: float | None = None
    fits: int = 0  # on all rows, in place of a chosen member's fold models. With none, as up to format 3, those serve


@dataclass(frozen=True)
class Source:
    """A run that another was made from."""

    folder: str
    run_id: str | None  # in MLflow


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What a run was asked, and what it found in the data. It is written before the first member."""

    format: int = migrations.FORMAT
    command: str  # its verb
    data: str  # the table's name
    sources: list[Source]
    options: Json  # as they were asked for
    plan: Plan
    budget: float | None  # in seconds
    planned: int | None  # members
    metric: str
    target: Head
    schema: Schema
    preparation: Preparation
    identifier: str | None
    reasons: dict[str, str]
    warnings: list[str]
    plugins: dict[str, str]  # each one's version, by its origin
    given_plugins: list[Json]  # where the pool keeps those that the user gave
    test_digest: str | None  # of the rows in --test

    @classmethod
    def load(cls, run: Path) -> Self:
        try:
            saved = read_json(run / PROBLEM)
        except FileNotFoundError:
            raise UserError(f"{run} has no pool. Give the folder of a whole run, not just its model.") from None
        except (OSError, ValueError) as error:
            raise UserError(f"{run / PROBLEM} cannot be read. {describe(error)}") from None
        migrations.refuse_newer(saved["format"], run)
        saved = migrations.record(saved)
        typed: dict[str, Any] = {
            "sources": [Source(**source) for source in saved["sources"]],
            "plan": Plan(**saved["plan"]),
            "target": load_head(saved["target"]),
            "schema": Schema.from_json(saved["schema"]),
            "preparation": Preparation.from_json(saved["preparation"]),
        }
        return cls(**{one.name: saved[one.name] for one in fields(cls)} | typed)

    def save(self, run: Path) -> None:
        # The options may hold a user's objects, which `asdict` would copy.
        saved = asdict(replace(self, options={})) | {"options": self.options, "target": self.target.saved()}
        write_json(run / PROBLEM, saved | {"preparation": self.preparation.saved()})

    @property
    def has_several_targets(self) -> bool:
        return isinstance(self.target, Several)

    @property
    def teacher(self) -> str | None:
        """Return the folder of the run that a student learnt from, or None for any other run."""
        return self.sources[0].folder if self.command == "distill" else None


@dataclass(frozen=True)
class CompositionRecipe:
    """This holds all that is needed to fit a composition again."""

    name: str
    combiner: str
    settings: dict[str, Any]
    members: list[str]
    seed: int

    @classmethod
    def of_point(cls, point: ReadOnlyJson) -> Self:
        """Read the recipe from an entry in a run's list of compositions."""
        return cls(**migrations.composition(point))


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a model is made of, and how it scored. It lies in the model's folder, so the two are committed together."""

    members: dict[str, float]  # their weights, the largest first
    compositions: list[CompositionRecipe]
    validation_score: float | None
    expected_score: float | None
    baseline_score: float | None
    greater_is_better: bool
    command: str  # the one that repeats the run

    @classmethod
    def find(cls, run: Path) -> Self | None:
        """Return the run's result, or None if it was stopped before it had a model."""
        if (run / MODEL / RESULT).exists():
            return cls.read(run / MODEL / RESULT)
        if (run / MODEL).is_dir() and (run / SUMMARY).exists():
            with reading(run / SUMMARY) as path:
                return cls._of(migrations.result(read_json(path)))
        return None

    @classmethod
    def read(cls, file: Path) -> Self:
        with reading(file) as path:
            return cls._of(read_json(path))

    @classmethod
    def _of(cls, saved: Json) -> Self:
        recipes = [CompositionRecipe(**one) for one in saved["compositions"]]
        return replace(cls(**saved), compositions=recipes)

    @classmethod
    def load(cls, run: Path) -> Self:
        if found := cls.find(run):
            return found
        raise UserError(f"{run} is not the folder of a finished run. {how_to_finish(run)}")

    def save(self, model_folder: Path) -> None:
        write_json(model_folder / RESULT, asdict(self))

    @property
    def flattery(self) -> float:
        """Return the amount by which the validation score was found to be too good."""
        if self.validation_score is None or self.expected_score is None:
            return 0.0
        gap = self.validation_score - self.expected_score
        return max(gap if self.greater_is_better else -gap, 0.0)
