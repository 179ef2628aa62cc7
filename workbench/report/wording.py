"""Figures and sentences that the report and the terminal share."""

import math
from collections.abc import Mapping, Sequence

from workbench.api.aliases import ReadOnlyJson, Summary
from workbench.compose.front import Point, knee_of, next_size
from workbench.data.posing.rules import load_decision
from workbench.report import outcomes, related
from workbench.report.coverage import overall

CHOICES = {
    "blend": "a blend of the best compositions",
    "composition": "one composition",
    "member": "the best single member",
}
DOUBTS = {  # by the summary's evidence
    "none": "Nothing was learnt: the model does no better than {}.",
    "too few rows": "Too few rows to tell: the model seems to beat {}, but that could be chance.",
}


def figure(value: float | None, digits: int = 4) -> str:
    """A number to a few significant digits, with no exponent at everyday sizes."""
    if value is None or not math.isfinite(value):
        return "n/a"
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    size = math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits - 1 - size, 0)}f}"


def yardstick(summary: Summary) -> str:
    """What a model must beat to have learnt anything."""
    return "the seasonal naive forecast" if summary.get("forecast") else "a constant guess"


def doubt(summary: Summary) -> str:
    """Why the model is not taken to have learnt."""
    return DOUBTS[summary.get("evidence") or "none"].format(yardstick(summary))


def new_rows(summary: Summary) -> str:
    """What the expected score is for."""
    return f"on new windows of {summary['forecast']['span']}" if summary.get("forecast") else "on new rows"


def no_forecast(summary: Summary) -> str:
    """Why a run holds no forecast, and what would give one."""
    forecast = summary["forecast"]
    if not forecast["known"]:
        return "There is no forecast yet, as the warnings explain. It needs a table of the series so far."
    place = "series and time" if forecast["keys"] else "time"
    return (
        f"There is no forecast yet, since that needs {_first(forecast['known'], 8)} for the times ahead. "
        f"Give those in a table with a row for each {place} to forecast."
    )


def expectation(summary: Summary) -> str:
    score, error = summary["expected_score"], summary["standard_error"]
    if score is None or not error:
        return figure(score)
    return f"{figure(score)} {spread(score, error, summary.get('score_range'))}"


def spread(score: float, error: float, ends: Sequence[float | None] | None) -> str:
    """A score's 95% interval: as a margin, or by its ends where a margin would pass those of the metric."""
    least, most = ends or (None, None)
    low, high = score - 2 * error, score + 2 * error
    within = (low if least is None else max(low, least), high if most is None else min(high, most))
    if within == (low, high) or not within[0] <= score <= within[1]:
        return f"± {figure(2 * error, 2)}"
    return f"within {figure(within[0])} to {figure(within[1])}"


def gain(summary: Summary) -> str:
    """The ensemble against the best member, or a student against its teacher, both as validated."""
    best = summary.get("teacher") or summary["best_member"]
    ours = summary["validation_score"]
    validated = figure(best["validation_score"])
    rival = f"the best single member ({best['name']}, {validated})" if "name" in best else f"its teacher ({validated})"
    if ours is None or best["validation_score"] is None:
        return f"Not comparable with {rival}."
    lead = (ours - best["validation_score"]) * (1 if summary["greater_is_better"] else -1)
    direction = "better" if lead > 0 else "worse"
    standing = "level with" if abs(lead) < 1e-9 else f"{figure(abs(lead), 2)} {direction} than"
    return f"{figure(ours)} in validation, {standing} {rival}."


def standing(summary: Summary) -> str:
    """Whether the ensemble beats its best member, and what decided that."""
    if not summary["beats_best_member"]:
        return "The ensemble is not clearly better than its best single member."
    decided_by = summary.get("ahead_in")
    if decided_by in (None, summary["metric"]):
        where = f", in {decided_by}" if decided_by else ""
        return f"The ensemble is clearly better than its best single member{where}."
    return (
        f"In {summary['metric']}, the ensemble's lead on its best single member could be chance. "
        f"It is clearly ahead only in {decided_by.replace('_', ' ')}, which tells smaller differences apart."
    )


def model_kind(summary: Summary) -> str:
    combiners = ", ".join(summary["combiners"])
    if summary.get("teacher"):
        return f"one student ({summary['members'][0]['learner']})"
    if len(summary["members"]) == 1 and combiners:
        return f"one member, passed through {combiners}"
    return CHOICES[summary["choice"]] + (f" ({combiners})" if combiners else "")


