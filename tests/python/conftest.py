from types import SimpleNamespace

import pytest

import stand_in
import tilesmith
from tilesmith import _cache

pytest.register_assert_rewrite("checkpoints", "experts_anywhere", "quantised_anywhere")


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


@pytest.fixture
def gpu(monkeypatch):
    """Its fields are those of every plan, and `launched` lists the problems that it computed."""
    torch = pytest.importorskip("torch")
    launches = pytest.importorskip("tilesmith.torch")._launch
    gpu = SimpleNamespace(match="exact", time_us=1, vendor_us=2, workspace_bytes=512, launched=[])

    def plan(call):
        def launch(out, workspace, stream, early_start):
            assert bool(workspace) == (gpu.workspace_bytes == 512) and stream == 77
            gpu.early_start = early_start
            gpu.launched.append(tilesmith.Problem(**call.fields()))
            stand_in.compute(call, out)

        return SimpleNamespace(**vars(gpu), launch=launch)

    monkeypatch.setattr(_cache, "plan", plan)
    monkeypatch.setattr(_cache, "look_up", lambda call: (gpu.match, gpu.time_us, gpu.vendor_us))
    monkeypatch.setattr(_cache, "serves", {})
    monkeypatch.setattr(launches, "on_gpu", lambda tensor: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: -1)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 77, raising=False)
    torch.manual_seed(0)
    torch.compiler.reset()
    return gpu
