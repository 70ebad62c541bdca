import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.proposals.three_stage.inputs import PRESETS, windows

presets = st.sampled_from(list(PRESETS.values()))
durations = st.floats(0.01, 20_000) | st.sampled_from([256.0, 256.1, 256.3, 512.1, 1024.2])


@given(presets, durations, st.floats(0, 0.99), st.floats(0.001, 1))
def test_every_span_has_a_window_that_holds_it_and_answers_for_it(settings, duration, at, share):
    start = at * duration
    span = np.array([[start, start + share**2 * (duration - start)]])
    owners = [window for window in windows(duration, settings) if window.owns(span)[0]]
    assert 1 <= len(owners) <= 2
    for window in owners:
        assert window.edges[0] - 1e-6 <= span[0, 0] <= span[0, 1] <= window.edges[-1] + 1e-6


@given(presets, durations)
def test_the_finest_windows_share_out_steps_of_at_most_half_a_second(settings, duration):
    finest = [window for window in windows(duration, settings) if window.finest]
    steps = np.concatenate([np.diff(w.edges)[w.has_centre(w.middles)] for w in finest])
    assert steps.sum() == pytest.approx(duration)
    assert steps.min() > 0 and steps[:-1].max(initial=0) <= 0.5 + 1e-9
    assert max(map(len, finest)) <= settings.steps


def test_the_number_of_windows_is_linear_in_the_duration():
    hour, ten_hours = (len(list(windows(hours * 3600, PRESETS["small"]))) for hours in (1, 10))
    assert ten_hours < 11 * hour


def test_events_are_cut_to_the_window():
    window = list(windows(1000.0, PRESETS["small"]))[1]
    spans = np.array([[0, 100], [100, 130], [200, 210.25], [380, 900]])
    assert window.in_steps(spans).tolist() == [[0, 4], [144, 164.5], [504, 512]]
