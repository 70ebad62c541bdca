"""`concurrency` against a mock server that takes 1 s for each request and serves 8 at once."""

import threading
import time

import densecap
from benchmarks.common import parser, print_table
from benchmarks.footage import footage
from tests.support.server import reply, serving

EVENTS, SLOTS = 64, 8

if __name__ == "__main__":
    video, slots = (
        footage(parser(__doc__).parse_args().work, 360, 2 * EVENTS),
        threading.Semaphore(SLOTS),
    )
    segments = [densecap.Segment(2 * number, 2 * number + 2) for number in range(EVENTS)]

    def slowly(request):
        with slots:
            time.sleep(1)
        return reply("A rabbit wakes up.")

    seconds = {}
    with serving(slowly) as server:
        for count in 1, 4, SLOTS:
            began, options = time.perf_counter(), {"server": server.url, "concurrency": count}
            densecap.caption(video, segments=segments, captioners="server:mock", **options)
            seconds[count] = time.perf_counter() - began
    print_table(
        ["Concurrency", f"{EVENTS} events", "Ratio"],
        ([count, f"{t:.1f} s", f"{seconds[1] / t:.1f}x"] for count, t in seconds.items()),
    )
