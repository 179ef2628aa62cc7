"""Asking Optuna for a plugin's next settings.

A plugin's search space is known only by running its `build`, which must happen in a worker. So the
study lives nowhere: each proposal rebuilds it from the history, which also lets old values be rescored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution

from workbench.api.errors import UserError, unknown_name
from workbench.api.records import Combiner, Learner, Presets, Settings, Task

RANDOM_TRIALS = 6
NONE: Settings = {}


@dataclass(frozen=True)
class Proposal:
    settings: dict[str, Any] = field(default_factory=dict)
    space: dict[str, BaseDistribution] = field(default_factory=dict)

    @classmethod
    def from_details(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["settings"], {name: json_to_distribution(one) for name, one in saved.get("space", {}).items()})

    def saved_space(self) -> dict[str, str]:
        """A plugin may offer choices that JSON cannot hold, and then its study starts afresh after a resume."""
        try:
            saved = {name: distribution_to_json(one) for name, one in self.space.items()}
        except TypeError:
            return {}
        return saved if all(json_to_distribution(saved[name]) == one for name, one in self.space.items()) else {}


History = Sequence[tuple[Proposal, float]]  # greater values are better


def derive_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 2)


def preset_for(presets: Presets, task: Task, turn: int) -> Settings:
    listed = presets(task) if callable(presets) else presets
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
    if (view := settings.get("view", learner.views[0])) not in learner.views:
        raise unknown_name("view", view, learner.views)
    return view


def propose(
    suggest: Callable[[optuna.Trial], Any], history: History, preset: Settings, seed: int, fixed: Settings = NONE
) -> Proposal:
    """The settings that `suggest` draws: the user's fixed ones, else the preset's, else the sampler's.

    A fixed setting may lie outside the search space, or not be part of it, so the study never learns of it.
    """
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(
                params={name: past.settings[name] for name in past.space}, distributions=past.space, value=value
            )
            for past, value in history
        )
        study.enqueue_trial({**preset, **fixed})
        trial = study.ask()
        suggest(trial)
    except ValueError:
        if not history:
            raise
        # Optuna refuses trials with other choices than today's, as a run from before an upgrade may have.
        return propose(suggest, [], preset, seed, fixed)
    finally:
        optuna.logging.set_verbosity(verbosity)
    if not fixed:  # those can close the branch of the space that a preset is for
        _check_preset(preset, trial.distributions)
    space = {name: values for name, values in trial.distributions.items() if name not in fixed}
    return Proposal({**trial.params, **fixed}, space)


def build_with(build: Callable[[Any, Task], Any], settings: Settings, task: Task, usual: Settings = NONE) -> Any:
    """What a plugin builds from these settings. Those that it does not ask for are set as its parameters.

    A saved recipe lacks any setting that its plugin has gained since, and `usual` supplies those.
    """
    trial = optuna.trial.FixedTrial({**usual, **settings})
    built = build(trial, task)
    if isinstance(built, type) or not hasattr(built, "fit"):
        raise UserError(f"Its build function must return an object with a fit method, not {built!r}.")
    if rest := {name: value for name, value in settings.items() if name not in [*trial.params, "view"]}:
        parameters = built.get_params() if hasattr(built, "get_params") else {}
        for name in rest:
            if name not in parameters:
                raise unknown_name("setting", name, [*trial.params, *parameters])
        built.set_params(**rest)
    return built


def _check_preset(preset: Settings, space: dict[str, BaseDistribution]) -> None:
    """Optuna would ignore a misspelt name, and accept a number that later breaks the study."""
    for name, value in preset.items():
        if name not in space:
            raise unknown_name("setting", name, space, "its search space")
        try:
            optuna.trial.create_trial(params={name: value}, distributions={name: space[name]}, value=0)
        except ValueError:
            raise UserError(f"The setting {name}={value!r} is outside its search space, {space[name]}.") from None
