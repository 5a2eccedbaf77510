import pytest

from tests.support.browser import chromium, new_page
from tests.support.console import visiting


@pytest.fixture
def visitor(settings, database, lenient):
    with visiting(settings, database, lenient) as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened
