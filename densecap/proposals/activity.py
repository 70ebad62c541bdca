"""The log of a fixed camera: an event while something moves, and none while nothing does."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

from densecap.events import Segment
from densecap.features import Video
from densecap.features.streams import CHANGE, GRID, MOVEMENT
from densecap.proposals.idle import LEAST_CHANGE, ONE_HAPPENING, WHOLE_CHANGE, watched_cells
from densecap.proposals.signal import Floats, merges
from densecap.text.screen import is_flat, read_lines

LEAST_MOTION = 4e-5  # of the picture: one pixel, as a distant figure moves
FAINT, BRISK = 0.001, 0.02  # the fainter it is, the longer it may be missed
SHORTEST, LONGEST_FAINT_PAUSE = 3, 8  # rows, of half a second
ABRUPT = 8.0  # times what moves just before and after
ROWS_PER_ABRUPT_CHANGE = 600  # a camera has fewer, a screen or an edited video more
PACE_PRICE = 2.0  # of a boundary: rows times the squared change in log10 of what moves
# Correlations of outlines: between two idle moments, and between an idle and a busy one.
SAME_VIEW, SAME_BUSY_VIEW = 0.5, 0.2
COMPARED_FRAMES, OUTLINE_SIZE, BLACK = 8, (144, 144), 8
MOST_CAMERA_LINES = 4  # of text, such as a clock and a name

Span = tuple[int, int]  # a first row, and the row after the last


def activity(events: Sequence[Segment], video: Video, keep_idle: bool) -> list[Segment]:
    """None at all, unless the video is one view that is sometimes idle and sometimes not."""
    motion = video.features(MOVEMENT)
    grids = motion.rows.reshape(-1, GRID, GRID)
    amounts = np.einsum("tij,ij->t", grids, _watched(grids) / np.float32(GRID**2))
    changes = video.features(CHANGE).rows[:, : GRID**2].mean(axis=1)
    around = ndimage.maximum_filter(amounts, footprint=[1, 0, 1], mode="constant")
    is_abrupt = (amounts > LEAST_CHANGE) & (amounts > ABRUPT * around)
    if np.sum(is_abrupt & (changes < WHOLE_CHANGE)) > len(amounts) // ROWS_PER_ABRUPT_CHANGE:
        return []
    is_busy = _sustained(np.where(is_abrupt, 0, amounts))
    busy, idle = _spans(is_busy), _spans(~is_busy)
    if not (busy and idle and _is_one_view(video, motion.times, busy, idle, is_abrupt)):
        return []
    # A row tells of the time since the row before.
    times = motion.edges(video.duration)
    starts = [event.start for event in events]
    known = np.searchsorted(times, starts)
    spans = [part for span in busy for part in _divided(span, amounts, known)]
    edges = sorted({0, len(amounts), *np.ravel(spans).tolist()})
    found = []
    for first, last in pairwise(edges):
        start, end = float(times[first]), float(times[last])
        if keep_idle or is_busy[first] or video.said(Segment(start, end)):
            score = events[max(0, bisect_right(starts, (start + end) / 2) - 1)].score
            found.append(Segment(start, end, score))
    return found


def _watched(grids: Floats) -> np.ndarray:
    """What never rests is a clock or a tree, unless the rest of the movement is its gestures."""
    watched, totals = watched_cells(grids)[0], grids.sum(axis=0)
    is_subject = totals[ndimage.minimum_filter(watched, 5)].sum() < totals[watched].sum() / 2
    return watched | is_subject


def _sustained(amounts: Floats) -> np.ndarray:
    """The rows of movement, without its brief pauses, its twitches and its trailing shadows."""
    moves = amounts > LEAST_MOTION
    is_busy = moves.copy()
    for first, last in _spans(~moves):
        is_inside = first > 0 and last < len(moves)
        around = amounts[max(0, first - SHORTEST) : last + SHORTEST].max()
        longest = LONGEST_FAINT_PAUSE if around < FAINT else 1 if around > BRISK else SHORTEST
        is_busy[first:last] = last - first <= (longest if is_inside else SHORTEST - 1)
    for first, last in _spans(is_busy):
        own = amounts[first:last]
        clear = np.flatnonzero(own >= ndimage.maximum_filter1d(own, 2 * SHORTEST + 1) / ABRUPT)
        start, end = first + clear[0], first + clear[-1] + 1
        is_busy[first:last] = False
        start, end = start * (start >= SHORTEST), end if end <= len(moves) - SHORTEST else last
        is_busy[start:end] = moves[start:end].sum() >= SHORTEST
    return is_busy


def _spans(marks: np.ndarray) -> list[Span]:
    edges = np.flatnonzero(np.diff(np.r_[False, marks, False])).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _divided(span: Span, amounts: Floats, known: np.ndarray) -> list[Span]:
    """Where the pace changes; and long movement also where the picture does."""
    first, last = span
    pace = np.log10(ndimage.median_filter(amounts[first:last], 3) + LEAST_CHANGE)[:, None]
    joins = merges(pace, np.ones(len(pace)), SHORTEST)
    cuts = {first + join.cut for join in joins if join.cost > PACE_PRICE and not join.forced}
    for start, end in pairwise(sorted({first, *cuts, last})):
        if end - start > ONE_HAPPENING:
            cuts |= {*known[(known > start + SHORTEST) & (known < end - SHORTEST)].tolist()}
    return list(pairwise(sorted({first, *cuts, last})))


def _is_one_view(
    video: Video, times: Floats, busy: list[Span], idle: list[Span], is_abrupt: np.ndarray
) -> bool:
    """By outlines, which outlast a change of light, but no cut, fade or scrolling."""

    def outlines(spans: list[Span]) -> list[Floats]:
        some = spans[:: 1 + len(spans) // COMPARED_FRAMES]
        return [*map(_outline, video.frames(times[np.sum(some, axis=1) // 2], OUTLINE_SIZE))]

    is_idle = np.zeros(len(times), bool)
    for first, last in idle:
        is_idle[first:last] = ~is_abrupt[first:last]
    held = [span for span in _spans(is_idle) if span[1] - span[0] >= SHORTEST]
    if not held or _is_screen(*video.frames([times[sum(held[0]) // 2]])):
        return False
    stills = outlines(held)
    view = np.median(stills, axis=0) if len(stills) > 2 else stills[0]
    return bool(
        min(view @ other / np.linalg.norm(view) for other in stills) > SAME_VIEW
        and np.median([view @ other for other in outlines(busy)]) > SAME_BUSY_VIEW
    )


def _is_screen(picture: np.ndarray) -> bool:
    """What a screen shows matters while it is still."""
    return is_flat(picture) and len(read_lines(picture)) > MOST_CAMERA_LINES


def _outline(picture: np.ndarray) -> Floats:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    lit = (grey > BLACK).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(lit)  # bars are in every shot
    grey = grey[top : top + height, left : left + width] if width else grey
    grey = cv2.GaussianBlur(cv2.resize(grey, OUTLINE_SIZE).astype(np.float32), (0, 0), 1)
    edges = np.sqrt(np.hypot(*np.gradient(grey))).ravel()
    return (edges - edges.mean()) / max(edges.std() * len(edges) ** 0.5, 1e-6)
