"""A blend with all that it needs, and making the same one again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from workbench.api.errors import SearchError
from workbench.compose.blend import Blend, blend_of, finished, member_shares
from workbench.compose.composition import Composition, CompositionJob, fit_composition
from workbench.data.posing.problem import Problem
from workbench.fitting.context import SearchContext
from workbench.fitting.member import Member
from workbench.host.catalogue import Catalogue
from workbench.host.sources import PluginSource
from workbench.model.graph import CompositionNode, Graph, MemberNode
from workbench.store.pool import Pool
from workbench.workers.executor import JobError


@dataclass(frozen=True)
class Ensemble:
    blend: Blend
    compositions: list[Composition]
    members: list[Member]  # by weight, the largest first
    weights: dict[str, float]
    plugins: list[PluginSource]  # those whose code it may run

    @classmethod
    def of(
        cls, blend: Blend, compositions: Sequence[Composition], members: Mapping[str, Member], catalogue: Catalogue
    ) -> Self:
        """From among these compositions and members, those that the blend uses."""
        weights = member_shares(blend.weights, compositions)
        chosen, used = [one for one in compositions if one.name in blend.weights], [members[name] for name in weights]
        return cls(blend, chosen, used, weights, plugins_of(catalogue, used, chosen))

    def graph(self, fold_models: Mapping[str, list[bytes]], scored_fold: int | None = None) -> Graph:
        members, compositions = [], []
        for member in self.members:
            name, learner = member.name, member.recipe.learner
            members.append(MemberNode(name, learner, member.calibration, fold_models[name], self.weights[name]))
        for one in self.compositions:
            pickled = one.pickled if scored_fold is None else one.fold_models[scored_fold]
            compositions.append(CompositionNode(one.name, one.combiner, list(one.weights), one.calibration, pickled))
        return Graph(members, compositions, self.blend.weights, self.blend.calibration)

    def stored_models(self, problem: Problem, pool: Pool) -> dict[str, list[bytes]]:
        """By member, its fold models. In time order only the last, which has seen the most."""
        kept = slice(-1 if problem.is_ordered else 0, None)
        return {name: [path.read_bytes() for path in pool.fold_model_files(name)[kept]] for name in self.weights}

    def fold_graph(self, problem: Problem, pool: Pool, scored_fold: int) -> Graph:
        """The members and combiners that never saw the rows that this one of the scored splits tests."""
        fold = problem.member_fold(scored_fold)
        files = {one.name: pool.fold_model_files(one.name)[fold : fold + 1] for one in self.members}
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


def composed_again(context: SearchContext, members: Mapping[str, Member], summary: Mapping[str, Any]) -> Ensemble:
    """The ensemble that a run's summary describes, with its combiners, calibration and rule learnt from `members`."""
    futures = []
    for saved in (one for one in summary["compositions"] if one["weight"]):
        (combiner,) = context.catalogue.choose("combiner", [saved["combiner"]], context.problem.task.kind)
        if names := [name for name in saved["weights"] if name in members]:
            view, seed = context.selected.views[combiner.view], saved.get("seed", 0)
            fixed = {
                **saved["settings"],
                **context.selected.fixed.get(combiner.name, {}),
            }  # those JSON may have changed
            job = CompositionJob(saved["name"], combiner, view, names, seed, fixed=fixed, keeps_all=True)
            futures.append(context.submit(fit_composition, {name: members[name].predictions for name in names}, job))
    try:
        if compositions := [future.result() for future in futures]:
            blend = context.submit(blend_of, compositions).result()
        else:
            alone = next(members[one["name"]] for one in summary["members"] if one["name"] in members)
            blend = context.submit(finished, "member", {alone.name: 1.0}, alone.predictions).result()
    except JobError as error:
        raise SearchError(f"The model's combiners could not be fitted again. {error}") from None
    return Ensemble.of(blend, compositions, members, context.catalogue)
