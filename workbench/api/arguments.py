"""Opting in: a plugin's method gets an extra argument by naming it."""

import inspect
from collections.abc import Callable
from typing import Any


def names(method: Callable[..., Any], argument: str) -> bool:
    """Whether the method names it. The first argument does not count: a combiner's predictions may be called X."""
    try:
        return argument in list(inspect.signature(method).parameters)[1:]
    except ValueError:  # some built-in functions have no signature
        return False


def wanted(method: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Those of the offered arguments that the method names."""
    return {name: value for name, value in offered.items() if names(method, name)}
