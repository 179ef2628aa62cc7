"""Members that hold training rows, such as nearest neighbours: whether the model may have them, and what that costs."""

from collections.abc import Collection, Iterable

from workbench.api.errors import UserError, listed
from workbench.fitting.member import Member
from workbench.grow.state import PoolState
from workbench.host.catalogue import Catalogue
from workbench.options.search import Options
from workbench.tracking.environment import is_local, tracking_uri


def why_forbidden(options: Options) -> str | None:
    if options.stored_rows:
        return "--stored-rows forbids it" if options.stored_rows == "forbid" else None
    return "this run goes to a tracking server" if options.tracking and not is_local(tracking_uri()) else None


def forbidden(learners: Iterable[str], catalogue: Catalogue, options: Options) -> list[str]:
    """Of these learners, those that the model may not have."""
    records = catalogue.of_kind("learner")
    holders = [name for name in dict.fromkeys(learners) if name in records and records[name].stores_rows]
    return holders if why_forbidden(options) else []


def refusal(learners: Collection[str], options: Options, otherwise: str) -> UserError:
    return UserError(
        f"The model would hold training rows, in {listed(learners)}, and {why_forbidden(options)}. "
        f"{otherwise}, or pass --stored-rows allow."
    )


def require_some(learners: Collection[str], catalogue: Catalogue, options: Options) -> None:
    """Refuse if none of these learners may be in the model."""
    holders = forbidden(learners, catalogue, options)
    if set(holders) == set(learners):
        raise refusal(holders, options, "Search with other learners too")


def allowed_pool(pool: PoolState, catalogue: Catalogue, options: Options) -> tuple[PoolState, list[Member]]:
    """The pool that the model may draw on, and the members that it lacks. Their files stay in the run's folder."""
    learners = [member.recipe.learner for member in pool.members.values()]
    require_some(learners, catalogue, options)
    holders = forbidden(learners, catalogue, options)
    withheld = [member for member in pool.members.values() if member.recipe.learner in holders]
    if not withheld:
        return pool, []
    return PoolState.of(pool.problem, pool.outcomes, pool.evicted | {member.name for member in withheld}), withheld
