"""The part of the preparation that needs workers and splits: choosing the columns for --max-columns."""

from dataclasses import replace

from workbench.steps.columns import select_columns
from workbench.steps.inputs import Inputs
from workbench.steps.problem import pose_problem


def with_few_columns(inputs: Inputs) -> Inputs:
    """Under --max-columns, the columns are chosen on a problem that has them all. Its splits then stand."""
    preparation = inputs.dataset.preparation
    if not inputs.options.max_columns or preparation.selection:
        return inputs
    trial = pose_problem(inputs)
    selection = select_columns(trial.context, inputs.options)
    dataset = inputs.dataset.prepared(replace(preparation, selection=selection), inputs.options.slice_by)
    final_tasks = inputs.final_tasks.for_columns(dataset)
    return replace(
        inputs, dataset=dataset, final_tasks=final_tasks, plan=trial.plan, splits=trial.context.problem.splits
    )
