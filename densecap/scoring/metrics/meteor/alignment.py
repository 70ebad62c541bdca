"""METEOR 1.5's beam search for the best set of matches, with the accidents of its Java code.

Paths rank by higher gain, then fewer chunks, then lower distance. One integer, the cost, holds
all three: each is counted in a unit that the ones after it cannot add up to.
"""

import numpy as np

from densecap.scoring.metrics.compiled import Numbers, int64, kernel
from densecap.scoring.metrics.meteor.matching import END, EXACT, Candidates, Text
from densecap.scoring.tally import Ints

BEAM = 40
COLUMNS = 23
WORDS, FUNCTION_WORDS, MATCHES, CHUNKS, MATCHED = 0, 2, 4, 20, 21  # the first column of each
_OPEN, _COVERED, _TAKEN = 0, 1, 2  # columns of a path: see _search
_NONE = -1
_LARGEST_COST = 2.0**62


@kernel
def align(text: Text, hypotheses: Ints, references: Ints, found: Candidates, rows: Numbers) -> int:
    """Fill in each pair's statistics. Give how many pairs were done: fewer if one is too large."""
    words, bounds, is_function = text.words, text.bounds, text.vocabulary.is_function
    pool, column = found.pool, 0
    for pair in range(len(hypotheses)):
        h, r = hypotheses[pair], references[pair]
        hypothesis, reference = words[bounds[h] : bounds[h + 1]], words[bounds[r] : bounds[r + 1]]
        first = found.first[column : column + len(reference)]
        column += len(reference)
        chosen = np.empty(len(reference), np.int32)
        if not _search(pool, first, len(hypothesis), chosen):
            return pair
        _count(hypothesis, reference, is_function, pool, chosen, rows[pair])
    return len(hypotheses)


@kernel
def _survey(pool: np.ndarray, first: Numbers, length: int, fixed: Numbers) -> int:
    """Mark where a candidate has no rival for any of its words. Give a bound on distances."""
    touching = np.zeros(length + len(first), np.int32)  # hypothesis words, then reference words
    distance = 1
    for j in range(len(first)):
        c = first[j]
        while c != END:
            start = int64(pool[c].start)
            for i in range(start, start + pool[c].length):
                touching[i] += 1
            for k in range(j, j + pool[c].reference_length):
                touching[length + k] += 1
            distance += abs(start - j)
            c = pool[c].next
    for j in range(len(first)):
        c = first[j]
        fixed[j] = c != END
        if c != END:
            start = int64(pool[c].start)
            for i in range(start, start + pool[c].length):
                fixed[j] &= touching[i] == 1
            for k in range(j, j + pool[c].reference_length):
                fixed[j] &= touching[length + k] == 1
    return distance


@kernel
def _offer(costs: Ints, moves: Ints, size: int, cost: int, move: int) -> int:
    """Insert into the sorted beam, behind its equals. Give the beam's new size."""
    if size == BEAM and cost >= costs[BEAM - 1]:
        return size
    place = min(size, BEAM - 1)
    while place > 0 and costs[place - 1] > cost:
        costs[place], moves[place] = costs[place - 1], moves[place - 1]
        place -= 1
    costs[place], moves[place] = cost, move
    return min(size + 1, BEAM)


@kernel
def _search(pool: np.ndarray, first: Numbers, length: int, chosen: Numbers) -> bool:
    """Set `chosen[j]` to the candidate taken at reference word j, or END.

    A path is a row: the hypothesis place at which its open chunk would go on, the reference
    place up to which its matches reach, and a bit for each hypothesis word that it has taken.
    A move is a parent path and the candidate that it takes, in one integer.
    """
    fixed = chosen
    chunk = _survey(pool, first, length, fixed)
    gain = chunk * (min(length, len(first)) + 2)
    if float(gain) * (length + len(first) + 1) > _LARGEST_COST:
        return False
    width = _TAKEN + length // 64 + 1
    paths, parents = np.zeros((BEAM, width), np.int64), np.empty((BEAM, width), np.int64)
    costs, parent_costs = np.zeros(BEAM, np.int64), np.empty(BEAM, np.int64)
    history = np.empty((len(first), BEAM), np.int64)
    paths[0, _OPEN], size = _NONE, int64(1)
    for j in range(len(first)):
        paths, parents, costs, parent_costs = parents, paths, parent_costs, costs
        moves, count, size = history[j], size, int64(0)
        for parent in range(count):
            cost, end = parent_costs[parent], parents[parent, _OPEN]
            if parents[parent, _COVERED] > j:
                size = _offer(costs, moves, size, cost, parent)
                continue
            c = int64(first[j])
            while c != END:
                match = pool[c]
                start, taken = int64(match.start), 0
                for i in range(start, start + match.length):
                    taken |= parents[parent, _TAKEN + (i >> 6)] >> (i & 63) & 1
                if not taken:
                    # Java truncates half a point a word, so a one-word inexact match gains 0.
                    points = (match.length >> 1) + (match.reference_length >> 1)
                    step = -gain * (2 if match.matcher == EXACT else int64(points))
                    step += chunk * (end != _NONE and end != start) + fixed[j] * abs(start - j)
                    size = _offer(costs, moves, size, cost + step, (c + 1) << 6 | parent)
                    cost += abs(start - j)  # Java charges the parent, after copying it
                c = match.next
            if not fixed[j]:
                size = _offer(costs, moves, size, cost + chunk * (end != _NONE), parent)
        for path in range(size):
            parent, c = moves[path] & 63, (moves[path] >> 6) - 1
            for k in range(width):
                paths[path, k] = parents[parent, k]
            if c != END:
                start = int64(pool[c].start)
                paths[path, _OPEN] = start + pool[c].length
                paths[path, _COVERED] = j + pool[c].reference_length
                for i in range(start, start + pool[c].length):
                    paths[path, _TAKEN + (i >> 6)] |= 1 << (i & 63)
            elif paths[path, _COVERED] <= j:
                paths[path, _OPEN] = _NONE
    best = 0
    for path in range(size):
        costs[path] += chunk * (paths[path, _OPEN] != _NONE)
        if costs[path] < costs[best]:
            best = path
    for j in range(len(first) - 1, -1, -1):
        best, chosen[j] = history[j, best] & 63, (history[j, best] >> 6) - 1
    return True


@kernel
def _count(
    hypothesis: Numbers,
    reference: Numbers,
    is_function: np.ndarray,
    pool: np.ndarray,
    chosen: Numbers,
    row: Numbers,
) -> None:
    """METEOR's 23 statistics. Columns come in twos: the hypothesis, then the reference."""
    row[WORDS], row[WORDS + 1] = len(hypothesis), len(reference)
    for word in hypothesis:
        row[FUNCTION_WORDS] += is_function[word]
    next_i = next_j = _NONE
    for j in range(len(reference)):
        row[FUNCTION_WORDS + 1] += is_function[reference[j]]
        if chosen[j] == END:
            continue
        match = pool[chosen[j]]
        start, column = int64(match.start), MATCHES + 4 * int64(match.matcher)
        row[CHUNKS] += start != next_i or j != next_j
        next_i, next_j = start + match.length, j + match.reference_length
        for i in range(start, next_i):
            row[column + 2 * is_function[hypothesis[i]]] += 1
        for k in range(j, next_j):
            row[column + 2 * is_function[reference[k]] + 1] += 1
        row[MATCHED] += match.length
        row[MATCHED + 1] += match.reference_length
