"""A blend with all that it needs, and making the same one again."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self

from workbench.api.errors import SearchError
from workbench.compose.blend import Blend, blend_of, finished, member_shares
from workbench.compose.composition import Composition, CompositionJob, fit_composition
from workbench.data.posing.problem import Problem
from workbench.fitting.context import SearchContext
from workbench.fitting.member import Member
from workbench.host.catalogue import Catalogue
from workbench.host.sources import PluginSource
from workbench.model.graph import CompositionNode, Graph
from workbench.store.pool import Pool
from workbench.store.record import CompositionRecipe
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
        """Gather those of these compositions and members that the blend uses."""
        weights = member_shares(blend.weights, compositions)
        chosen = [one for one in compositions if one.name in blend.weights]
        used = [members[name] for name in weights]
        return cls(blend, chosen, used, weights, plugins_of(catalogue, used, chosen))

    def graph(self, fold_models: Mapping[str, list[bytes]], scored_fold: int | None = None) -> Graph:
        members = [member.node(fold_models[member.name], self.weights[member.name]) for member in self.members]
        compositions = []
        for one in self.compositions:
            pickled = one.pickled if scored_fold is None else one.fold_models[scored_fold]
            compositions.append(CompositionNode(one.name, one.combiner, list(one.weights), one.calibration, pickled))
        return Graph(members, compositions, self.blend.weights, self.blend.calibration)

    def served_models(self, problem: Problem, pool: Pool) -> dict[str, list[bytes]]:
        """Return each member's models that predict for new rows. Fold models stand in for any refits that it lacks."""
        most = problem.models_a_member
        return {name: pool.served_models(name, is_ordered=problem.is_ordered)[:most] for name in self.weights}

    def recipes(self) -> list[CompositionRecipe]:
        return [
            CompositionRecipe(one.name, one.combiner, one.proposal.settings, list(one.weights), one.seed)
            for one in self.compositions
        ]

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


def composed_again(
    context: SearchContext, members: Mapping[str, Member], recipes: Sequence[CompositionRecipe], names: Iterable[str]
) -> Ensemble:
    """The ensemble of these recipes, with its combiners, calibration and decision learnt from `members`.

    With no composition to fit, the first of the `names` that is among the members stands alone.
    """
    jobs = [_refitting(context, members, one) for one in recipes if members.keys() & set(one.members)]
    try:
        if compositions := [job.result() for job in jobs]:
            blend = context.submit(blend_of, compositions).result()
        else:
            alone = next(members[name] for name in names if name in members)
            blend = context.submit(finished, "member", {alone.name: 1.0}, alone.predictions).result()
    except JobError as error:
        raise SearchError(f"The model's combiners could not be fitted again. {error}") from None
    return Ensemble.of(blend, compositions, members, context.catalogue)


def _refitting(context: SearchContext, members: Mapping[str, Member], recipe: CompositionRecipe) -> Future[Composition]:
    (combiner,) = context.catalogue.choose("combiner", [recipe.combiner], context.problem.task.kind)
    predictions = {name: members[name].predictions for name in recipe.members if name in members}
    # JSON may have changed the user's own settings, which the options keep exactly.
    fixed = {**recipe.settings, **context.selected.fixed.get(combiner.name, {})}
    view = context.selected.views[combiner.view]
    job = CompositionJob(recipe.name, combiner, view, list(predictions), recipe.seed, fixed=fixed, keeps_all=True)
    return context.submit(fit_composition, predictions, job)