def verdict(summary: Summary) -> list[str]:
    """The result in a few sentences, the most telling first."""
    metric = f"{summary['metric']} ({'higher' if summary['greater_is_better'] else 'lower'} is better)"
    interval = " (95% interval)" if summary["standard_error"] else ""
    lines = [f"Expected {metric} {new_rows(summary)}: {expectation(summary)}{interval}"]
    if test := summary.get("evaluation"):
        found = expectation({**summary, "expected_score": test["score"], "standard_error": test["standard_error"]})
        line = f"{summary['metric']} on the {test['rows']:,} rows of {test['file']}: {found}"
        lines = [*lines, f"{line}. Those are training rows."] if test.get("is_training") else [line, *lines]
    if summary.get("has_learnt") is False:
        lines.append(doubt(summary))
    lines.append(f"{gain(summary)} {yardstick(summary).capitalize()} gets {figure(summary['baseline_score'])}.")
    counts = f"with {len(summary['members'])} of {sum(summary['trained'].values())} members"
    if teacher := summary.get("teacher"):
        counts = (
            f"of {figure(teacher['student_megabytes'], 2)} MB against its teacher's {figure(teacher['megabytes'], 2)}"
        )
    lines.append(f"The model is {model_kind(summary)}, {counts}, in {summary['seconds']:.0f} s.")
    lines += filter(None, [rule(summary), precision_and_recall(summary), *quantiles(summary), *decisions(summary)])
    lines += [f"In {one['file']}: {drift(one)}" for one in summary.get("drift") or [] if has_drifted(one)]
    lines += map(related.worth, summary.get("related") or [])
    if withheld := summary.get("stored_rows"):
        lines.append(_without_stored_rows(withheld))
    if light := summary.get("light"):
        times = f" They take {figure(light['predict_ms'], 2)} ms for 1,000 rows." if light["predict_ms"] else ""
        if light.get("latency_ms"):
            times += f" The finished model took {figure(light['latency_ms'], 3)} ms for one row."
        score, unlimited = figure(light["score"]), figure(light["unlimited_score"])
        cost = f"an average of its members validates at {score} at best, and one of all members at {unlimited}"
        cost = "none, among the members that were trained" if score == unlimited else cost
        lines.append(f"The cost of a light model: {cost}.{times}")
    if covered := (summary.get("interval_coverage") or {}).get("0.9"):
        advice = " Take them as too narrow." if covered < 0.85 else ""
        lines.append(f"Its 90% prediction intervals covered {covered:.1%} of held-out rows.{advice}")
    return lines + (_refit(summary) if summary.get("refit") else [])


def _without_stored_rows(withheld: ReadOnlyJson) -> str:
    return (
        f"The model leaves out {', '.join(withheld['left_out'])}, which would hold training rows: "
        f"{withheld['reason']}. The other members' best average validates at {figure(withheld['score'])}, "
        f"against {figure(withheld['unlimited_score'])} with them. To keep them, pass --stored-rows allow."
    )


def speed(summary: Summary) -> str:
    """The model's latency, unless the verdict has a measured one, and the cheap point's."""
    sentences = []
    if summary.get("latency_ms") and not (summary.get("light") or {}).get("latency_ms"):
        row = "one forecast value, once the history is read" if summary.get("forecast") else "one row"
        sentences.append(f"The model takes about {figure(summary['latency_ms'], 2)} ms for {row}.")
    if cheap := (summary.get("front") or {}).get("cheap"):
        sentences.append(
            f"The cheapest point within noise of the best is {cheap['name']}: {_members(len(cheap['members']))}, "
            f"{figure(cheap['latency_ms'], 2)} ms, and {figure(cheap['validation_score'])} in validation."
        )
    return " ".join(sentences)


