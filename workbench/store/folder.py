"""A run's folder: claiming it, and keeping the pool in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from workbench.api.errors import UserError
from workbench.data.dataset import Dataset
from workbench.data.problem import Problem
from workbench.data.reading import Source
from workbench.store.files import committing, read_json, write_json

FORMAT = 1
SUMMARY = "summary.json"
REPORT = "report.html"
MODEL = "model"
POOL = "pool"
COMPOSITIONS = "pool/compositions.json"
LOCK = ".lock"


def stem_of(source: Source) -> str:
    """The data's name, for a run's folder and its MLflow run."""
    return (Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else "") or "table"


def refuse_used(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(path.name != LOCK for path in folder.iterdir())):
        raise UserError(f"{folder} already exists, and is never overwritten. Choose another --out, or delete it.")


@contextmanager
def claim(asked: Path | None, stem: str) -> Iterator[Path]:
    """Hold the folder that was asked for, or else a new one under runs/, as its only writer."""
    try:
        folder = (asked or _new_folder(stem)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another search is writing to {asked}. Choose another --out.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {error.filename}: {error.strerror}. Choose another --out.") from None
    try:
        refuse_used(folder)
        yield folder
    finally:
        lock.release()


def _new_folder(stem: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    numbers = count(1)
    while True:
        folder = Path("runs", f"{stem}-{next(numbers)}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


class PoolStore:
    """The problem and every finished member. Fold models are read back only when the model needs them."""

    def __init__(self, folder: Path) -> None:
        self._pool = folder / POOL

    def save_problem(self, dataset: Dataset, problem: Problem, details: dict[str, Any]) -> None:
        (self._pool / "members").mkdir(parents=True)
        problem.table.to_parquet(self._pool / "table.parquet")
        rows: dict[str, Any] = {
            f"{side}_{fold}": places
            for fold, split in enumerate(problem.splits)
            for side, places in split._asdict().items()
        }
        np.savez_compressed(self._pool / "rows.npz", y=dataset.y, **rows)
        described = {"target": asdict(dataset.target), "schema": asdict(dataset.schema)}
        write_json(self._pool / "problem.json", {"format": FORMAT} | details | described)

    def commit(self, name: str, details: dict[str, Any], predictions: np.ndarray, parts: list[bytes]) -> None:
        with committing(self._pool / "members" / name) as draft:
            draft.mkdir()
            write_json(draft / "member.json", details)
            np.save(draft / "predictions.npy", predictions)
            for fold, part in enumerate(parts):
                (draft / f"{fold}.pkl").write_bytes(part)

    def members(self) -> list[dict[str, Any]]:
        """The details of every finished member."""
        folders = sorted((self._pool / "members").glob("[!.]*"))
        return [read_json(folder / "member.json") for folder in folders]

    def parts(self, name: str) -> list[bytes]:
        return [path.read_bytes() for path in self._part_files(name)]

    def evict(self, name: str) -> None:
        """Free a member's fold models. Its recipe and predictions stay."""
        for path in self._part_files(name):
            path.unlink()

    def _part_files(self, name: str) -> list[Path]:
        return sorted((self._pool / "members" / name).glob("*.pkl"), key=lambda path: int(path.stem))


def leaderboard(folder: Path) -> list[dict[str, Any]]:
    """Every finished member of a finished run, with its weight in the model, the best first."""
    summary = read_json(folder / SUMMARY)
    weights = {member["name"]: member["weight"] for member in summary["members"]}
    sign = -1 if summary["greater_is_better"] else 1
    rows = [member | {"weight": weights.get(member["name"], 0.0)} for member in PoolStore(folder).members()]
    return sorted(rows, key=lambda row: (sign * (row["validation_score"] or 0), row["loss"]))
