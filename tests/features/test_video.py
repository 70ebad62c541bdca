import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from densecap import extract
from densecap.errors import DensecapError, InputError, UsageError
from densecap.features import FeatureSpec, VideoLibrary
from densecap.features.computing import sample
from densecap.features.spec import Preprocessing
from densecap.run import fill_store
from densecap.video import VideoFile, decoding
from tests.support.videos import (
    moving_square,
    number_of,
    numbered_frames,
    write_backbone,
    write_video,
)


@pytest.mark.parametrize(
    ("count", "frame_times", "flow_times"),
    [(20, [0.25, 0.75, 1.25, 1.75], [0.5, 1.5]), (4, [0.25], [0.2]), (1, [0.05], [0.05])],
)
def test_rows_have_times_and_there_is_always_one(tmp_path, tiny, count, frame_times, flow_times):
    result = extract(write_video(tmp_path / "a.mp4", moving_square(count)), backbones=tiny)
    for stream, times in [("frame", frame_times), ("flow", flow_times)]:
        features = result.features["a"][stream]
        assert features.times == pytest.approx(times)
        assert (features.rows.shape, features.rows.dtype) == ((len(times), 32), np.float32)


def test_rows_are_those_of_the_plain_network_on_the_frame_at_their_time(tmp_path, tiny):
    import timm
    import torch

    frames = moving_square(60, step=(1, 0))
    path = write_video(tmp_path / "a.mp4", frames[:1] * 20 + frames, options={"crf": "0"})
    features = extract(path, backbones=tiny, precision="float32").features["a"]["frame"]
    pictures = np.array(list(VideoFile(path).pictures(features.times, (32, 32))))
    network = timm.create_model(f"local-dir:{tiny}", pretrained=True).eval()
    network.reset_classifier(0)
    expected = network((torch.tensor(pictures).movedim(-1, 1) / 255 - 0.5) / 0.25)
    assert features.rows == pytest.approx(expected.detach().numpy(), abs=1e-5)
    reduced = extract(path, backbones=tiny, precision="bfloat16").features["a"]["frame"]
    assert 0 < np.abs(reduced.rows - features.rows).max() < 0.02 * features.rows.max()


def test_a_clip_is_centred_on_its_row_and_cropped_to_the_middle(tmp_path):
    file = VideoFile(write_video(tmp_path / "a.mp4", numbered_frames(20)))
    whole = Preprocessing(1, 96, (0, 0, 0), (1, 1, 1), frames=3, gap=0.2)
    cropped = Preprocessing(2, 24, (0, 0, 0), (1, 1, 1), short_side=48)
    inputs = list(sample(file, [whole, cropped], [0, 0]))
    clips = [[number_of(picture) for picture in clip] for owner, clip in inputs if owner == 0]
    assert clips == [[3, 5, 7], [13, 15, 17]]
    last = [picture for owner, picture in inputs if owner == 1][-1]  # 17: bars 3 and 7 are white
    assert (last[12, [3, 20], 0] > 127).tolist() == [True, False]


