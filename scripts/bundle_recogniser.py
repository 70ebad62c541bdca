"""Embed the texts that the default captioner looks for: `python -m scripts.bundle_recogniser`."""

from pathlib import Path

import torch
from torch import Tensor

from densecap.captioners.recognising import BUNDLED_RECOGNISER
from densecap.features.backbones import load_backbone
from densecap.features.backbones.siglip import SIGLIP, STREAM, TextTower
from densecap.models.files import ModelFile
from densecap.system.devices import CPU

ACTIONS = [*filter(None, Path(__file__).with_name("actions.txt").read_text("utf-8").splitlines())]
WORDINGS = ("a person is {}.", "a photo of people {}.")

PLACES = ("a room", "a kitchen", "a street", "a field", "a stage", "a garden")
SOMEONE = ("a person", "a man", "a woman", "a child", "people", "hands", "a face")
NO_ONE = ("nobody", "an empty place", "an object", "an animal", "a landscape", "text")
WITH_PEOPLE = (
    *(f"a photo of {who}." for who in SOMEONE),
    *(f"{('a man', 'a woman', 'people')[n % 3]} in {place}." for n, place in enumerate(PLACES)),
)
WITHOUT_PEOPLE = tuple(f"a photo of {what}." for what in NO_ONE + PLACES)


def main() -> None:
    tower = TextTower(load_backbone(SIGLIP).spec(STREAM), CPU)

    def embed(texts: list[str] | tuple[str, ...]) -> Tensor:
        return torch.from_numpy(tower.embed(texts))

    actions = torch.stack([embed([*map(wording.format, ACTIONS)]) for wording in WORDINGS])
    tensors = {
        "actions": torch.nn.functional.normalize(actions.mean(dim=0)),
        "people": embed(WITH_PEOPLE).mean(dim=0) - embed(WITHOUT_PEOPLE).mean(dim=0),
    }
    ModelFile("recogniser", {"actions": ACTIONS}, tensors).halved().write(BUNDLED_RECOGNISER)


if __name__ == "__main__":
    main()
