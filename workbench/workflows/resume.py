"""Going on with an earlier search: with its options and plugins, and only if its problem is still the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from workbench.api.errors import UserError
from workbench.data.dialect import Source
from workbench.fitting.bench import number_of
from workbench.grow.standing import Standing
from workbench.host.catalogue import Catalogue
from workbench.host.sources import DISTRIBUTION, File, PluginSource
from workbench.store.events import read_events
from workbench.store.folder import PROBLEM, latest_folder, stem_of
from workbench.store.pool import Pool
from workbench.workflows.journal import Journal, fingerprints
from workbench.workflows.options import Options
from workbench.workflows.reopen import standing_of, stored_options, stored_outcomes
from workbench.workflows.setup import Setup

SHORTEST_REST = 10.0  # seconds
CHANGES = {
    "data": "The data has changed, or so have --target, --drop or --type. For new rows, use `workbench refit`.",
    "asides": "The groups, times or weights have changed.",
    "splits": "The splits have changed. Leave out --folds, --holdout, --gap and --seed to keep them.",
}


@dataclass(frozen=True)
class Earlier:
    pool: Pool
    options: Options  # the user's new ones, over the stored ones
    given: Mapping[str, Any]

    @classmethod
    def find(cls, source: Source, given: Mapping[str, Any]) -> Self | None:
        """None if the search was killed before it saved anything, so that it simply starts again."""
        folder = Path(given["out"]) if given.get("out") else latest_folder(stem_of(source))
        if folder is None or not (folder / PROBLEM).exists():
            return None
        pool = Pool(folder)
        if (command := pool.details["command"]) != "search":
            raise UserError(f"Only a search can be resumed, and {folder} comes from `workbench {command}`.")
        return cls(pool, Options.of(stored_options(pool, given) | {"out": folder}), given)

    def plugins(self, given: Sequence[PluginSource]) -> list[PluginSource]:
        """The run's own, and any new ones."""
        stored = self.pool.plugins()
        files = [File.read(one.origin) for one in stored if isinstance(one, File) and Path(one.origin).is_file()]
        for now in [*given, *files]:
            if any(now.name == then.name and now.version != then.version for then in stored):
                raise self._refusal(f"The plugin {now.name} was edited, so its members no longer match it.")
        return [*stored, *(one for one in given if one.version not in {then.version for then in stored})]

    def with_new_learners(self, options: Options, catalogue: Catalogue) -> Options:
        """A stored --learners must not shut out the plugin that the user resumes to try."""
        if not options.learners or self.given.get("learners"):
            return options
        known = self.pool.details["plugins"]
        new = [
            entry.record.name
            for entry in catalogue.entries.values()
            if entry.kind == "learner"
            and entry.source.origin not in known
            and entry.source.version not in known.values()
        ]
        return replace(options, learners=[*options.learners, *new])

    def check(self, setup: Setup) -> None:
        details, now = self.pool.details, fingerprints(setup)
        if (metric := setup.bench.problem.task.metric.name) != details["metric"]:
            raise self._refusal(f"Its metric is {details['metric']}. For {metric}, use `workbench blend --metric`.")
        for part, change in CHANGES.items():
            if now.get(part) != details["fingerprints"].get(part):
                raise self._refusal(change)
        if setup.dataset.target.classes != details["target"]["classes"]:
            raise self._refusal(CHANGES["data"])
        if setup.options.gap != details["options"].get("gap"):
            raise self._refusal(CHANGES["splits"])
        for member in self.pool.members():
            if entry := setup.catalogue.entries.get(("learner", member["learner"])):
                origin, version = entry.source.origin, entry.source.version
                if origin != DISTRIBUTION and (then := details["plugins"].get(origin, version)) != version:
                    raise self._refusal(f"Its members come from {origin} {then}, and {version} is installed.")

    def budget(self) -> tuple[float | None, int | None]:
        """Unless the user gives one: what an interrupted search had left, or as much again for one that ended."""
        options, events = self.options, read_events(self.pool.run)
        start = max((place for place, one in enumerate(events) if one["event"] == "started"), default=0)
        events, kinds = events[start:], [one["event"] for one in events[start:]]
        if self.given.get("time") or self.given.get("trials") or ("finished" in kinds and "hurried" not in kinds):
            return options.time, options.trials
        seconds, trials = self.pool.details["budget"], self.pool.details["planned"]
        done = sum(one["event"] == "member" and one["status"] != "dropped" for one in events)
        spent = events[-1]["seconds"] if events else 0
        return seconds and max(round(seconds - spent), SHORTEST_REST), trials and max(trials - done, 0)

    def restore(self, setup: Setup, journal: Journal) -> tuple[Standing, set[int]]:
        """Where the search stood, and the members' numbers that it has used."""
        outcomes = stored_outcomes(self.pool)
        announced = {one["name"] for one in read_events(self.pool.run) if one["event"] == "member"}
        for outcome in outcomes:
            if outcome.name not in announced:  # it was killed between saving and saying so
                journal.announce(outcome)
        journal.go_on_from(standing := standing_of(setup, outcomes))
        return standing, {number_of(name) for name in [*announced, *(outcome.name for outcome in outcomes)]}

    def _refusal(self, cause: str) -> UserError:
        return UserError(f"Cannot resume {self.pool.run}. {cause}")
