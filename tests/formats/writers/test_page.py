"""The HTML page, most of it in a real browser."""

import io
import shutil
from dataclasses import replace

import av
import pytest
from PIL import Image

from densecap.events import Event, Segment
from densecap.formats import VideoResult, write_results
from densecap.formats.writers import page as page_writer
from tests.support.hostile import HOSTILE

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "trip #1 100% é.webm"
    picture, jpeg = Image.new("RGB", (64, 48), "teal"), io.BytesIO()
    picture.save(jpeg, "JPEG")
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libvpx", rate=2, width=64, height=48)
        for _ in range(20):
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode())
    return VideoResult(
        "trip",
        10,
        (Event(0, 4, "A woman packs."), Event(4, 10, "Boats leave.")),
        path,
        thumbnails=2 * (jpeg.getvalue(),),
        references=(Event(6, 9, "Two boats sail."),),
        curves={"start": [0, 1, 0]},
        candidates=(Segment(2, 8, 0.5),),
    )


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def show(browser, tmp_path):
    """Open results in a tab, which may neither raise an error nor ask the network."""
    tab, faults = browser.new_page(offline=True), []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def show(*results):
        write_results(results, tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield show
    tab.close()
    assert not faults


def time_shown(tab):
    """Where the first player stands, once it has the picture."""
    return tab.locator("video").first.evaluate(
        """async video => {
            for (let tries = 0; video.readyState < 2 || video.seeking; tries++) {
                if (tries > 1000) throw Error("the video does not load");
                await new Promise(done => setTimeout(done, 20));
            }
            return video.currentTime;
        }"""
    )


def test_only_one_small_video_is_embedded(trip, tmp_path, monkeypatch):
    def embeds(*results):
        write_results(results, tmp_path / "page.html")
        return "data:video/webm" in (tmp_path / "page.html").read_text(encoding="utf-8")

    assert embeds(trip)
    assert not embeds(trip, replace(trip, id="other"))
    monkeypatch.setattr(page_writer, "MAX_EMBEDDED_BYTES", trip.path.stat().st_size - 1)
    assert not embeds(trip)


def test_a_click_seeks_the_video(show, trip):
    tab = show(trip)
    for target, seconds in [
        (".predictions .event >> nth=1", 4),
        (".references .event", 6),
        (".candidates .bar", 2),
        (".curve svg", 5),  # its middle
    ]:
        tab.click(target)
        assert time_shown(tab) == pytest.approx(seconds, abs=0.02)
    assert tab.locator(".event.current .sentence").all_inner_texts() == ["Boats leave."]
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth)") == [64, 64]
    rows = ["Events", "References", "Start", "Candidates"]
    assert tab.locator(".label").all_inner_texts() == rows


def test_several_videos_are_linked_and_searched(show, trip):
    tab = show(trip, VideoResult("harbour", 5, (Event(0, 5, "A boat docks."),)))
    tab.wait_for_selector("video")
    tab.click("text=Boats leave. >> nth=0")
    assert time_shown(tab) == 4
    for query, found in {
        "BOAT": ["Boats leave.", "Two boats sail.", "A boat docks."],
        "boat harbour": ["A boat docks."],
        "zebra": [],
        "packs": ["A woman packs."],
    }.items():
        tab.fill("#search", query)
        assert (
            tab.locator("section:not([hidden]) li:not([hidden]) .sentence").all_text_contents()
            == found
        )
        assert tab.inner_text("#found") == f"{len(found)} found"
    assert tab.locator(".video:visible").count() == 1


def test_hostile_text_stays_text(show, trip):
    events = tuple(Event(n, n + 1, text) for n, text in enumerate(HOSTILE))
    name = HOSTILE[1]
    tab = show(replace(trip, id=name, events=events, references=events, curves={name: [1]}))
    shown = tab.locator(".sentence").all_text_contents()
    assert shown == 2 * [" ".join(text.split()) for text in HOSTILE]
    assert (tab.inner_text("h1"), tab.title()) == (name, f"{name} · densecap")
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [2, 2]


def test_a_video_that_cannot_play_is_said_so_and_its_thumbnail_shown(show, trip, tmp_path):
    tab = show(replace(trip, path=tmp_path / "gone.mp4"))
    assert tab.wait_for_selector(".unplayable").inner_text().endswith("gone.mp4")
    assert tab.get_attribute("video", "poster").startswith("data:image/jpeg")
