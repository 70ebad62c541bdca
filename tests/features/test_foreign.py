import h5py
import numpy as np
import pytest
from hypothesis import given, settings

from densecap.errors import InputError
from densecap.features import VideoLibrary
from tests.support.videos import damage, mangled


def table(width, count=4):
    return np.random.default_rng(width).random((count, width)).astype(np.float32)


def save(root, name, rows, **options):
    """`name` is a path, followed in an HDF5 file by a colon and the dataset."""
    name, _, dataset = name.partition(":")
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if dataset:
        with h5py.File(path, "a") as file:
            file.create_dataset(dataset, data=rows, **options)
    elif path.suffix == ".csv":
        np.savetxt(path, rows, "%.9g", ",", comments="", **options)
    elif path.suffix == ".npz":
        np.savez_compressed(path, features=rows)
    else:
        np.save(path, rows)
    return path


def read(store, stream=None, id="v_a", duration=None):
    library = VideoLibrary(stores=store)
    return library.video(id, duration).features(library.spec(stream or library.default_stream()))


@pytest.mark.parametrize(
    ("name", "width", "stream", "stride"),
    [
        ("c3d.hdf5:v_a/c3d_features", 500, "c3d", None),
        ("valid.h5:v_a", 512, "tsp", 16 / 15),
        ("v_a.npy", 500, "c3d", None),
        ("v_a.npy", 512, "tsp", 16 / 15),
        ("training/a_resnet.npy", 2048, "tsn-rgb", None),
        ("validation/a_bn.npy", 1024, "tsn-flow", None),
        ("a_bn.csv", 1024, "tsn-flow", None),
        ("v_a.csv", 400, "tsn-scores", None),
        ("v_a_rgb.npy", 1024, "i3d-rgb", 2.56),
        ("v_a_flow.npy", 1024, "i3d-flow", 2.56),
        ("v_a.npy", 128, "vggish", 0.96),
        ("a.npz", 512, "clip", 2),
        ("a.npy", 7, "features", None),
    ],
)
def test_each_layout_has_its_stream_and_timing(tmp_path, name, width, stream, stride):
    save(tmp_path, name, table(width).astype(np.float64))
    features = read(tmp_path, duration=100)
    assert (features.spec.stream, features.rows.dtype) == (stream, np.float32)
    assert np.array_equal(features.rows, table(width))
    assert features.times.tolist() == [12.5, 37.5, 62.5, 87.5]
    if stride is None:
        with pytest.raises(InputError, match=r"v_a do not record time.*`only`"):
            read(tmp_path)
    else:
        for duration in (None, 4.5 * stride):
            times = read(tmp_path, duration=duration).times
            assert times == pytest.approx(stride * np.array([0.5, 1.5, 2.5, 3.5]))


@pytest.mark.parametrize(
    ("name", "change", "options"),
    [
        ("f.h5:v_a", np.asarray, {"compression": "gzip"}),
        ("v_a.npy", np.asfortranarray, {}),
        ("v_a.npy", lambda rows: rows.astype(">f4"), {}),
        ("v_a.npy", lambda rows: rows[None], {}),
        ("v_a.csv", np.asarray, {"header": "f0,f1,f2"}),
        ("v_a.csv", lambda rows: np.c_[range(4), rows], {"header": ",0,1,2"}),
        ("v_a.csv", np.asarray, {"header": "\ufeff0,1,2", "newline": "\r\n", "encoding": "utf-8"}),
    ],
)
def test_the_way_of_saving_changes_nothing(tmp_path, name, change, options):
    video = VideoLibrary(stores=save(tmp_path, name, change(table(3)), **options)).video("a", 4)
    assert np.array_equal(video.rows_at(video.default_spec(), [3.5, 1.5]), table(3)[[3, 1]])
    assert len(video.features(video.default_spec()).rows) == 4


@pytest.mark.parametrize(
    ("ending", "stream", "stamps", "times"),
    [
        ("rgb", "i3d-rgb", [2000, 4000, 6000, 8000], [1, 3, 5, 7]),
        ("clip", "clip", [0, 500, 1000, 1500], [0, 0.5, 1, 1.5]),
        ("resnet", "resnet", [0, 500, 1000, 1500], [0, 0.5, 1, 1.5]),
    ],
)
def test_sidecars_give_the_times(tmp_path, ending, stream, stamps, times):
    save(tmp_path, f"a_{ending}.npy", table(8))
    save(tmp_path, "a_timestamps_ms.npy", np.array(stamps))
    save(tmp_path, "a_fps.npy", np.array(25.0))
    assert VideoLibrary(stores=tmp_path).ids == ("a",)
    assert read(tmp_path, stream).times.tolist() == times


def test_splits_are_joined_and_an_id_may_end_like_a_stream(tmp_path):
    for name in ("train.h5:v_a", "valid.h5:v_b", "test/v_c.npy", "test/v_d.npy", "test/v_e_bn.npy"):
        save(tmp_path, name, table(512))
    (tmp_path / "labels.csv").write_text("")
    assert VideoLibrary(stores=tmp_path).ids == ("v_a", "v_b", "v_c", "v_d", "v_e_bn")


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (table(9), "9 wide, not 512"),
        (np.zeros(0), "empty"),
        (np.zeros((2, 2, 512)), "not a table"),
        (np.array([[None] * 512]), "Cannot read|not a table"),
        (np.full((4, 512), np.nan), "NaN"),
    ],
)
def test_a_faulty_video_is_named_and_spoils_no_other(tmp_path, rows, fault):
    for id, content in [("v_a", rows), ("v_b", table(512)), ("v_c", table(512))]:
        save(tmp_path, f"{id}.npy", content)
    with pytest.raises(InputError, match=rf"(?=.*v_a).*({fault})"):
        read(tmp_path)
    assert len(read(tmp_path, id="b").rows) == 4


def test_holes_copies_and_pickles(tmp_path):
    for name in ("a_rgb.npy", "a_flow.npy", "b_rgb.npy", "again/a_rgb.npy"):
        save(tmp_path, name, table(8))
    assert len(read(tmp_path).rows) == 4
    with pytest.raises(InputError, match="b lacks the stream i3d-flow"):
        read(tmp_path, "i3d-flow", "b")
    save(tmp_path, "again/a_rgb.npy", table(8) + 1)
    with pytest.raises(InputError, match="different i3d-rgb features of a"):
        read(tmp_path)
    (tmp_path / "pickled").mkdir()
    (tmp_path / "pickled/a_rgb.pkl").touch()
    with pytest.raises(InputError, match=r"Save them as \.npy"):
        read(tmp_path / "pickled")


@pytest.mark.parametrize("name", ["v_a.npy", "v_a.npz", "v_a.csv", "f.h5:v_a/c3d_features"])
@settings(max_examples=30)
@given(damage=damage())
def test_a_mangled_file_gives_rows_or_our_error(tmp_path_factory, name, damage):
    path = save(tmp_path_factory.mktemp("mangled"), name, table(3))
    path.write_bytes(mangled(path.read_bytes(), damage))
    try:
        features = read(path, duration=4)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert features.rows.shape == (len(features.times), features.spec.width)
        assert np.isfinite(features.rows).all()
