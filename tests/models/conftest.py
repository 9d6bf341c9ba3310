import pytest

from tests.helpers import SMALL_MODEL
from toolbench.models import load_model


@pytest.fixture(scope="session")
def small():
    return load_model(f"hf:{SMALL_MODEL}")
