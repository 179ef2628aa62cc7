"""The pools of a run with several targets: one for each, over the run's one table and one store of fitted models."""

import hashlib
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.aliases import Json
from workbench.data.posing.dataset import Dataset
from workbench.data.posing.heads import load_head
from workbench.data.posing.joint import own_splits
from workbench.data.posing.several import Constant, Target
from workbench.data.posing.splits import Split
from workbench.store.damage import UNREADABLE, reading
from workbench.store.files import committing, read_json, write_json
from workbench.store.folder import MODEL, POOL, RESULT, TARGETS
from workbench.store.pool import PREDICTIONS, Pool
from workbench.store.record import Result, RunRecord

SERVED = "served.json"


class SeveralPool(Pool):
    """The run's own pool. It has the table, the splits and the targets, but no members."""

    def __init__(self, run: Path) -> None:
        super().__init__(run)
        self.models = ModelStore(run / POOL)

    def save_targets(
        self, names: Sequence[str], targets: dict[str, tuple[Target, Json]], others: Sequence[Constant]
    ) -> None:
        """`targets` are those that are learnt, each with the options that are its own."""
        self._folder.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, Any] = {}
        learnt = {}
        for name, (target, options) in targets.items():
            arrays |= {f"rows_{names.index(name)}": target.rows, f"y_{names.index(name)}": target.y}
            learnt[name] = {"head": target.head.saved(), "reason": target.reason, "options": options}
        with committing(self._folder / "targets.npz") as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)
        listing = {"names": list(names), "learnt": learnt, "constants": list(map(asdict, others))}
        write_json(self._folder / "targets.json", listing)
        vars(self).pop("_listing", None)

    @property
    def names(self) -> list[str]:
        return self._listing["names"]

    def targets(self) -> list[Target]:
        """Return the targets that are learnt."""
        found = []
        with reading(self._folder / "targets.npz") as path, np.load(path) as arrays:
            for name, saved in self._listing["learnt"].items():
                rows, y = (arrays[f"{kind}_{self.names.index(name)}"] for kind in ("rows", "y"))
                found.append(Target(load_head(saved["head"]), rows, y, saved["reason"]))
        return found

    def constants(self) -> list[Constant]:
        return [Constant(**saved) for saved in self._listing["constants"]]

    def options_of(self, name: str) -> Json:
        """Return the options that were this target's own, its metric among them."""
        return self._listing["learnt"][name]["options"]

    def of_targets(self) -> dict[str, "TargetPool"]:
        return {target.name: TargetPool(self, target, self.names.index(target.name) + 1) for target in self.targets()}

    def leaderboard(self) -> list[Json]:
        pools = self.of_targets()
        return [{"target": name} | row for name, pool in pools.items() if pool.result() for row in pool.leaderboard()]

    @cached_property
    def shared(self) -> Dataset:
        return self.dataset()

    @cached_property
    def _listing(self) -> Json:
        with reading(self._folder / "targets.json") as path:
            return read_json(path)


