"""A blend with all that it needs, and making the same one again."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from workbench.api.errors import SearchError
from workbench.compose.blend import Blend, blend_of, finished
from workbench.compose.composition import Composition, Request, fit_composition
from workbench.data.problem import Problem
from workbench.fitting.member import Member
from workbench.grow.budget import hung_after
from workbench.host.catalogue import Catalogue
from workbench.host.sources import PluginSource
from workbench.model.graph import CompositionNode, Graph, MemberNode
from workbench.store.pool import Pool
from workbench.workers.executor import JobError
from workbench.workflows.setup import Setup


@dataclass(frozen=True)
class Ensemble:
    blend: Blend
    compositions: list[Composition]
    members: list[Member]  # by weight, the largest first
    weights: dict[str, float]
    plugins: list[PluginSource]  # those whose code its parts may run

    @classmethod
    def of(
        cls, blend: Blend, compositions: Sequence[Composition], members: Mapping[str, Member], catalogue: Catalogue
    ) -> Self:
        """From among these compositions and members, those that the blend uses."""
        weights = blend.member_weights(compositions)
        chosen, used = [one for one in compositions if one.name in blend.weights], [members[name] for name in weights]
        return cls(blend, chosen, used, weights, plugins_of(catalogue, used, chosen))

    def graph(self, parts: Mapping[str, list[bytes]], scored_fold: int | None = None) -> Graph:
        members = [
            MemberNode(one.name, one.recipe.learner, one.calibration, parts[one.name], self.weights[one.name])
            for one in self.members
        ]
        compositions = [
            CompositionNode(
                one.name,
                one.combiner,
                list(one.weights),
                one.calibration,
                one.part if scored_fold is None else one.fold_parts[scored_fold],
            )
            for one in self.compositions
        ]
        return Graph(members, compositions, self.blend.weights, self.blend.calibration)

    def fold_graph(self, problem: Problem, pool: Pool, scored_fold: int) -> Graph:
        """The members and combiners that never saw the rows that this one of the scored splits tests."""
        fold = problem.member_fold(scored_fold)
        files = {one.name: pool.part_files(one.name)[fold : fold + 1] for one in self.members}
        return self.graph({name: [path.read_bytes() for path in paths] for name, paths in files.items()}, scored_fold)


def plugins_of(
    catalogue: Catalogue, members: Sequence[Member], compositions: Sequence[Composition] = ()
) -> list[PluginSource]:
    recipes = [member.recipe for member in members if not member.is_outside]
    used = [("learner", recipe.learner) for recipe in recipes] + [("view", recipe.view) for recipe in recipes]
    for composition in compositions:
        combiner = catalogue.of_kind("combiner")[composition.combiner]
        used += [("combiner", combiner.name), ("view", combiner.view)]
    return list(dict.fromkeys(catalogue.source_of(kind, name) for kind, name in used))


def composed_again(setup: Setup, members: Mapping[str, Member], summary: Mapping[str, Any]) -> Ensemble:
    """The ensemble that a run's summary describes, with its combiners, calibration and rule learnt from `members`."""
    bench, cap = setup.bench, hung_after(setup.bench.problem)
    jobs = []
    for saved in (one for one in summary["compositions"] if one["weight"]):
        (combiner,) = setup.catalogue.choose("combiner", [saved["combiner"]], bench.problem.task.kind)
        if names := [name for name in saved["weights"] if name in members]:
            view, seed = bench.lineup.views[combiner.view], saved.get("seed", 0)
            request = Request(saved["name"], combiner, view, names, 0, seed, [], math.inf, saved["settings"], True)
            predictions = {name: members[name].predictions for name in names}
            jobs.append(bench.executor.submit(fit_composition, bench.shared_problem, predictions, request, timeout=cap))
    try:
        if compositions := [job.result() for job in jobs]:
            blend = bench.executor.submit(blend_of, bench.shared_problem, compositions, timeout=cap).result()
        else:
            alone = next(members[one["name"]] for one in summary["members"] if one["name"] in members)
            arguments = bench.shared_problem, "member", {alone.name: 1.0}, alone.predictions
            blend = bench.executor.submit(finished, *arguments, timeout=cap).result()
    except JobError as error:
        raise SearchError(f"The model's combiners could not be fitted again. {error}") from None
    return Ensemble.of(blend, compositions, members, setup.catalogue)
