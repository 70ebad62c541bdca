import pytest

from tests.support.videos import moving_square, write_backbone, write_video


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def clips(tmp_path):
    """A folder of three videos of 2 s."""
    for seed, name in enumerate(["v_a.mp4", "b.mp4", "day/c.MP4"]):
        write_video(tmp_path / "clips" / name, moving_square(seed=seed, step=(seed + 1, 0)))
    return tmp_path / "clips"