def next_members(summary: Summary, points: Sequence[Point]) -> list[str]:
    """What one more member buys, at the knee and in the model's main composition."""
    main = max(summary["compositions"], key=lambda one: one["weight"], default=None)
    starts = {"The knee": knee_of(points, summary["greater_is_better"])}
    timed = {one["name"]: one for one in points if "latency_ms" in one}
    starts["The model's main composition"] = timed.get(main["name"]) if main and main["weight"] else None
    sentences: dict[str, str] = {}
    for label, start in starts.items():
        if not start or not start["loss"]:
            continue
        subject = f"{label} is {start['name']}, with {_members(len(start['weights']))}."
        loss = summary["loss"]
        larger = next_size(points, start)
        fall = 1 - larger["loss"] / start["loss"] if larger else 0.0
        if larger and fall >= 5e-4:
            times = f"{figure(larger['latency_ms'], 2)} ms a row in place of {figure(start['latency_ms'], 2)}"
            buys = f"{fall:.1%} less {loss.replace('_', ' ')}: {larger['name']} takes {times}"
        else:
            buys = "nothing that the search could find"
        sentences.setdefault(start["name"], f"{subject} There, the next member buys {buys}.")
    return list(sentences.values())


def _members(count: int) -> str:
    return f"{count} members" if count > 1 else f"{count} member"


def rule(summary: Summary) -> str:
    """How probabilities become labels, unless the likeliest of many classes simply wins."""
    aim = summary.get("tuned_for") or summary["metric"]
    decision = load_decision(summary["decision"])
    return decision.in_words(summary.get("positive"), aim) if decision else ""


def precision_and_recall(summary: Summary) -> str:
    """The precision and recall to expect for the positive class, or of the rarest of many."""
    if summary.get("operating_point"):  # which has them, with intervals
        return ""
    measured = {label: own for label, own in (summary.get("class_rates") or {}).items() if own["rows"]}
    if summary.get("positive") is not None:
        label = subject = str(summary["positive"])
    else:
        label = min(measured, key=lambda one: measured[one]["rows"], default="")
        subject = f"the rarest class, {label}"
    if label not in measured:
        return ""
    rates = measured[label]
    basis = f"{rates['rows']:,} held-out row{'s' if rates['rows'] > 1 else ''} of that class"
    if rates["precision"] is None:
        return f"For {subject}, expect a recall of 0%: it was never predicted, with {basis}."
    precision, recall = _percent(rates["precision"]), _percent(rates["recall"])
    return f"For {subject}, expect a precision of about {precision} and a recall of about {recall}, going by {basis}."


def _percent(share: float) -> str:
    return f"{figure(100 * share, 2)}%" if share else "0%"


def decisions(summary: Summary) -> list[str]:
    """What came of any decisions and constraints."""
    lines = outcomes.expected(summary)
    if test := summary.get("evaluation"):
        lines += outcomes.measured(test, test["file"])
    if costs := summary.get("costs"):
        lines.append(f"It is expected to {saving(costs, summary['baseline_score'])}")
    if monotone := summary.get("monotone"):
        ways = ", and ".join(
            f"only {'rises' if way == '+' else 'falls'} with {name}" for name, way in monotone["directions"].items()
        )
        kept = f"{monotone['rows'] - monotone['broken_rows']} of {monotone['rows']}"
        names = ", ".join(monotone["left_out"])
        left_out = f" Left out, as they cannot keep to it: {names}." if names else ""
        subject = "prediction" if summary["positive"] is None else f"probability of {summary['positive']}"
        lines.append(f"The {subject} {ways}. On the finished model, that held for {kept} rows tested.{left_out}")
    chosen = summary.get("column_selection")
    if chosen and chosen["curve"]:
        kept_columns = chosen["columns"]
        lines.append(f"It needs only {len(kept_columns)} of {chosen['offered']:,} columns: {_first(kept_columns, 20)}.")
    return lines


def saving(found: ReadOnlyJson, constant_cost: float) -> str:
    amount = found["saving"]
    share = f" ({abs(amount) / constant_cost:.0%})" if constant_cost > 0 else ""
    verb, link = ("save", "over") if amount >= 0 else ("cost", "more than")
    rival = f"the best constant decision, which is always “{found['constant_decision']}”"
    return f"{verb} {figure(abs(amount), 3)} a row{share} {link} {rival}."


def quantiles(summary: Summary) -> list[str]:
    """Whether any quantiles hold, and the shares of rows under them."""
    lines = []
    if covered := summary.get("quantile_coverage"):
        lines.append(f"{overall(summary)} Of held-out rows, {coverage(covered)}".strip())
    if covered := (summary.get("evaluation") or {}).get("quantile_coverage"):
        lines.append(f"Of {summary['evaluation']['file']}, {coverage(covered)}")
    return lines


