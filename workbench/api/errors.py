"""The errors and warnings that users meet."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile
from traceback import format_exception, walk_stack, walk_tb

ONE_FILE = re.compile("workbench_plugin_")  # how the modules of one-file plugins are named


class UserError(ValueError):
    """Something that the user can fix. A plugin may raise it too, to be shown as it is.

    Parameters
    ----------
    message : str
        What is wrong, and how to fix it.

    Examples
    --------
    >>> try:
    ...     workbench.get_loss("squared")
    ... except workbench.UserError as error:
    ...     print(error)
    No loss 'squared'. Did you mean 'squared_error'?
    """


class SearchError(RuntimeError):
    """The search could make no model, although its input was sound.

    Parameters
    ----------
    message : str
        The causes, by plugin.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"x": [n % 17 / 4 for n in range(60)], "y": ["a", "b"] * 30})
    >>> broken = workbench.Learner("broken", lambda trial, task: 1 / 0)
    >>> try:
    ...     workbench.search(rows, "y", learners=[broken], trials=1, jobs=1, tracking=False)
    ... except workbench.SearchError as error:
    ...     print(str(error).splitlines()[0])
    No member could be trained.
    """


class WorkbenchWarning(UserWarning):
    """Something that the user should know, such as rows that were left out, or a plugin that failed.

    Parameters
    ----------
    message : str
        What happened.

    Examples
    --------
    To have a job stop at any of them:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=workbench.WorkbenchWarning):
    ...     warnings.warn("3 rows have no target.", workbench.WorkbenchWarning)
    Traceback (most recent call last):
    workbench.api.errors.WorkbenchWarning: 3 rows have no target.
    """


def warn(message: str) -> None:
    """The warning points at the line that called into workbench, however deep it arises."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    own_frames = takewhile(lambda module: module.partition(".")[0] in ("workbench", "contextlib"), modules)
    warnings.warn(message, WorkbenchWarning, stacklevel=len(list(own_frames)) + 1)


def unknown_name(what: str, name: str, known: Iterable[str], where: str = "") -> UserError:
    """The error for a misspelt name: it offers the nearest one, or else the choices."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f"Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else f"Choose from {listed(choices, 30)}."
    return UserError(f"No {what} {name!r}{f' in {where}' if where else ''}. {hint}")


def listed(names: Iterable[object], limit: int = 8) -> str:
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def describe(error: BaseException) -> str:
    """An exception as one short line."""
    text = " ".join(str(error).split())[:500]
    if isinstance(error, UserError | SearchError):
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ") + _place_in_a_plugin(error)


def traceback_of(error: BaseException) -> str:
    return "".join(format_exception(error))


def _place_in_a_plugin(error: BaseException) -> str:
    frames = [(f, line) for f, line in walk_tb(error.__traceback__) if ONE_FILE.match(f.f_globals.get("__name__", ""))]
    return f" ({os.path.basename(frames[-1][0].f_code.co_filename)}, line {frames[-1][1]})" if frames else ""
