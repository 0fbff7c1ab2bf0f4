import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Open a page's text in Chromium. The test fails on any error, dialog or request."""
    troubles, pages = [], []

    def open_page(html, width=1240, **options):
        file = tmp_path / f"{len(pages)}.html"
        file.write_text(html, "utf-8")
        pages.append(page := browser.new_page(viewport={"width": width, "height": 900}, **options))
        page.set_default_timeout(20_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, troubles.append)
        page.on("request", lambda sent: sent.url == file.as_uri() or troubles.append(sent.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []
