"""BLEU 1 to 4 (Papineni et al., 2002), smoothed as in pycocoevalcap."""

import numpy as np

from densecap.scoring.items import Items
from densecap.scoring.metrics.compiled import kernel
from densecap.scoring.metrics.keys import Numbers
from densecap.scoring.metrics.ngrams import ORDERS, Bags
from densecap.scoring.ragged import Floats, Ints

TINY, SMALL = 1e-15, 1e-9
COLUMNS = 2 * ORDERS + 1


def statistics(items: Items, bags: Bags) -> Floats:
    """Per item: matched n-grams (4), all n-grams (4), and the closest reference's length."""
    rows = np.zeros((len(items), COLUMNS))
    allowed = np.zeros(len(bags.keys), np.int32)
    _count(bags, items.hypotheses, items.references, items.bounds, allowed, rows)
    return rows


def scores(totals: Floats) -> Floats:
    """Bleu_1 to Bleu_4 from each row of summed statistics."""
    matched, guessed, reference_length = np.split(totals, [ORDERS, 2 * ORDERS], axis=1)
    precisions = (matched + TINY) / (guessed + SMALL)
    means = np.cumprod(precisions, axis=1) ** (1 / np.arange(1, ORDERS + 1))
    brevity = (guessed[:, :1] + TINY) / (reference_length + SMALL)
    return means * np.exp(1 - 1 / np.minimum(brevity, 1))


@kernel
def _count(
    bags: Bags,
    hypotheses: Ints,
    references: Ints,
    item_bounds: Ints,
    allowed: Numbers,
    rows: Floats,
) -> None:
    grams, counts, bounds, lengths, _ = bags
    for item in range(len(hypotheses)):
        hypothesis = hypotheses[item]
        length, closest = lengths[hypothesis], lengths[references[item_bounds[item]]]
        for entry in range(bounds[ORDERS * hypothesis], bounds[ORDERS * (hypothesis + 1)]):
            allowed[grams[entry]] = 0
        for place in range(item_bounds[item], item_bounds[item + 1]):
            reference = references[place]
            nearer = abs(closest - length) - abs(lengths[reference] - length)
            if nearer > 0 or (nearer == 0 and lengths[reference] < closest):
                closest = lengths[reference]
            for entry in range(bounds[ORDERS * reference], bounds[ORDERS * (reference + 1)]):
                allowed[grams[entry]] = max(allowed[grams[entry]], counts[entry])
        for order in range(ORDERS):
            bag, matched = ORDERS * hypothesis + order, 0
            for entry in range(bounds[bag], bounds[bag + 1]):
                matched += min(counts[entry], allowed[grams[entry]])
            rows[item, order], rows[item, ORDERS + order] = matched, max(0, length - order)
        rows[item, 2 * ORDERS] = closest
