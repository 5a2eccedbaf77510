"""Headless Chromium."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        with closing(
            launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        ) as one:
            yield one
