import sys

from workbench.workers.start import PRELOAD


def test_every_module_that_is_named_for_preloading_is_loaded(executor):
    """A stale name would fail silently, and cost each new worker seconds."""
    executor.renew()
    assert executor.submit(lambda: [name for name in PRELOAD if name not in sys.modules], timeout=60).result() == []
