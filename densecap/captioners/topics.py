"""A small language model names what a text is about, and is held to the text's own words."""

import re
from functools import cached_property
from typing import Any

from densecap.captioners.wording import SELDOM_LAST
from densecap.models import hub
from densecap.models.packing import pack_linears
from densecap.models.pretrained import load_network, loading
from densecap.ranking import words_of
from densecap.scoring.metrics.meteor.lexicon import stem
from densecap.system.devices import Compute

TOPIC_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
ROLE = "You read transcripts."  # the model's own role names its maker, which then gets into titles
QUESTION = "Transcript:\n{}\n\nWhat is its main topic? Answer in a few words."
OPENING = "The main topic is"  # asked for a title, it writes "The Art of" anything
FIRST_WORDS, MIDDLE_WORDS, MOST_LETTERS = 120, 80, 2000  # of a text are read
MOST_TOKENS, MOST_WORDS = 20, 8

_LEAD_IN = re.compile(r"^(?:(?:about|to|the|an?|(?:process|use|topic|preparation) of) )+", re.I)
_END = re.compile(r"[.,;:!?](?!\w)|[\"\u201c\u201d(\n]")
_LINK = re.compile(r" (?=(?:and|or|to|in|on|for|with|without|by|using|from|that|which|as) )")


class Topics:
    def __init__(self, compute: Compute) -> None:
        self.compute = compute

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer

        folder = hub.fetch(TOPIC_MODEL)
        with loading(TOPIC_MODEL, "Delete it from the hub's cache, and try again"):
            model = load_network("MODEL_FOR_CAUSAL_LM_MAPPING", folder, self.compute.dtype)
            pack_linears(model.to(self.compute.device).model)
            return model, AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    def __call__(self, text: str) -> str:
        """Empty if the model strays from the text."""
        model, tokenizer = self._loaded
        words = text.split()
        middle = words[max(FIRST_WORDS, len(words) // 2) :][:MIDDLE_WORDS]
        excerpt = " ".join(words[:FIRST_WORDS] + middle)[:MOST_LETTERS]
        turns = {"system": ROLE, "user": QUESTION.format(excerpt), "assistant": OPENING}
        chat = [{"role": role, "content": content} for role, content in turns.items()]
        prompt = tokenizer.apply_chat_template(
            chat, continue_final_message=True, return_tensors="pt"
        ).to(self.compute.device)
        (ids,) = model.generate(**prompt, max_new_tokens=MOST_TOKENS, do_sample=False)
        reply = tokenizer.decode(ids[prompt.input_ids.shape[1] :], skip_special_tokens=True)
        return held_to(text, reply)


def held_to(text: str, reply: str) -> str:
    """The reply's longest start that is a short, whole phrase of the text's words, each once."""
    known = {*map(stem, words_of(text))}
    phrase = _LEAD_IN.sub("", _END.split(reply.strip(' \n"\u201c'))[0].strip())
    for end in reversed([*(link.start() for link in _LINK.finditer(phrase)), len(phrase)]):
        first, *rest = words = phrase[:end].split() or [""]
        # Few speakers say "cooking" of what they do.
        named = [*map(stem, words_of(" ".join(rest if first.endswith("ing") else words)))]
        is_whole = 1 < len(words) <= MOST_WORDS and words[-1] not in SELDOM_LAST
        if is_whole and named and len(known.intersection(named)) == len(named):
            return phrase[:end]
    return ""
