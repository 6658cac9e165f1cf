"""A real server and a real Chromium, for the tests of the pages."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
REFUSED = re.compile("status of 400|ERR_FAILED")
PATIENCE_MS = 300_000  # an agent may have to be compiled

needs_chromium = pytest.mark.skipif(
    CHROMIUM is None and not os.environ.get("CORNERED_REQUIRE_BROWSER"),
    reason="the browser tests need Chromium: put it on PATH, or name it in $CHROMIUM",
)


@contextlib.contextmanager
def serving(*args):
    """The address of `cornered ARGS`."""
    command = [sys.executable, "-m", "cornered.experiments.cli", *map(str, args)]
    command += ["--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@contextlib.contextmanager
def chromium():
    assert CHROMIUM, "Chromium is required, and was not found"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@contextlib.contextmanager
def window(browser, address, refusals=False, **options):
    """Fails if any of its pages logs an error, or asks another server for anything.

    With `refusals`, the server may refuse bad input, and the test may abort a request.
    """
    context = browser.new_context(reduced_motion="reduce", **options)
    context.set_default_timeout(PATIENCE_MS)
    faults, origin = [], address.partition("#")[0]
    context.on("console", lambda line: line.type == "error" and faults.append(line.text))
    context.on("weberror", lambda fault: faults.append(str(fault.error)))
    context.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
    page = context.new_page()
    page.goto(address)
    yield page
    context.close()
    assert [each for each in faults if not (refusals and REFUSED.search(each))] == []