def coverage(covered: Mapping[str, float]) -> str:
    return ", ".join(f"{share:.1%} fell under q{level}" for level, share in covered.items()) + "."


def evaluation(result: ReadOnlyJson) -> list[str]:
    promise = "" if result["expected_score"] is None else f" The search expected {figure(result['expected_score'])}."
    windows = f", in {result['windows']:,} window{'s' if result['windows'] > 1 else ''}" if "windows" in result else ""
    lines = [f"{result['metric']} {figure(result['score'])} on {result['rows']:,} rows{windows}.{promise}"]
    if windows:
        lines.append(f"The seasonal naive forecast gets {figure(result['baseline_score'])}.")
    if "against" in result:
        lines.append(comparison(result["against"]))
    lines += outcomes.measured(result, "these rows")
    if "saving" in result:
        lines.append(f"Its decisions {saving(result, result['score'] + result['saving'])}")
    if "band_coverage" in result:
        lines.append(f"The 80% band held {result['band_coverage']:.1%} of these rows.")
    if "quantile_coverage" in result:
        lines.append(f"Of these rows, {coverage(result['quantile_coverage'])}")
    if "scaled_pinball" in result:
        lines.append(f"The quantiles' pinball loss, scaled as MASE is, is {figure(result['scaled_pinball'])}.")
    return lines + [gap(one, result["metric"]) for one in result.get("gaps", [])]


def comparison(found: ReadOnlyJson) -> str:
    difference, low, high = (figure(found[key], 2) for key in ("difference", "low", "high"))
    verdict = "It is unclear which is better" if found["verdict"] == "unclear" else f"This model is {found['verdict']}"
    scores = f"its rival scores {figure(found['score'])}, and the difference is {difference}"
    return f"{verdict}: {scores} (95% interval: {low} to {high})."


def gap(found: ReadOnlyJson, metric: str) -> str:
    is_score = found["measure"] == "score"
    size, low, high = (
        figure(found[key], 2) if is_score else f"{100 * found[key]:z.0f}" for key in ("gap", "low", "high")
    )
    measure = metric if is_score else found["measure"].replace("_", " ")
    if not found["gap"] or (size == "0" and not is_score):
        return f"By {found['column']}, the groups are level in {measure} (a gap of {low} to {high} is possible)."
    unit = "" if is_score else " point" if size == "1" else " points"
    chance = "" if found["is_clear"] else " That could be chance."
    return (
        f"By {found['column']}, the largest gap in {measure} is {size}{unit} ({low} to {high}), "
        f"with “{found['highest']}” above “{found['lowest']}”.{chance}"
    )


def rate(value: float, low: float, high: float) -> str:
    return f"{value:.0%} ({100 * low:.0f} to {100 * high:.0f})" if math.isfinite(value) else "n/a"


def has_drifted(found: ReadOnlyJson) -> bool:
    return bool(found["drifted"] or found["predictions"]["drifted"])


def drift(found: ReadOnlyJson) -> str:
    names = found["drifted"]
    means = found["predictions"]
    columns = f"Drifted, by how much it matters: {_first(names, 5)}." if names else "No column has drifted."
    shift = "has shifted" if means["drifted"] else "has not clearly shifted"
    before, now = figure(means["training_mean"], 3), figure(means["new_mean"], 3)
    return f"{columns} The mean predicted {means['of']} {shift}: {before} in training, and {now} here."


def _first(names: list[str], most: int) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def _refit(summary: Summary) -> list[str]:
    refit = summary["refit"]
    drifted = ", ".join(f"{one['column']} ({one['distance']:.0%})" for one in refit["drift"][:10])
    drift = f"Drifted, with the share of rows that moved: {drifted}." if drifted else "No column has clearly drifted."
    drifts = [] if summary.get("forecast") else [drift]
    if refit["old_score"] is None:
        return ["The old model was trained on nearly all of these rows, so it has no fair score on them.", *drifts]
    old, new = figure(refit["old_score"]), figure(refit["new_score"])
    rows = f"the {refit['rows']:,} new rows that were held out"
    return [f"On {rows}, the old model scores {old}, and the new one {new} before it learns from them.", *drifts]
