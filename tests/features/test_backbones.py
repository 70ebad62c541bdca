import argparse
import json
import math
import urllib.error
import zlib
from functools import partial

import numpy as np
import pytest
import timm
import torch
import torchvision
from timm.models._hub import save_for_hf

from densecap import extract
from densecap.errors import DensecapError, UsageError
from densecap.features import VideoLibrary
from densecap.features.backbones import load_backbone, papers, zoo
from densecap.features.backbones.checkpoints import read_checkpoint
from densecap.features.backbones.running import tuned
from densecap.models import hub
from densecap.system.devices import choose_compute
from tests.support.videos import moving_square, write_video


def drawn(name, shape):
    uniform = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    return torch.from_numpy(uniform.astype(np.float32))


def reference_weight(name, shape):
    if len(shape) > 1:
        return drawn(name, shape).mul_(math.sqrt(3 / math.prod(shape[1:])))
    return drawn(name, shape) / 10 + name.endswith(("weight", "running_var"))


@pytest.mark.parametrize(
    ("name", "public"),
    [("p3d-rgb", "p3d199-rgb"), ("p3d-flow", "p3d199-flow"), ("resnext101-3d", "resnext101-3d")],
)
def test_the_3d_networks_match_the_public_code(shared, name, public):
    reference = json.loads((shared / "reference" / "backbones.json").read_bytes())[public]
    shapes = {key: shape for key, shape in reference["tensors"].items() if key[:3] != "fc."}
    with torch.device("meta"):
        network = papers.DESIGNS[name].build().eval()
    ours = {key: list(x.shape) for key, x in network.state_dict().items() if "tracked" not in key}
    assert ours == shapes
    weights = {key: reference_weight(key, shape) for key, shape in shapes.items()}
    network.load_state_dict(weights, assign=True)
    with torch.inference_mode():
        pooled = network(drawn("input", reference["input_shape"])).numpy().ravel()
    expected = np.ravel(reference["pooled"])
    assert np.abs(pooled - expected).max() < 1e-5 * expected.max()


@pytest.fixture
def shallow(monkeypatch):
    """The papers' networks with one block a layer."""
    for name in "P3D_BLOCKS", "RESNEXT_BLOCKS":
        monkeypatch.setattr(papers, name, (1, 1, 1, 1))
    resnet = torchvision.models.resnet
    monkeypatch.setattr(
        torchvision.models, "resnet152", partial(resnet.ResNet, resnet.Bottleneck, [1] * 4)
    )


def checkpoint(path, name, prefix=""):
    weights = papers.DESIGNS[name].build().state_dict() | {"fc.weight": torch.zeros(101, 2048)}
    wrapped = {prefix + key: x for key, x in weights.items() if "tracked" not in key}
    content = wrapped if name == "resnet152" else {"arch": name, "state_dict": wrapped}
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


@pytest.mark.parametrize(
    ("name", "prefix", "stream"),
    [
        ("p3d-rgb", "", "frame"),
        ("p3d-flow-dis", "", "flow"),
        ("resnext101-3d", "module.", "motion"),
        ("resnet152", "", "frame"),
    ],
)
def test_public_checkpoints_give_features(tmp_path, shallow, name, prefix, stream):
    request = f"{name}={checkpoint(tmp_path / 'weights.pth.tar', name, prefix)}"
    video = write_video(tmp_path / "a.mp4", moving_square(5))
    features = extract(video, backbones=request).features["a"][stream]
    assert features.rows.shape == (1, 2048) and features.rows.std() > 0
    assert features.spec.preprocessing.flow == ("dis" if stream == "flow" else None)
    assert np.array_equal(
        VideoLibrary(video).video("a").features(features.spec).rows, features.rows
    )