class TargetPool(Pool):
    """One target's members. Each names its fold models in the store, so a joint fit's are kept once."""

    def __init__(self, whole: SeveralPool, target: Target, number: int) -> None:
        super().__init__(whole.run)
        self.target = target
        self._whole = whole
        self._store = whole.models
        self._number = number
        self._folder = whole.run / POOL / TARGETS / str(number)

    @cached_property
    def record(self) -> RunRecord:
        record = self._whole.record
        own = self._whole.options_of(self.target.name)
        return replace(record, target=self.target.head, metric=own["metric"], options=record.options | own)

    def result(self) -> Result | None:
        path = self.run / MODEL / TARGETS / str(self._number) / RESULT
        return Result.read(path) if path.exists() else None

    def dataset(self) -> Dataset:
        return self.target.dataset(self._whole.shared)

    def splits(self) -> list[Split]:
        return list(own_splits(self._whole.splits(), self.target.rows).values())

    def commit(self, details: Json, arrays: dict[str, np.ndarray], fold_models: Sequence[bytes]) -> None:
        (self._folder / "members").mkdir(parents=True, exist_ok=True)
        super().commit(details | {"models": list(map(self._store.put, fold_models))}, arrays, [])

    def is_usable(self, member: Json, models: int) -> bool:
        if not super().is_usable(member, 0):
            return False
        if not all(map(self._store.is_whole, member["models"])):
            self._damaged[member["name"]] = "a fold model"
        return member["name"] not in self._damaged

    def fold_model_files(self, member: str) -> list[Path]:
        return [self._store.path_of(key) for key in self._keys(member)]

    def fold_models(self, member: str) -> list[bytes]:
        return self._models(member, self._keys(member))

    def fold_model(self, member: str, fold: int) -> bytes:
        return self._models(member, [self._keys(member)[fold]])[0]

    def add_refit(self, member: str, model: bytes) -> None:
        write_json(self.folder_of(member) / SERVED, self._store.put(model))

    def refits(self, member: str) -> list[bytes]:
        path = self.folder_of(member) / SERVED
        key = read_json(path) if path.exists() else None
        return self._models(member, [key]) if key and self._store.is_whole(key) else []

    def served_models(self, member: str, *, is_ordered: bool) -> list[bytes]:
        if refits := self.refits(member):
            return refits
        return [self.fold_model(member, -1)] if is_ordered else self.fold_models(member)

    def evict(self, member: str) -> None:
        keys = self._keys(member)
        self._store.release(keys)
        (self.folder_of(member) / PREDICTIONS).unlink(missing_ok=True)

    def _models(self, member: str, keys: Sequence[str]) -> list[bytes]:
        is_joint = bool(keys) and "readout" in read_json(self.folder_of(member) / "member.json")
        return list(map(self._store.shared if is_joint else self._store.get, keys))

    def _keys(self, member: str) -> list[str]:
        return _keys_in(self.folder_of(member))


class ModelStore:
    """Fitted models, each in a file that is named by its digest."""

    def __init__(self, pool: Path) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._read: dict[str, bytes] = {}
        self._whole: set[str] = set()
        self._users: Counter[str] | None = None
        self._digest = lru_cache(16)(_digest)  # a joint fit's models are put for each target in turn

    def path_of(self, key: str) -> Path:
        return self._pool / "models" / f"{key}.pkl"

    def put(self, model: bytes) -> str:
        with self._lock:
            key = self._digest(model)
            if not self.is_whole(key):
                self.path_of(key).parent.mkdir(parents=True, exist_ok=True)
                with committing(self.path_of(key)) as draft:
                    draft.write_bytes(model)
                self._whole.add(key)
            if self._users is not None:
                self._users[key] += 1
        return key

    def get(self, key: str) -> bytes:
        with reading(self.path_of(key)) as path:
            return path.read_bytes()

    def shared(self, key: str) -> bytes:
        """A joint fit's model is read once, so that all targets hold the very same bytes."""
        with self._lock:
            if key not in self._read:
                self._read[key] = self.get(key)
            return self._read[key]

    def is_whole(self, key: str) -> bool:
        if key not in self._whole and self.path_of(key).exists() and _digest(self.path_of(key).read_bytes()) == key:
            self._whole.add(key)
        return key in self._whole

    def release(self, keys: Sequence[str]) -> None:
        """One member no longer needs these models. Those that no other needs are deleted."""
        if self._users is None:
            members = self._pool.glob(f"{TARGETS}/*/members/[!.]*")
            self._users = Counter(key for folder in members for key in _keys_in(folder))
        self._users.subtract(keys)
        for key in keys:
            if self._users[key] <= 0:
                self._whole.discard(key)
                self.path_of(key).unlink(missing_ok=True)


def _digest(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()[:24]


def _keys_in(member: Path) -> list[str]:
    """An evicted or damaged member has none."""
    try:
        return read_json(member / "member.json")["models"] if (member / PREDICTIONS).exists() else []
    except UNREADABLE:
        return []
