import pytest
from serving_helpers import make_run
from stand_in import stand_in


@pytest.fixture(scope="session")
def scoped_run(tmp_path_factory, tiny_folder):
    return make_run(tmp_path_factory.mktemp("served"), tiny_folder)


@pytest.fixture(autouse=True)
def without_keys(monkeypatch):
    monkeypatch.delenv("RECTIFY_API_KEY", raising=False)
    monkeypatch.delenv("RECTIFY_UPSTREAM_KEY", raising=False)


@pytest.fixture
def upstream(request):
    with stand_in(getattr(request, "param", "llamacpp")) as server:
        yield server
