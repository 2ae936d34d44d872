import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.needs import unavailable

WIDE, NARROW = 1280, 380


# Playwright runs an event loop in this thread, so it must end before other modules' async tests.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        unavailable("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(params=[WIDE, NARROW], ids=["wide", "narrow"])
def visit(browser, request):
    """Opens a page. The test fails if it logs an error, overflows, or asks for anything outside."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))

    def visit(url):
        def screen(route):
            if route.request.url.startswith(url):
                route.continue_()
            else:
                faults.append(f"asked for {route.request.url}")
                route.abort()

        page.route("**/*", screen)
        page.goto(url)
        return page

    yield visit
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    page.close()
    assert not faults
