import pytest

from support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def show(kiln, browser, tmp_path):
    def open_page(*arguments, command="report", **options):
        kiln(command, *arguments, "-o", tmp_path / "report.html", **options)
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    yield open_page
    assert browser.get_log("browser") == []
