"""Talk on three subjects, as a transcript, and files with sound."""

from fractions import Fraction

import av
import numpy as np

SUBJECTS = {
    "bread": "The bread dough needs flour, water and yeast. Knead the dough until it is smooth. "
    "Let the dough rise in a warm bowl. Bake the bread in a very hot oven.",
    "planet": "Jupiter is the largest planet around the sun. The planet has dozens of moons. "
    "A telescope shows the moons of the planet. Saturn is a planet with rings of ice.",
    "football": "The football match began with an early goal. The striker kicked the football "
    "wide. A penalty won the football match. The football fans cheered for the goalkeeper.",
}
CUE_SECONDS, REPEATS = 5, (3, 6, 4)
EDGES = [0, 60, 180, 260]


def write_talk(path):
    sentences = [
        sentence.strip()
        for text, times in zip(SUBJECTS.values(), REPEATS, strict=True)
        for sentence in text.split(".")[:-1] * times
    ]

    def clock(number):
        return "{:02}:{:02}.000".format(*divmod(number * CUE_SECONDS, 60))

    cues = [f"{clock(n)} --> {clock(n + 1)}\n{text}.\n" for n, text in enumerate(sentences)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["WEBVTT\n", *cues]))
    return path


def write_sound(path, samples, rate=16_000):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("flac", rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        file.mux([*stream.encode(frame), *stream.encode()])
    return path


def remux(output, *sources):
    """The first stream of each source, and the chapters of all, in one file."""
    opened = [av.open(str(source)) for source in sources]
    with av.open(str(output), "w") as file:
        file.set_chapters([chapter for source in opened for chapter in source.chapters()])
        copies = {s: file.add_stream_from_template(s.streams[0]) for s in opened if s.streams}
        for source, stream in copies.items():
            for packet in filter(lambda packet: packet.size, source.demux(source.streams[0])):
                packet.stream = stream
                file.mux(packet)
    for source in opened:
        source.close()
    return output
