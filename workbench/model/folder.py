"""A model on disk: a plain manifest, pickled parts, and the text of any one-file plugins."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from workbench.api.errors import UserError, describe
from workbench.data.schema import Schema
from workbench.data.target import Target
from workbench.host.sources import DISTRIBUTION, File, Installed, Pickled, PluginSource, is_bundled
from workbench.model.calibration import Calibration
from workbench.model.graph import CompositionNode, Graph, MemberNode
from workbench.model.model import Model
from workbench.model.scoring import Rule

FORMAT = 1
MANIFEST = "manifest.json"
LIBRARIES = (DISTRIBUTION, "numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu")


def save_model(model: Model, folder: Path) -> None:
    def write(name: str, data: bytes) -> str:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        return name

    def saved_plugin(source: PluginSource) -> dict[str, str]:
        if isinstance(source, File):
            return {"name": source.name, "file": write(f"plugins/{source.version}.py", source.text.encode())}
        if isinstance(source, Pickled):
            return {"name": source.name, "pickle": write(f"plugins/{source.version}.pkl", source.data)}
        return asdict(source)

    def saved_member(node: MemberNode) -> dict[str, Any]:
        files = [write(f"members/{node.name}/{fold}.pkl", part) for fold, part in enumerate(node.parts)]
        return {"name": node.name, "learner": node.learner, "calibration": asdict(node.calibration), "files": files}

    def saved_composition(node: CompositionNode) -> dict[str, Any]:
        return {
            "name": node.name,
            "combiner": node.combiner,
            "members": node.members,
            "calibration": asdict(node.calibration),
            "file": write(f"compositions/{node.name}.pkl", node.part),
        }

    manifest = {
        "format": FORMAT,
        "python": platform.python_version(),
        "libraries": _versions([*LIBRARIES, *(s.origin for s in model.plugins if isinstance(s, Installed))]),
        "plugins": [saved_plugin(source) for source in model.plugins],
        "metric": {"name": model.metric, "plugin": saved_plugin(model.metric_plugin)},
        "target": asdict(model.target),
        "log_target": model.log_target,
        "rule": asdict(model.rule),
        "calibration": asdict(model.graph.calibration),
        "blend": model.graph.blend,
        "compositions": [saved_composition(node) for node in model.graph.compositions],
        "members": [saved_member(node) for node in model.graph.members],
        "schema": asdict(model.schema),
    }
    write(MANIFEST, json.dumps(manifest, indent=1).encode())


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        found = int(manifest["format"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The model in {folder} is damaged: {describe(error)}") from None
    if found > FORMAT:
        raise UserError(f"The model in {folder} has format {found}, from a newer workbench. Upgrade to open it.")
    return manifest


def load_model(folder: Path) -> Model:
    """Open a model. This runs code from its pickles and plugins."""
    manifest = read_manifest(folder)
    try:
        model = _assemble(manifest, folder)
        for source in model.plugins:
            if not is_bundled(source):
                load_plugin(source)
        # Unpickle now, so that a fault shows here and not halfway through predicting.
        nodes: list[MemberNode | CompositionNode] = [*model.graph.members, *model.graph.compositions]
        for node in nodes:
            node.fitted  # noqa: B018
    except UserError:
        raise
    except Exception as error:
        made_with = ", ".join(f"{name}=={number}" for name, number in manifest.get("libraries", {}).items())
        raise UserError(
            f"Cannot load the model in {folder}. {describe(error)}. Either it is damaged, or it needs what it "
            f"was made with: Python {manifest.get('python')}, {made_with}."
        ) from error
    return model


def load_plugin(source: PluginSource) -> None:
    try:
        source.load()
    except ImportError as error:
        if not isinstance(source, Installed):
            raise UserError(f"The model's plugin {source.name} needs {error.name!r}. Install that.") from None
        raise UserError(
            f"The model needs the plugin package {source.origin} {source.version}, which cannot be imported "
            f"({error}). Install it."
        ) from None


def _assemble(manifest: dict[str, Any], folder: Path) -> Model:
    def plugin(saved: dict[str, Any]) -> PluginSource:
        if "file" in saved:
            return File(saved["name"], (folder / saved["file"]).read_bytes().decode())
        if "pickle" in saved:
            return Pickled(saved["name"], (folder / saved["pickle"]).read_bytes())
        return Installed(**saved)

    members = [
        MemberNode(
            saved["name"],
            saved["learner"],
            Calibration(**saved["calibration"]),
            [(folder / file).read_bytes() for file in saved["files"]],
        )
        for saved in manifest["members"]
    ]
    compositions = [
        CompositionNode(
            saved["name"],
            saved["combiner"],
            saved["members"],
            Calibration(**saved["calibration"]),
            (folder / saved["file"]).read_bytes(),
        )
        for saved in manifest["compositions"]
    ]
    return Model(
        schema=Schema.from_json(manifest["schema"]),
        target=Target(**manifest["target"]),
        log_target=manifest["log_target"],
        graph=Graph(members, compositions, manifest["blend"], Calibration(**manifest["calibration"])),
        rule=Rule(**manifest["rule"]),
        plugins=[plugin(saved) for saved in manifest["plugins"]],
        metric=manifest["metric"]["name"],
        metric_plugin=plugin(manifest["metric"]["plugin"]),
    )


def _versions(packages: list[str]) -> dict[str, str]:
    found = {}
    for package in packages:
        try:
            found[package] = version(package)
        except PackageNotFoundError:  # XGBoost comes under one of two names
            continue
    return found