def test_a_checkpoint_from_before_zip_files_is_read_exactly_and_runs_no_code(tmp_path):
    grid, path = torch.arange(12.0).view(3, 4), tmp_path / "old.pth"
    weights = {"a": grid.T, "b": grid[1:, 2], "c": torch.nn.Parameter(grid.half())}
    weights["d"] = torch.tensor(7)
    torch.save(weights, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_checkpoint(path), weights, rtol=0, atol=0)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DensecapError, match="damaged"):
        read_checkpoint(path)
    torch.save(weights | {"e": print}, path, _use_new_zipfile_serialization=False)
    with pytest.raises(DensecapError, match="more than tensors"):
        read_checkpoint(path)


def test_a_transformer_as_timm_saves_it_sees_flow_at_its_fixed_size(tmp_path):
    network = timm.create_model("test_vit", num_classes=5, dynamic_img_size=False)
    save_for_hf(network, tmp_path, safe_serialization=True)
    video = write_video(tmp_path / "a.mp4", moving_square(5))
    features = extract(video, backbones=tmp_path).features["a"]["flow"]
    assert (features.rows.shape, features.spec.preprocessing.size) == ((1, 64), 160)


def test_weights_that_timm_saved_again_are_the_same_weights(tmp_path, tiny):
    network = timm.create_model(f"local-dir:{tiny}", pretrained=True)
    save_for_hf(network, tmp_path, safe_serialization=True)
    assert load_backbone(str(tmp_path)).spec("frame") == load_backbone(tiny).spec("frame")


def test_a_kinetics_model_loads_a_named_file(tmp_path):
    torch.save(torchvision.models.video.mc3_18().state_dict(), tmp_path / "mc3.pth")
    video = write_video(tmp_path / "a.mp4", moving_square(5))
    result = extract(video, backbones=f"mc3_18={tmp_path / 'mc3.pth'}")
    assert result.features["a"]["motion"].rows.shape == (1, 512)


@pytest.mark.parametrize("name", [*papers.DESIGNS, *zoo.CLIPS])
def test_no_backbone_runs_without_its_weights(tmp_path, monkeypatch, name):
    def offline(*arguments):
        raise urllib.error.URLError("no network")

    monkeypatch.setattr(torch.hub, "get_dir", lambda: tmp_path)
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(DensecapError, match=f"backbones='{name}=FILE'"):
        load_backbone(name)


def test_wrong_checkpoints_are_refused(tmp_path, shallow):
    torch.save({"conv1_custom.weight": torch.zeros(64, 2, 1, 7, 7)}, tmp_path / "flow.pth")
    torch.save({"options": argparse.Namespace()}, tmp_path / "pickle.pth")
    for file, words in [
        ("flow.pth", r"conv1_custom.weight should be \(64, 3"),
        ("pickle.pth", "more than tensors"),
        ("gone.pth", "no checkpoint file"),
    ]:
        with pytest.raises(DensecapError, match=words):
            load_backbone(f"p3d-rgb={tmp_path / file}")


def test_unknown_names_wrong_folders_and_an_unreachable_hub(tmp_path, monkeypatch):
    def unreachable(*arguments, **options):
        raise ConnectionError("Connection refused")

    monkeypatch.setattr(hub, "snapshot_download", unreachable)
    with pytest.raises(UsageError, match=r"Unknown backbone 'p3d'.*p3d-rgb"):
        load_backbone("p3d")
    with pytest.raises(DensecapError, match=r"needs config\.json"):
        load_backbone(str(tmp_path))
    with pytest.raises(DensecapError, match=r"Connection refused.*name a folder"):
        load_backbone("timm/absent")


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet", "test_vit", "test_convnext"])
def test_tuning_a_network_keeps_its_output(name):
    network = timm.create_model(name, num_classes=0)
    with torch.no_grad():
        for weight in network.parameters():
            weight.add_(torch.randn_like(weight) / 20)
        pictures = torch.randn(2, 3, 160, 160)
        network(pictures)  # gives batch norm statistics of its own
        expected = network.eval()(pictures)
        fast = tuned(network, choose_compute("cpu", "float32"))
        torch.testing.assert_close(fast(pictures), expected, atol=1e-4, rtol=1e-4)
