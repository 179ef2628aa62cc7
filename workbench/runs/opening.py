"""Finding and opening the model that a folder or an MLflow address holds."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.api.errors import UserError, unknown_name
from workbench.data.posing.rules import load_decision
from workbench.data.posing.splits import Split
from workbench.data.sampling import sample
from workbench.model.calibration import Calibration
from workbench.model.folder import MANIFEST, in_folder, load_model, load_plugin, open_model, read_manifest
from workbench.model.graph import Graph, MemberNode
from workbench.model.model import Model
from workbench.model.reference import CANDIDATES, reference_of
from workbench.model.several import SeveralModel
from workbench.store.files import read_json
from workbench.store.folder import MODEL, POOL, SUMMARY, how_to_finish
from workbench.store.pool import Pool
from workbench.tracking.fetch import fetched, is_address

Location = str | os.PathLike[str]  # a run, its folder, or for a model an MLflow address


def folder_of(run: Location) -> Path:
    """For a job that needs the whole run."""
    if not isinstance(run, str | os.PathLike):
        raise UserError(f"Expected a run, or the path of its folder, not a {type(run).__name__}.")
    if is_address(os.fspath(run)):
        raise UserError(f"{os.fspath(run)} is only a model. Give the run's own folder.")
    return Path(run)


def with_reference(model: Model, location: Location) -> Model:
    """A model that keeps nothing of its training rows, as none did in format 1, gets that from its run's pool."""
    folder = Path(location)
    if model.reference or model.graph.outside or isinstance(model, SeveralModel) or not (folder / POOL).is_dir():
        return model
    pool = Pool(folder)
    dataset = pool.dataset()
    order_by = pool.record.options.get("order_by")
    rows = sample(len(dataset.y), CANDIDATES)
    spread = model.target.spread(model.target.to_fitting_scale(dataset.y))
    predictions = model.outputs(dataset.table.take(rows))
    return replace(model, reference=reference_of(dataset.table, spread, rows, predictions, order_by))


def open_run_model(location: Location) -> Model:
    if not is_address(os.fspath(location)):
        return load_model(model_folder(Path(location)))
    with fetched(os.fspath(location)) as folder:
        return load_model(folder)


def member_model(folder: Path, name: str) -> Model:
    """One member of the pool as a model of its own. It keeps to the run's costs and floor, and has its own rule."""
    pool = Pool(folder)
    pool.refuse_several("--member")
    read = in_folder(model_folder(folder))
    for plugin in pool.plugins():
        load_plugin(plugin)
    members = {member["name"]: member for member in pool.members()}
    if name not in members:
        raise unknown_name("member", name, members, str(folder))
    if not pool.fold_model_files(name):
        raise UserError(f"{name} has no fold models: it was made elsewhere, or was evicted to keep the pool small.")
    if not pool.is_usable(members[name], len(pool.splits())):
        raise UserError(pool.damage_warnings()[-1])
    member = members[name]
    manifest = read_manifest(read, folder)
    fold_models = pool.served_models(name, is_ordered=_moves_forward(pool.splits()))
    node = MemberNode(name, member["learner"], Calibration(**member["calibration"]), fold_models)
    floor = Calibration(least=manifest["calibration"].get("least"))
    model = open_model(read, folder, Graph([node], [], {name: 1.0}, floor))
    rule = model.rule if model.rule.is_fixed else load_decision(member["rule"]) or model.target.plain_decision
    return replace(model, rule=rule, intervals=None)


def with_fold_models(model: Model, location: Location) -> Model:
    """The model with its members as they were validated, if its run's pool has several whole models of each."""
    pool = Pool(Path(location))
    if not (pool.run / POOL).is_dir() or _moves_forward(pool.splits()):
        return model
    folds = len(pool.splits())
    stored = {one["name"]: one for one in pool.members()}

    def validated(node: MemberNode) -> MemberNode:
        is_there = node.fold_models and node.name in stored and pool.is_usable(stored[node.name], folds)
        return replace(node, fold_models=pool.fold_models(node.name)) if is_there else node

    return replace(model, graph=replace(model.graph, members=list(map(validated, model.graph.members))))


def _moves_forward(splits: Sequence[Split]) -> bool:
    """Whether the splits are in time order, so that the last one's model has seen the most."""
    return not np.isin(splits[-1].test, splits[0].train).any()


def model_folder(folder: Path) -> Path:
    for candidate in (folder / MODEL, folder):
        if (candidate / MANIFEST).is_file():
            return candidate
    for key, kind in {"contenders": "comparison", "clusters": "clustering"}.items():
        if (folder / SUMMARY).is_file() and key in read_json(folder / SUMMARY):
            raise UserError(f"{folder} holds a {kind}, which makes no model. Run `workbench search` for one.")
    if (folder / POOL).is_dir():
        raise UserError(f"The run in {folder} has not saved a model yet. {how_to_finish(folder)}")
    if not folder.exists():
        raise UserError(f"There is no folder {folder}. Give the run folder that `workbench search` printed.")
    raise UserError(f"{folder} is neither a run nor a model. Give the run folder that `workbench search` printed.")
