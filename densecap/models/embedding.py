"""Sentences as unit vectors, whose dot product says how alike their meanings are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from densecap.models import hub


class SentenceEmbedder:
    """`name` is the hub name or folder of a model that sentence-transformers loads."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer  # takes seconds

        from densecap.models.pretrained import loading

        folder = hub.fetch(name)
        self.address = hub.address(name, folder)  # names this very model, revision and all
        with loading(f"{name} to embed sentences", "Name a model of sentence-transformers"):
            self._model = SentenceTransformer(
                str(folder),
                device="cpu",
                trust_remote_code=False,
                model_kwargs={"dtype": "float32", "use_safetensors": True},
            )
            self.width: int = self._model.encode(["a"], show_progress_bar=False).shape[1]

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text: a unit vector, or zeros for a blank text."""
        vectors = np.zeros((len(texts), self.width), np.float32)
        if places := [place for place, text in enumerate(texts) if text.strip()]:
            # The tokenizer refuses lone surrogates, which JSON can hold.
            said = [texts[place].strip().encode(errors="replace").decode() for place in places]
            vectors[places] = self._model.encode(
                said, normalize_embeddings=True, show_progress_bar=False
            )
        return vectors
