"""What SigLIP recognises in frames by itself: whether anyone is there, and some usual actions.

It knows a tug of war or a javelin where a small VLM sees only people who dance or run.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from densecap.captioners.wording import names_people
from densecap.models.files import BUNDLED, read_model

BUNDLED_RECOGNISER = BUNDLED / "recogniser.safetensors"
# Cosines, chosen on the validation and training clips of docs/models.md.
LEAST_PRESENCE = -0.005
LEAST_ACTION, LEAST_LEAD = 0.07, 0.015  # some action is always nearest, so it must stand out

_SUBJECT = re.compile(r"(.+? (?:is|are)) \w+ing\b")


@dataclass(frozen=True, eq=False)
class Recogniser:
    """A `look` holds SigLIP's vector of each frame of an event."""

    actions: Sequence[str]
    vectors: np.ndarray  # of the actions
    towards_people: np.ndarray

    @classmethod
    def bundled(cls) -> "Recogniser":
        file = read_model(BUNDLED_RECOGNISER)
        vectors = (file.tensors[name].float().numpy() for name in ("actions", "people"))
        return cls(file.details["actions"], *vectors)

    def sees_people(self, look: np.ndarray) -> bool:
        return bool((look @ self.towards_people).max() >= LEAST_PRESENCE)

    def reworded(self, sentence: str, look: np.ndarray) -> str | None:
        """The sentence's people, doing the action that is recognised. None if either is lacking."""
        cosines, subject = self.vectors @ look.mean(axis=0), _SUBJECT.match(sentence)
        action, (second, first) = self.actions[cosines.argmax()], np.sort(cosines)[-2:]
        if first < max(LEAST_ACTION, second + LEAST_LEAD) or action in sentence:
            return None
        return f"{subject[1]} {action}." if subject and names_people(subject[1]) else None
