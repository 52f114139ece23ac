"""A real browser on the page of a server that runs in the test's folder."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from support.page import User
from support.toys import serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Starts the server, with any flags, and gives a user at its page. An error in a script fails the test."""
    errors = []
    with ExitStack() as stack:

        def open_page(*flags, address=None, **options):
            address = address or stack.enter_context(serving(*flags))
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.goto(f"http://{address}/")
            return User(page, address)

        yield open_page
    assert not errors
