import pytest

from tests.release.commands import ENVIRONMENT
from tests.release.scripted_model import reply_to
from tests.release.stored import Place, unpack


@pytest.fixture
def released_files(server, tmp_path, monkeypatch):
    """Fills the current folder with all that the release wrote. Gives the names that differ here."""
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    server.behave = reply_to
    return unpack(Place(str(tmp_path), server.url))


def pytest_configure(config):
    # The scripts are run as __main__, so they read sys.argv on purpose.
    config.addinivalue_line("filterwarnings", "ignore:Cyclopts application invoked without tokens")
