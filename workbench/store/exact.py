"""Settings that JSON would change, such as tuples, keys that are numbers, or estimators."""

import base64
import json
import pickle

import cloudpickle

from workbench.api.aliases import Json, ReadOnlyJson
from workbench.migrations import with_current_settings
from workbench.store.files import to_json

PICKLED = "pickled"


def with_exact(saved: ReadOnlyJson, *keys: str) -> Json:
    """People read the JSON, and `restored` reads the pickle that is added beside it where the two would differ."""
    changed = {key: saved[key] for key in keys if saved[key] and not _survives(saved[key])}
    return {**saved, PICKLED: base64.b64encode(cloudpickle.dumps(changed)).decode()} if changed else dict(saved)


def restored(saved: ReadOnlyJson) -> Json:
    exact = pickle.loads(base64.b64decode(saved[PICKLED])) if PICKLED in saved else {}
    return with_current_settings({**saved, **exact})


def _survives(value: object) -> bool:
    return repr(json.loads(to_json(value))) == repr(value)
