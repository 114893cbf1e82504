"""Headless Chromium, from the PATH, kept off the network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.fail("these tests need Chromium: run scripts/install-chromium, or name a browser in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def opened(browser, url, width=1440, height=900, scale=1):
    """A page that fails the test if it logs an error, or asks for anything but files and its own server."""
    page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
    problems = []
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "console", lambda line: line.type == "error" and "status of 400" not in line.text and problems.append(line.text)
    )
    page.on("request", lambda own: own.url.startswith(("file:", "data:", url)) or problems.append(own.url))
    page.set_default_timeout(30_000)
    try:
        page.goto(url)
        assert problems == []
        yield page
        assert problems == []
    finally:
        page.close()
