import pytest

from tests.support.console import visiting


@pytest.fixture
def visitor(settings, database, lenient):
    with visiting(settings, database, lenient) as started:
        yield started
