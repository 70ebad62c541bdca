import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.proposals.signal import hierarchy, merges


def squared_error(rows, lengths):
    return lengths @ ((rows - np.average(rows, axis=0, weights=lengths)) ** 2).sum(axis=1)


@given(st.integers(1, 12), st.integers(0, 1000))
def test_each_merge_adds_the_least_error(count, seed):
    chance = np.random.default_rng(seed)
    rows, lengths = chance.normal(size=(count, 3)), chance.uniform(0.5, 2, count)

    def added(start, cut, end):
        parts = slice(start, end), slice(start, cut), slice(cut, end)
        both, first, second = (squared_error(rows[part], lengths[part]) for part in parts)
        return both - first - second

    cuts = list(range(count + 1))
    for merge in merges(rows, lengths):
        best = min(zip(cuts, cuts[1:], cuts[2:], strict=False), key=lambda three: added(*three))
        assert merge[:3] == best
        assert merge.cost == pytest.approx(added(*best), abs=1e-6)
        cuts.remove(merge.cut)
    assert cuts == [0, count]


@given(st.integers(1, 30), st.integers(0, 1000))
def test_a_node_is_at_least_as_high_as_every_cut_inside_it(count, seed):
    spans, heights, cuts = hierarchy(
        np.random.default_rng(seed).normal(size=(count, 2)), np.ones(count)
    )
    assert len(spans) == 2 * count - 1
    for (first, last), height in zip(spans, heights, strict=True):
        assert height == cuts[first + 1 : last].max(initial=0)
