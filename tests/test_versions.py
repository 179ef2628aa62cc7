import pytest

from samples import ROOT
from versions import EVEN_IF_SLOW, QUICK


@pytest.mark.parametrize("selection", [*QUICK, *EVEN_IF_SLOW])
def test_what_is_to_run_on_other_versions_exists(selection):
    """After a rename, it would stop running there in silence."""
    path, _, name = selection.partition("::")
    assert (ROOT / path).exists()
    assert not name or f"def {name}(" in (ROOT / path).read_text(encoding="utf-8")
