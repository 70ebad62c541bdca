"""What an English word means, and what it is a kind of, by the WordNet that METEOR brings."""

import re
from functools import lru_cache
from typing import NamedTuple

from densecap.scoring.metrics.meteor.lexicon import load_lexicon, stem

# WordNet's senses.
ENTITY, PHYSICAL_ENTITY, PERSON, ANIMAL, HOMINID = 1740, 1930, 7846, 15388, 2471762
_STANDS_FOR = {"he": "man", "his": "man", "she": "woman", "her": "woman", "people": "person"}
_STANDS_FOR |= {"they": "person", "someone": "person", "somebody": "person"}
_MOSTLY_PEOPLE = {"kid", "baby", "worker", "adult", "soldier", "swimmer", "runner", "rider"}
# Grammar, qualities and words about the telling, which WordNet also knows as things or actions.
_NOT_CONCRETE = re.compile(
    r".{1,2}|be|been|being|are|was|were|has|have|having|had|does|doing|did|done|can|will|ones?|two"
    r"|while|who|then|there|here|front|back|top|sides?|ends?|middle|inside|outside|down|out|off"
    r"|behind|above|near|left|right|white|black|red|green|blue|gr[ae]y|young|old|small|large"
    r"|big|long|more|well|like|its"
    r"|see|sees|seen|show(?:s|n|ed|ing)?|continu\w+|beg[aiu]n\w*|start\w*|go(?:es|ing)|gets?"
    r"|getting|us(?:es|ed|ing)|appear\w*|video|clip|camera|screen|shots?|things?|something"
)


class Senses(NamedTuple):
    is_concrete: bool  # it names a thing, a person or an action
    is_verb: bool
    means: frozenset[object]
    supports: frozenset[object]  # all that it means or is a kind of: a poodle is a dog


def words_in(sentence: str) -> list[str]:
    return re.findall(r"[a-z]+", sentence.lower())


def stems(word: str) -> set[str]:
    """Its own, and that of an irregular form's base: "men" is a form of "man"."""
    return set(map(stem, [word, *load_lexicon().bases(word)]))


@lru_cache(1 << 17)
def senses(word: str) -> Senses:
    lexicon, meant = load_lexicon(), _STANDS_FOR.get(word, word)
    chains = [lexicon.kinds(sense) for sense in lexicon.senses(meant)]
    nouns = [kinds[: kinds.index(ENTITY)] for kinds in chains if ENTITY in kinds[1:]]
    verbs = [kinds for kinds in chains if ENTITY not in kinds and len(kinds) > 1]
    # Which sense is the usual one is not recorded, but a cat is seldom a person.
    is_animal = any(ANIMAL in kinds and HOMINID not in kinds for kinds in nouns)
    unusual = PERSON if is_animal and word.removesuffix("s") not in _MOSTLY_PEOPLE else ANIMAL
    nouns = [kinds for kinds in nouns if unusual not in kinds]
    is_thing = bool(nouns) and sum(PHYSICAL_ENTITY in kinds for kinds in nouns) >= len(nouns) / 2
    is_action = bool(verbs and (lexicon.bases(meant) or not nouns))
    counts = word not in _STANDS_FOR and not _NOT_CONCRETE.fullmatch(word)
    chains = nouns if is_thing and not is_action else nouns + verbs
    means = frozenset({stem(meant), *(kinds[0] for kinds in chains)})
    is_concrete = (is_thing or is_action) and counts
    return Senses(is_concrete, bool(verbs), means, means.union(*chains))
