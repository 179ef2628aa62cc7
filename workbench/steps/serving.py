"""What the members and the model cost to serve on this machine, and the user's limits on that."""

import math
import time
import warnings
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from timeit import timeit
from typing import Any

import numpy as np

from workbench.compose.cost import Allowance, Cost, Limit, Serving
from workbench.compose.ensemble import Ensemble, plugins_of
from workbench.compose.shortlist import shortlist
from workbench.data.cells import TEXT
from workbench.data.files.reading import read_sheet
from workbench.data.posing.problem import Problem
from workbench.fitting.member import Member, RowTiming
from workbench.fitting.timing import prediction_ms, stored_row_timing
from workbench.model.calibration import Calibration
from workbench.model.graph import Graph, MemberNode
from workbench.model.model import PLAIN, Model
from workbench.model.scoring import naive_guess, tuned_score
from workbench.steps.active_run import ActiveRun
from workbench.steps.stored_rows import why_forbidden

MEMBERS_SHARE = 0.85  # of --max-predict-ms; combiners need the rest
LATENCY_SHARE = 0.9  # of --max-latency-ms, since the same model is a little slower on some days
LEAST_ROOM = 0.25  # of the time to read a row: the members may always take this, which is less than timings vary by
SMALLEST = 8  # members, which --max-predict-ms may need though they score poorly
TIMED_CALLS = 60
TIMING_SECONDS = 0.25


def serving_of(members: Sequence[Member], run: ActiveRun, models: int) -> Serving:
    """Of members that each predict with this many models.

    Without a clock, the choice must be repeatable. It then goes by stored times, or if any are lacking by a count.
    """
    problem, options = run.context.problem, run.options
    reading_ms = _reading_ms(run)
    latency = Cost.of_timings(_timings(members, run), models)
    megabytes = Cost.summed({one.name: one.size * models / len(problem.splits) / 2**20 for one in members})
    count = Cost.summed({one.name: 1.0 for one in members})
    limits = {"max_members": Limit(count, options.max_members)} if options.max_members else {}
    if options.max_predict_ms:
        limits["max_predict_ms"] = Limit(_batch_cost(members, run), MEMBERS_SHARE * options.max_predict_ms)
    if options.max_latency_ms:
        limits["max_latency_ms"] = Limit(latency, latency_aim(run) - reading_ms)
    is_repeatable = not (run.budget.is_timed or options.max_latency_ms)
    is_counted = is_repeatable and not all(one.timing or one.is_outside for one in members)
    judged = count if is_counted else latency
    return Serving(latency, reading_ms, megabytes, judged, is_repeatable, _attainable(limits))


def allowance_of(run: ActiveRun) -> Allowance | None:
    """What the user's limits on time leave for the members. Only a search with a clock times those as it goes."""
    options = run.options
    if not options.limits_time or not run.budget.is_timed:
        return None
    row_ms = latency_aim(run) - _reading_ms(run)
    return Allowance(row_ms, MEMBERS_SHARE * (options.max_predict_ms or math.inf), run.context.problem.models_a_member)


def latency_aim(run: ActiveRun) -> float:
    """The milliseconds that the whole model may take for one row."""
    limit = run.options.max_latency_ms
    return max(LATENCY_SHARE * limit, least_aim(run)) if limit else math.inf


def least_aim(run: ActiveRun) -> float:
    """Below this, noise would choose among the quickest members, and a poor one is as likely to win as a good one."""
    return (1 + LEAST_ROOM) * _reading_ms(run)


def _reading_ms(run: ActiveRun) -> float:
    if "reading" not in run.once:
        seconds = TIMING_SECONDS if run.options.max_latency_ms else TIMING_SECONDS / 10  # a limit rests on it
        run.once["reading"] = run.context.submit(_latency_ms, _empty_model(run), seconds)
    reading = run.once["reading"]
    return 0.0 if reading.exception() else reading.result()


def measured_ms(model: Model, run: ActiveRun) -> float:
    return run.context.submit(_latency_ms, model, TIMING_SECONDS).result()


def cost_of_limits(
    ensemble: Ensemble, members: Collection[Member], serving: Serving, model_ms: float, run: ActiveRun
) -> dict[str, Any]:
    """What the summary says of a light model. It warns of a limit that the finished model does not meet."""
    options = run.options
    batch = serving.limits.get("max_predict_ms")
    predict_ms = batch.cost.of(ensemble.weights) if batch else None
    latency_ms = model_ms if options.max_latency_ms else None
    if predict_ms and options.max_predict_ms and predict_ms > options.max_predict_ms:
        took = f"the fastest takes {predict_ms:.2f} ms for 1,000 rows"
        run.warn(f"No member meets --max-predict-ms {options.max_predict_ms:g}: {took}.")
    if latency_ms and options.max_latency_ms and latency_ms > options.max_latency_ms:
        reading_ms = min(serving.reading_ms, latency_ms)  # they were timed at different moments
        took = f"it takes {latency_ms:.2f} ms for one row, of which {reading_ms:.2f} go into reading the row"
        faster = "A student, and a model in ONNX, are faster: see `workbench distill` and `workbench export`."
        run.warn(f"The model misses --max-latency-ms {options.max_latency_ms:g}: {took}. {faster}")
    scores = [
        run.context.submit(_average_score, [one.predictions for one in some]) for some in (ensemble.members, members)
    ]
    scored = {"score": scores[0].result(), "unlimited_score": scores[1].result()}
    return {"members": len(ensemble.members), **scored, "predict_ms": predict_ms, "latency_ms": latency_ms}


