"""A run's pool: its problem and every finished member, which is what resuming and blending again need."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench import migrations
from workbench.api.aliases import Json
from workbench.api.errors import UserError
from workbench.data.columns.slicing import Slices
from workbench.data.files.dialect import Dialect, Sheet
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.splits import Split
from workbench.host.sources import File, PluginSource, read_source, write_source
from workbench.store.damage import UNREADABLE, checksum_of, is_whole, reading
from workbench.store.exact import with_exact
from workbench.store.files import committing, read_json, to_json, write_json
from workbench.store.folder import COMPOSITIONS, POOL, PROBLEM
from workbench.store.record import Result, RunRecord

PREDICTIONS = "predictions.npy"
SERVED = "served{}.pickle"
HISTORY = "history.parquet"
UNUSED = "unused.npz"
FOR_TEST = "test.npy"  # an outside member's predictions for the test file


class Pool:
    def __init__(self, run: Path) -> None:
        self.run = run
        self._folder = run / POOL
        self._damaged: dict[str, str] = {}  # by member, the file that was found so

    @cached_property
    def record(self) -> RunRecord:
        return RunRecord.load(self.run)

    def result(self) -> Result | None:
        """Return that of its model, if it has one."""
        return Result.find(self.run)

    def refuse_several(self, what: str) -> None:
        if (self.run / PROBLEM).exists() and self.record.has_several_targets:
            raise UserError(f"{what} is for a run with one target, and {self.run} has several.")

    def _save_rows(self, dataset: Dataset, splits: Sequence[Split]) -> None:
        (self._folder / "members").mkdir(parents=True, exist_ok=True)
        # Arrow's defaults take seconds on a large table, to save little on measurements.
        dataset.table.to_parquet(self._folder / "table.parquet", use_dictionary=False, write_statistics=False)
        dataset.row_metadata.to_parquet(self._folder / "asides.parquet")
        if history := dataset.history:
            cells = history.cells.copy(deep=False)
            cells.attrs = {"name": history.name, "dialect": asdict(history.dialect)}
            cells.to_parquet(self._folder / HISTORY)
        rows: dict[str, Any] = {
            f"{side}_{fold}": indices for fold, split in enumerate(splits) for side, indices in split._asdict().items()
        }
        np.savez(self._folder / "rows.npz", y=dataset.y, **rows)

    def _save_unused(self, unused: Mapping[str, Slices]) -> None:
        labels = to_json({name: slices.labels for name, slices in unused.items()})
        with committing(self._folder / UNUSED) as draft, draft.open("wb") as file:
            np.savez_compressed(file, labels=labels, codes=[slices.codes for slices in unused.values()])

    def _unused(self) -> dict[str, Slices]:
        """Format 1 kept none."""
        if not (self._folder / UNUSED).exists():
            return {}
        with reading(self._folder / UNUSED) as path, np.load(path) as saved:
            pairs = zip(json.loads(str(saved["labels"])).items(), saved["codes"], strict=True)
            return {name: Slices(codes, labels) for (name, labels), codes in pairs}

    def save_problem(self, record: RunRecord, dataset: Dataset, splits: Sequence[Split]) -> None:
        """The record is written last, so a pool that has one has its rows."""
        if not (self.run / PROBLEM).exists():
            self._save_rows(dataset, splits)
        self._save_unused(dataset.unused)
        record.save(self.run)
        vars(self).pop("record", None)

    def save_plugins(self, plugins: Sequence[PluginSource]) -> list[Json]:
        """Keep the plugins that the user gave, and return what the record says of them."""

        def write(name: str, data: bytes) -> str:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            with committing(self._folder / name) as draft:
                draft.write_bytes(data)
            return name

        return [write_source(one, write) | ({"path": one.origin} if isinstance(one, File) else {}) for one in plugins]

    def dataset(self) -> Dataset:
        record = self.record
        with reading(self._folder / "table.parquet") as path:
            table = pd.read_parquet(path)
        for column in record.schema.columns:
            if column.kind == "category":  # Parquet need not keep the levels' order
                table[column.name] = column.read(table[column.name], record.schema.decimal)
        with reading(self._folder / "asides.parquet") as path:
            row_metadata = pd.read_parquet(path) if path.exists() else pd.DataFrame({"row": table.index + 1})
        with reading(self._folder / "rows.npz") as path, np.load(path) as rows:
            y = rows["y"]
        return Dataset(
            table=table,
            y=y,
            schema=record.schema,
            target=record.target,
            row_metadata=row_metadata,
            identifier=record.identifier,
            reasons=record.reasons,
            warnings=record.warnings,
            unused=self._unused(),
            preparation=record.preparation,
            history=self.history(),
        )

    def history(self) -> Sheet | None:
        """Return the table of series that a forecast was trained on, or None for any other run."""
        if not self.record.preparation.series:
            return None
        with reading(self._folder / HISTORY) as path:
            cells = pd.read_parquet(path)
        about, cells.attrs = cells.attrs, {}
        return Sheet(cells, about["name"], Dialect(**about["dialect"]))

    def splits(self) -> list[Split]:
        with reading(self._folder / "rows.npz") as path, np.load(path) as rows:
            return [Split(rows[f"train_{fold}"], rows[f"test_{fold}"]) for fold in range(len(rows) // 2)]

    def plugins(self) -> list[PluginSource]:
        """Return the plugins that the user gave, as they were then."""
        saved = self.record.given_plugins
        return [read_source(one, lambda name: (self._folder / name).read_bytes()) for one in saved]

    def commit(self, details: Json, arrays: dict[str, np.ndarray], fold_models: Sequence[bytes]) -> None:
        with committing(self.folder_of(details["name"])) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                np.save(draft / name, array)
            for fold, part in enumerate(fold_models):
                (draft / f"{fold}.pkl").write_bytes(part)
            checksums = {path.name: checksum_of(path) for path in draft.iterdir()}
            write_json(draft / "member.json", with_exact(details, "settings") | {"checksums": checksums})

    def members(self) -> list[Json]:
        """The details of every finished member, unless they are damaged."""
        members = []
        for folder in sorted((self._folder / "members").glob("[!.]*")):
            try:
                members.append(migrations.member(read_json(folder / "member.json")))
            except UNREADABLE:
                self._damaged[folder.name] = "member.json"
        return members

    def is_usable(self, member: Json, models: int) -> bool:
        """Whether its predictions and this many fold models are there, and whole. An evicted member has none."""
        folder = self.folder_of(member["name"])
        checksums = member.get("checksums", {})
        files = [folder / PREDICTIONS, *(folder / f"{fold}.pkl" for fold in range(models))]
        if not any(path.exists() for path in files):
            return False
        if broken := next((path for path in files if not is_whole(path, checksums.get(path.name))), None):
            self._damaged[member["name"]] = broken.name
        return not broken

    def damage_warnings(self) -> list[str]:
        """Return warnings of damage to the members that have been looked at."""
        return [
            f"The member {name} is left out: {self.folder_of(name) / file} is damaged or missing."
            for name, file in self._damaged.items()
        ]

    def array(self, member: str, name: str = PREDICTIONS) -> np.ndarray | None:
        with suppress(*UNREADABLE):  # the search may free it at this very moment
            return np.load(self.folder_of(member) / name)
        return None

    def fold_models(self, member: str) -> list[bytes]:
        """Return the models that the member was validated with, one for each split."""
        return [path.read_bytes() for path in self.fold_model_files(member)]

    def add_refit(self, member: str, model: bytes) -> None:
        """Keep a model that has learnt from all rows."""
        with committing(self._refit_file(member, len(self.refits(member)))) as draft:
            draft.write_bytes(model)

    def refits(self, member: str) -> list[bytes]:
        """Return those that predict for new rows in place of its fold models, if it has any."""
        files = (self._refit_file(member, number) for number in count())
        return [path.read_bytes() for path in takewhile(lambda path: is_whole(path, None), files)]

    def _refit_file(self, member: str, number: int) -> Path:
        return self.folder_of(member) / SERVED.format(number or "")

    def served_models(self, member: str, *, is_ordered: bool) -> list[bytes]:
        """Return the models that predict for new rows. In time order that is the last fold's, which saw the most."""
        if refits := self.refits(member):
            return refits
        files = self.fold_model_files(member)
        return [path.read_bytes() for path in (files[-1:] if is_ordered else files)]

    def fold_model_files(self, member: str) -> list[Path]:
        return sorted(self.folder_of(member).glob("*.pkl"), key=lambda path: int(path.stem))

    def evict(self, member: str) -> None:
        """Free a member's predictions and fold models. Its recipe and scores stay."""
        folder = self.folder_of(member)
        for path in [folder / PREDICTIONS, *folder.glob(SERVED.format("*")), *self.fold_model_files(member)]:
            path.unlink(missing_ok=True)

    def folder_of(self, member: str) -> Path:
        return self._folder / "members" / member

    def compositions(self) -> list[Json]:
        """Every one that a finished run has fitted."""
        self.refuse_several("A list of compositions, such as the front,")
        with reading(self.run / COMPOSITIONS) as path:
            return read_json(path)

    def leaderboard(self) -> list[Json]:
        """Every finished member of a finished run, with its weight in the model, the best first."""
        result = self.result() or Result.load(self.run)
        sign = -1 if result.greater_is_better else 1
        rows = [member | {"weight": result.members.get(member["name"], 0.0)} for member in self.members()]
        return sorted(rows, key=lambda row: (sign * (row["validation_score"] or 0), row["loss"]))
