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