@pytest.mark.parametrize("fps", [4, 12, 60])
def test_flow_shows_the_same_speed_at_any_frame_rate(tmp_path, fps):
    noise = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    scene = cv2.resize(noise, (64, 64), interpolation=cv2.INTER_CUBIC)
    frames = [np.roll(scene, 12 * index // fps, 1) for index in range(fps)]
    steps = Preprocessing(1, 64, (0, 0), (1, 1), gap=1 / 3, flow="dis")
    ((_, greys),) = sample(VideoFile(write_video(tmp_path / "a.mp4", frames, fps)), [steps], [0])
    assert (np.median(greys, (0, 1)) / 127.5 - 1) * 20 == pytest.approx([4, 0], abs=0.3)


def test_prepare_decodes_once_for_all_specs(clips, tiny, monkeypatch):
    passes, decode = [], decoding._sparingly
    monkeypatch.setattr(decoding, "_sparingly", lambda *a: passes.append(1) or decode(*a))
    library = VideoLibrary(clips, backbones=tiny)
    video, specs = library.video("b"), [library.spec("frame"), library.spec("flow")]
    video.prepare(specs)
    assert [len(video.features(spec).rows) for spec in specs] == [4, 2]
    assert len(passes) == 1


def test_a_store_answers_as_the_file_does(clips, tiny, tmp_path):
    extract(clips, tmp_path / "store", backbones=tiny)
    stored = VideoLibrary(stores=tmp_path / "store")
    assert stored.ids == ("b", "day/c", "v_a")
    video, spec = stored.video("a.mp4"), stored.spec("frame")
    rows = VideoLibrary(clips).video("a").features(spec).rows  # the spec alone finds its weights
    assert (video.id, video.path, video.duration) == ("a.mp4", None, 2)
    assert video.default_spec() == spec
    assert np.array_equal(video.features(spec).rows, rows)
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: video.rows_at(spec, [[9, 0.3], [-1, 1.1]]), range(20)):
            assert np.array_equal(got, rows[[[3, 0], [0, 2]]])
    assert video.rows_at(spec, []).shape == (0, 32)
    with pytest.raises(InputError, match="only its features"):
        video.frames([0])


def test_a_changed_file_is_not_answered_from_the_store(clips, tiny, tmp_path):
    extract(clips, tmp_path / "store", backbones=tiny)
    library = VideoLibrary(clips, tmp_path / "store")
    spec, before = library.spec("frame"), library.video("b").identity
    assert library.video("b").is_stored(spec)
    write_video(clips / "b.mp4", moving_square(30))
    video = library.video("b")
    assert (video.is_stored(spec), video.has(spec), video.duration) == (False, True, 3)
    assert len(video.features(spec).rows) == 6
    assert video.identity != before


def test_cached_features_are_read_from_the_store(clips, tiny, tmp_path):
    library = VideoLibrary(clips, backbones=tiny)
    spec = library.spec("flow")
    library.keep_in(tmp_path / "cache")
    done, failures = fill_store(library, ["a", "unknown"], [spec])
    assert (done, list(failures)) == ({"a": True}, ["unknown"])
    assert [library.video(id).is_stored(spec) for id in "ab"] == [True, False]


def test_weights_are_known_by_content_and_others_refused_by_name(clips, tiny, tmp_path):
    copy, other = shutil.copytree(tiny, tmp_path / "copy"), write_backbone(tmp_path / "other", 1)
    spec, same, different = (VideoLibrary(backbones=b).spec("frame") for b in (tiny, copy, other))
    assert spec == same == FeatureSpec.from_dict(json.loads(json.dumps(spec.to_dict())))
    extract(clips, tmp_path / "store", backbones=other)
    with pytest.raises(InputError) as caught:
        VideoLibrary(stores=tmp_path / "store").video("b").features(spec)
    assert str(spec) in str(caught.value) and str(different) in str(caught.value)
    moved = FeatureSpec.from_dict(spec.to_dict() | {"source": other})
    with pytest.raises(DensecapError, match="other weights"):
        VideoLibrary(clips).video("b").features(moved)
    assert len(VideoLibrary(clips, backbones=copy).video("b").features(moved).rows) == 4


def test_two_specs_of_one_stream_must_be_chosen_between(clips, tiny, tmp_path):
    other = write_backbone(tmp_path / "other", 1)
    extract(clips, tmp_path / "store", backbones=[tiny, other], streams="frame")
    with pytest.raises(UsageError, match="several frame streams"):
        VideoLibrary(stores=tmp_path / "store").spec("frame")
    chosen = VideoLibrary(stores=tmp_path / "store", backbones=[tiny, f"frame={other}"])
    assert (chosen.spec("frame").source, chosen.spec("flow").source) == (other, tiny)


def test_what_is_absent_is_named(clips, tmp_path):
    library = VideoLibrary([clips, tmp_path / "gone.mp4"])
    for fails, words in [
        (lambda: library.video("gone").duration, "No such file"),
        (lambda: library.video("z"), "z is in none"),
        (
            lambda: library.video("b").features(FeatureSpec("c3d", 500)),
            r"lacks the stream c3d \(500 wide\)",
        ),
        (lambda: library.spec("motion"), "`backbones="),
        (lambda: library.spec("sound"), "frame, flow"),
        (lambda: VideoLibrary(stores=tmp_path / "gone"), "no store"),
        (lambda: VideoLibrary(stores=clips), "holds no features"),
    ]:
        with pytest.raises(DensecapError, match=words):
            fails()
