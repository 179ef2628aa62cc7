"""A page in the system's Chromium. Playwright's own browsers are never downloaded."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def open_page(width=1200):
    chromium = shutil.which("chromium")
    if not chromium:
        give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        give_up("There is no `chromium` on the PATH. On Debian, `make browser` installs it.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.set_default_timeout(120_000)  # for a slow, busy machine
        yield page
