import gc
import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in parallel, on models too small to gain from threads

import pytest
from scripted_writer import ScriptedWriter
from tiny import SMOL, tiny_lm
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl.answering import writers
from unlearn_trl.settings import DEFAULT_WRITER


def pytest_collection_modifyitems(items):
    """A slow test that starts late leaves the other cores idle until it ends."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(autouse=True)
def quick_collections():
    """Releasing a model collects garbage, which would otherwise scan every imported library each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_assets_cache(tmp_path_factory):
    """Patches keep their reference text there."""
    folder = str(tmp_path_factory.mktemp("assets"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder)
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        patch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", folder, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def stand_in_writer():
    """The default writer is a download of gigabytes, so a stand-in answers to its name, and to a released folder's."""
    stand_in, real = ScriptedWriter({}), writers.writer_named
    large = DEFAULT_WRITER, "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writers, "writer_named", lambda name, *rest: stand_in if name in large else real(name, *rest))
        yield stand_in


@pytest.fixture
def default_writer(stand_in_writer):
    """The stand-in, whose `script` a test may set. Otherwise it writes nothing."""
    stand_in_writer.asked = []
    yield stand_in_writer
    stand_in_writer.script = {}


@pytest.fixture(scope="session")
def smol_tokenizer():
    return AutoTokenizer.from_pretrained(SMOL, padding_side="left")


@pytest.fixture(scope="session")
def smol():
    return AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32").eval()


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for part in tiny_lm():
        part.save_pretrained(folder)
    return str(folder)
