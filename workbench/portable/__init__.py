"""A model as one ONNX file: its own numpy code is run on tensors, which record what is done to them."""

import os
from importlib.util import find_spec

from workbench.api.errors import UserError

LIBRARIES = ("onnx", "onnxruntime", "skl2onnx")
TOLERANCE = 1e-4  # of a probability, or of the target's standard deviation

# Otherwise onnxruntime reports to its makers, and keeps an identifier on the disk. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class LibraryError(UserError):
    """A library that an export needs does not work here, which is no fault of the part that needs it."""


def missing_libraries() -> list[str]:
    return [name for name in LIBRARIES if not find_spec(name)]


def require_onnx() -> None:
    if missing := missing_libraries():
        raise UserError(
            f"ONNX needs the extra [onnx], and {missing[0]} is not installed. Run: pip install {' '.join(LIBRARIES)}"
        )
