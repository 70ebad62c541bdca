from pathlib import Path

import pytest
from hypothesis import settings

from scripts.demo import bikes as bikes_clip

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Research data and the public evaluators' values, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the research data in ../shared")
    return folder


@pytest.fixture(scope="session")
def bikes():
    """A real clip: ten seconds of a street, with cars and bicycles, in six shots."""
    return bikes_clip()


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    from tests.support.world import build_world

    return build_world(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    from tests.support.vlm import write_vlm

    return write_vlm(tmp_path_factory.mktemp("vlm"))


@pytest.fixture
def tiny_default(tiny_vlm, tmp_path_factory, monkeypatch):
    """The default's views and checks around the tiny VLM, with a SigLIP that sees nothing."""
    from types import SimpleNamespace

    import numpy as np

    from densecap.captioners.checking import Checked
    from densecap.models.files import BUNDLED, ModelFile

    folder = tmp_path_factory.mktemp("bundled")
    for path in BUNDLED.glob("*lstm*"):
        (folder / path.name).write_bytes(path.read_bytes())
    details = {"name": tiny_vlm, "like_default": True}
    ModelFile("vlm", details, {}).write(folder / "default.safetensors")
    monkeypatch.setattr("densecap.loading.BUNDLED", folder)
    monkeypatch.setattr("densecap.loading.DEFAULT_VLM", tiny_vlm)
    monkeypatch.setattr(Checked, "look", lambda *_: np.zeros(1))
    monkeypatch.setattr(Checked, "texts", SimpleNamespace(embed=lambda s: np.zeros((len(s), 1))))
