import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.errors import DensecapError
from densecap.features import FeatureSpec, VideoLibrary
from tests.support.videos import damage, mangled

STORED = Path(__file__).parents[1] / "stored" / "store-1"


def read(store):
    library = VideoLibrary(stores=store)
    return library.video("day/clip").features(library.default_spec)


def test_a_store_of_version_1_opens_and_keeps_its_folder_name():
    features = read(STORED)
    assert features.rows.tolist() == np.arange(12).reshape(4, 3).tolist()
    assert features.times.tolist() == [0.25, 0.75, 1.25, 1.75]
    assert VideoLibrary(stores=STORED).video("day/clip").duration == 2
    assert read(STORED / f"frame-{features.spec.digest}").spec == features.spec


def test_a_folder_above_a_store_is_not_taken_for_other_peoples_features(tmp_path):
    shutil.copytree(STORED, tmp_path / "inner")
    with pytest.raises(DensecapError, match=r"inner is\. Name that"):
        read(tmp_path)


def test_a_newer_store_is_refused(tmp_path):
    store = shutil.copytree(STORED, tmp_path / "store")
    with h5py.File(next(store.rglob("*.h5")), "r+") as file:
        file.attrs["version"] = 3
    with pytest.raises(DensecapError, match=r"clip\.h5 has store format 3.*Upgrade"):
        read(store)
    next(store.rglob("*.json")).write_text('{"version": 2}')
    with pytest.raises(DensecapError, match=r"json has store format 2.*Upgrade"):
        read(store)


@pytest.mark.parametrize("pattern", ["*.h5", "*.json"])
@given(damage=damage())
def test_a_mangled_store_gives_rows_or_our_error(tmp_path_factory, pattern, damage):
    store = shutil.copytree(STORED, tmp_path_factory.mktemp("store"), dirs_exist_ok=True)
    path = next(store.rglob(pattern))
    path.write_bytes(mangled(path.read_bytes(), damage))
    try:
        features = read(store)
    except DensecapError as error:
        assert "\n" not in str(error)
    else:
        assert features.rows.shape == (len(features.times), features.spec.width)


@given(st.data(), st.sampled_from([None, -1, 1e300, "../x", [], {}, [[]], float("nan")]))
def test_a_spec_with_a_wrong_field_is_usable_or_refused(data, value):
    fields = json.loads(next(STORED.rglob("*.json")).read_bytes())["spec"]
    part = data.draw(st.sampled_from([fields, fields["preprocessing"]]))
    part[data.draw(st.sampled_from([*part, "unknown"]))] = value
    try:
        spec = FeatureSpec.from_dict(fields)
    except DensecapError as error:
        assert "description of features" in str(error)
    else:
        assert spec.stream == "frame" and spec in {spec}
