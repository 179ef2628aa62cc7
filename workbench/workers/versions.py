"""What must be the same on every machine of a cluster, since models are pickled on one and loaded on another."""

import platform

from workbench.api.errors import describe
from workbench.host.sources import installed_sources, versions_of

LIBRARIES = ["catboost", "cloudpickle", "distributed", "lightgbm", "numpy", "optuna", "pandas", "pyarrow"]
LIBRARIES += ["scikit-learn", "scipy", "xgboost", "xgboost-cpu"]


def versions() -> dict[str, str]:
    """Return the versions of Python, the libraries, and every package of plugins, which workbench itself is."""
    found = {name.removesuffix("-cpu"): version for name, version in versions_of(LIBRARIES).items()}
    plugins = {source.origin: source.version for source in installed_sources()}
    return {"Python": ".".join(platform.python_version_tuple()[:2])} | found | plugins


def mismatch(ours: dict[str, str], theirs: dict[str, str] | BaseException) -> str:
    """Say what is wrong with a machine that answered with these versions, or return "" if nothing is."""
    if isinstance(theirs, BaseException):
        return f"cannot run workbench ({describe(theirs)})"
    others = [name for name in ours | theirs if theirs.get(name) != ours.get(name)]
    changes = ", ".join(f"{one} {theirs.get(one, 'missing')} (here: {ours.get(one, 'missing')})" for one in others)
    return f"has {changes}" if changes else ""
