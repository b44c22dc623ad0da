import pytest

import tilesmith


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILESMITH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path):
    tilesmith.open_cache(tmp_path / "cache")
    yield tmp_path / "cache"
    tilesmith.open_cache()