def cost_of_withholding(allowed: Collection[Member], withheld: Sequence[Member], run: ActiveRun) -> dict[str, Any]:
    """What the summary says of a model that may hold no training rows."""
    pools = [allowed, [*allowed, *withheld]]
    scores = [run.context.submit(_average_score, [member.predictions for member in pool]) for pool in pools]
    return {
        "left_out": sorted({member.recipe.learner for member in withheld}),
        "reason": why_forbidden(run.options),
        "score": scores[0].result(),
        "unlimited_score": scores[1].result(),
    }


def _average_score(problem: Problem, members: Sequence[np.ndarray]) -> float:
    return tuned_score(problem.truth, problem.truth.best_average(np.stack(members)))


def _latency_ms(problem: Problem, model: Model, seconds: float) -> float:
    """A worker's job: the usual time from a data frame of one row to its prediction.

    It takes the lower quartile, since the search's other processes slow some of the calls.
    """
    for source in model.plugins:
        source.load()
    # A forecast is timed on a row that is prepared. Without its reference, a model refuses no row.
    model = replace(model, forecasting=None, reference=None)
    row = problem.rows_of(problem.scored[:1])
    outside = dict.fromkeys(model.graph.outside, naive_guess(problem)[:1])
    row = row.astype(dict.fromkeys(row.select_dtypes("category"), TEXT))  # as users have them
    with warnings.catch_warnings(action="ignore"):
        model.predict(read_sheet(row), PLAIN, outside)  # the first call also sets things up
        times = list[float]()
        end = time.monotonic() + seconds
        while not times or (len(times) < TIMED_CALLS and time.monotonic() < end):
            times.append(timeit(lambda: model.predict(read_sheet(row), PLAIN, outside), number=1))
    return 1000 * float(np.quantile(times, 0.25))


def bare_model(graph: Graph, run: ActiveRun, plugins: Sequence[Any] = ()) -> Model:
    """One that can predict, and no more."""
    dataset, metric = run.setup.dataset, run.context.problem.task.metric
    return Model(dataset.schema, dataset.target, graph, dataset.target.plain_decision, list(plugins), metric.name, None)


def _empty_model(run: ActiveRun) -> Model:
    return bare_model(Graph([MemberNode("given", "", Calibration(), [])], [], {"given": 1.0}, Calibration()), run)


def _timings(members: Sequence[Member], run: ActiveRun) -> dict[str, RowTiming]:
    """One that cannot be timed counts as the slowest."""
    jobs = _timed(stored_row_timing, [one for one in members if not one.timing], run)
    known = {one.name: one.timing for one in members if one.timing}
    known |= {name: job.result() for name, job in jobs.items() if not job.exception()}
    slowest = RowTiming(max((one.estimator_ms + one.view_ms for one in known.values()), default=0.0))
    return {one.name: RowTiming(0.0) if one.is_outside else known.get(one.name, slowest) for one in members}


def _batch_cost(members: Sequence[Member], run: ActiveRun) -> Cost:
    """Timing 1,000 rows is too slow for a whole pool, so the rest are shut out."""
    problem = run.context.problem
    smallest = sorted(members, key=lambda member: member.size)[:SMALLEST]
    jobs = _timed(prediction_ms, list({one.name: one for one in shortlist(problem, members) + smallest}.values()), run)
    costs = {one.name: 0.0 if one.is_outside else math.inf for one in members}
    timed = {name: problem.models_a_member * job.result() for name, job in jobs.items() if not job.exception()}
    return Cost.summed(costs | timed)


def _timed(job: Any, members: Sequence[Member], run: ActiveRun) -> dict[str, Future[Any]]:
    context = run.context
    files = {one.name: run.pool.fold_model_files(one.name) for one in members}
    return {
        one.name: context.submit(job, plugins_of(context.catalogue, [one]), files[one.name][0].read_bytes())
        for one in members
        if files[one.name]
    }


def _attainable(limits: Mapping[str, Limit]) -> dict[str, Limit]:
    """If no member meets them all, they give way to the one that comes closest."""
    alone = {name: limit.cost.with_each([]) for name, limit in limits.items()}
    excesses = [(alone[name] / max(limit.most, 1e-9) - 1).clip(0) for name, limit in limits.items()]
    closest = np.argmin(np.sum(excesses, axis=0))
    return {name: replace(limit, most=max(limit.most, alone[name][closest])) for name, limit in limits.items()}
