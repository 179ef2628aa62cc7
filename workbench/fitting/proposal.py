"""Asking Optuna for a plugin's next settings.

A plugin's search space is known only by running its `build`, which must happen in a worker. So the
study lives nowhere: each proposal rebuilds it from the history, which also lets old values be rescored.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, Self, TypeVar

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution

from workbench.api.aliases import Json
from workbench.api.errors import UserError, unknown_name
from workbench.api.records import Combiner, Learner, Presets, Settings, Task

RANDOM_TRIALS = 6
NONE: Settings = {}

Trial = TypeVar("Trial", bound=optuna.trial.BaseTrial)


@dataclass(frozen=True)
class Proposal:
    settings: dict[str, Any] = field(default_factory=dict)
    space: dict[str, BaseDistribution] = field(default_factory=dict)

    @classmethod
    def from_details(cls, saved: Json) -> Self:
        return cls(saved["settings"], {name: json_to_distribution(one) for name, one in saved.get("space", {}).items()})

    def saved_space(self) -> dict[str, str]:
        return {name: distribution_to_json(one) for name, one in self.space.items()}


History = Sequence[tuple[Proposal, float]]  # greater values are better


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def derive_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 2)


def listed_presets(presets: Presets, task: Task) -> Sequence[Settings]:
    return presets(task) if callable(presets) else presets


def preset_for(presets: Presets, task: Task, turn: int) -> Settings:
    listed = listed_presets(presets, task)
    return listed[turn] if turn < len(listed) else {}


def propose_for(
    record: Learner | Combiner, task: Task, turn: int, seed: int, history: History = (), fixed: Settings = NONE
) -> Proposal:
    """The plugin's settings for this turn, a learner's view among them."""

    def suggest(trial: optuna.Trial) -> None:
        if isinstance(record, Learner) and len(record.views) > 1:
            trial.suggest_categorical("view", record.views)
        record.build(trial, task)

    return propose(suggest, history, preset_for(record.presets, task, turn), seed, fixed)


def view_of(learner: Learner, settings: Settings) -> str:
    view = settings.get("view", learner.views[0])
    if view not in learner.views:
        raise unknown_name("view", view, learner.views)
    return view


def propose(
    suggest: Callable[[optuna.Trial], object], history: History, preset: Settings, seed: int, fixed: Settings = NONE
) -> Proposal:
    """The settings that `suggest` draws: the user's fixed ones, else the preset's, else the sampler's.

    A fixed setting may lie outside the search space, or not be part of it, so the study never learns of it.
    """
    with warnings.catch_warnings(action="ignore"):  # Optuna 4 calls it experimental
        # Not Optuna 4's default, under which proposals that are made side by side are near copies.
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True)
    try:
        with quiet_optuna():
            study = optuna.create_study(direction="maximize", sampler=sampler)
            study.add_trials(
                optuna.trial.create_trial(
                    params={name: past.settings[name] for name in past.space}, distributions=past.space, value=value
                )
                for past, value in history
            )
            study.enqueue_trial(_labelled({**preset, **fixed}))
            trial = _choosing_by_label(study.ask())
            suggest(trial)
    except ValueError:
        if not history:
            raise
        # Optuna refuses trials with other choices than today's, as a run from before an upgrade may have.
        # A plugin's own fault will show again.
        return propose(suggest, [], preset, seed, fixed)
    if not fixed:  # those can close the branch of the space that a preset is for
        _check_preset(_labelled(preset), trial.distributions)
    space = {name: values for name, values in trial.distributions.items() if name not in fixed}
    return Proposal({**trial.params, **fixed}, space)


def build_with(build: Callable[[Any, Task], Any], settings: Settings, task: Task, usual: Settings = NONE) -> Any:
    """What a plugin builds from these settings. Those that it does not ask for are set as its parameters.

    A saved recipe lacks any setting that its plugin has gained since. The estimator's own default is what it had
    then, and failing that, `usual` supplies one.
    """
    trial = _choosing_by_label(optuna.trial.FixedTrial(_labelled({**usual, **settings})))
    built = build(trial, task)
    if isinstance(built, type) or not hasattr(built, "fit"):
        raise UserError(f"Its build function must return an object with a fit method, not {built!r}.")
    if rest := {name: value for name, value in settings.items() if name not in [*trial.params, "view"]}:
        parameters = built.get_params() if hasattr(built, "get_params") else {}
        for name in rest:
            if name not in parameters:
                raise unknown_name("setting", name, [*trial.params, *parameters])
        built.set_params(**{name: _with_class_numbers(name, value) for name, value in rest.items()})
    if former := _defaults(built, trial.params.keys() - settings.keys()):
        built.set_params(**former)
    return built


def repeated(record: Learner, task: Task, saved: Settings, seed: int) -> Proposal:
    """A saved recipe's settings, with any that its plugin has gained since as `build_with` takes them."""
    proposal = propose_for(record, task, 0, seed, fixed=saved)
    built = build_with(record.build, proposal.settings, task)
    return Proposal(proposal.settings | _defaults(built, proposal.settings.keys() - saved.keys()))


def _defaults(built: Any, names: Collection[str]) -> dict[str, Any]:
    parameters = signature(type(built)).parameters if names and hasattr(built, "set_params") else {}
    return {name: one.default for name, one in parameters.items() if name in names and one.default is not one.empty}


def _with_class_numbers(name: str, value: object) -> object:
    """TOML, and the JSON of format 1, have only text for keys."""
    if not name.endswith("class_weight") or not isinstance(value, dict):
        return value
    return {int(key) if str(key).isdigit() else key: weight for key, weight in value.items()}


def _choosing_by_label(trial: Trial) -> Trial:
    """A plugin may offer any objects as choices. Optuna, the command and the store then see only their labels."""
    choose = trial.suggest_categorical

    def suggest_categorical(name: str, choices: Sequence[Any]) -> Any:
        choices = list(choices)
        labels = list(map(_label, choices))
        labels = [
            f"{one} {at}" if isinstance(one, str) and one in labels[:at] else one for at, one in enumerate(labels)
        ]
        return choices[labels.index(choose(name, labels))]

    trial.suggest_categorical = suggest_categorical  # type: ignore[method-assign]
    return trial


def _labelled(settings: Settings) -> dict[str, object]:
    return {name: _label(value) for name, value in settings.items()}


def _label(value: object) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return repr(tuple(map(_label, value)))
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))


def _check_preset(preset: Settings, space: dict[str, BaseDistribution]) -> None:
    """Optuna would ignore a misspelt name, and accept a number that later breaks the study."""
    for name, value in preset.items():
        if name not in space:
            raise unknown_name("setting", name, space, "its search space")
        try:
            optuna.trial.create_trial(params={name: value}, distributions={name: space[name]}, value=0)
        except ValueError:
            raise UserError(f"The setting {name}={value!r} is outside its search space, {space[name]}.") from None
