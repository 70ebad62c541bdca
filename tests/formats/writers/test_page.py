"""The HTML page, most of it in a real browser."""

import io
import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from PIL import Image

import densecap
from densecap.events import Event, Segment, Timeline
from densecap.formats import write_results
from densecap.options import Writing
from densecap.outputs import Outputs
from tests.support.hostile import HOSTILE
from tests.support.speech import write_sound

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
    return Timeline(
        "trip",
        10,
        (Event(0, 4, "A woman packs."), Event(4, 10, "Boats leave.")),
        path=path,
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
        assert not os.environ.get("CI"), "CI must run the page in a browser"
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def show(browser, tmp_path):
    """Open results in a tab, which may neither raise an error nor ask the network."""
    tab, faults = new_tab(browser, offline=True), []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def show(*results):
        write(results, tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield show
    tab.close()
    assert not faults


def new_tab(browser, **options):
    tab = browser.new_page(**options)
    tab.add_init_script(
        "addEventListener('seeking', e => e.target.sought = e.target.currentTime, 1)"
    )
    # Or what is on the screen would depend on the machine's speed.
    tab.add_init_script("addEventListener('loadedmetadata', e => e.target.playbackRate = 0, 1)")
    return tab


def write(results, path):
    outputs = Outputs(Writing(output=path), [one.id for one in results], sentences=True)
    with outputs.holding([], []):
        outputs.write(results)


def time_shown(tab):
    """Where the first player went, once it has the picture. It is then paused."""
    return tab.locator("video").first.evaluate(
        """async video => {
            for (let tries = 0; video.readyState < 2 || video.seeking; tries++) {
                if (tries > 1000) throw Error("the video does not load");
                await new Promise(done => setTimeout(done, 20));
            }
            video.pause();
            return video.sought ?? video.currentTime;
        }"""
    )


def sentences_shown(tab):
    return tab.locator("section:not([hidden]) li:not([hidden]) .sentence").all_text_contents()


def saying(id, *sentences):
    events = tuple(Event(n, n + 1, sentence) for n, sentence in enumerate(sentences))
    return Timeline(id, len(events), events)


def settle(tab):
    """Wait until nothing scrolls any more."""
    tab.evaluate(
        """async () => {
            const places = () => [...document.querySelectorAll(".lists")].map(l => l.scrollTop);
            for (let still = 0, last; still < 6; last = `${places()}`) {
                await new Promise(requestAnimationFrame);
                still = last === `${places()}` ? still + 1 : 0;
            }
        }"""
    )


def in_sight(tab, selector):
    """Whether the middle of the first match is on the screen, with nothing over it."""
    settle(tab)
    return tab.locator(selector).first.evaluate(
        """item => {
            const { x, y, width, height } = item.getBoundingClientRect();
            return item.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def test_only_one_small_video_is_embedded(trip, tmp_path, monkeypatch):
    def embeds(*results):
        write(results, tmp_path / "page.html")
        return "data:video/webm" in (tmp_path / "page.html").read_text(encoding="utf-8")

    assert embeds(trip)
    assert not embeds(trip, replace(trip, id="other"))
    monkeypatch.setattr("densecap.outputs.MAX_EMBEDDED_BYTES", trip.path.stat().st_size - 1)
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
    tab = show(trip, Timeline("harbour", 5, (Event(0, 5, "A boat docks."),)))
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
        assert sentences_shown(tab) == found
    assert tab.locator(".video:visible").count() == 1


def test_hostile_text_stays_text(show, trip):
    events = tuple(Event(n, n + 1, text) for n, text in enumerate(HOSTILE))
    name = HOSTILE[1]
    tab = show(replace(trip, id=name, events=events, references=events, curves={name: [1]}))
    shown = tab.locator(".sentence").all_text_contents()
    assert shown == 2 * [" ".join(text.split()) for text in HOSTILE]
    assert (tab.inner_text("h1"), tab.title()) == (name, f"{name} · densecap")
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [3, 2]


def test_a_video_that_cannot_play_is_said_so_and_its_thumbnail_shown(show, trip, tmp_path):
    tab = show(replace(trip, path=tmp_path / "gone.mp4"))
    assert tab.wait_for_selector(".unplayable").inner_text().endswith("gone.mp4")
    assert tab.get_attribute("video", "poster").startswith("data:image/jpeg")


def test_the_search_matches_words(show):
    man, woman = "A man is making tea, in a café.", "A woman is making many cars."
    video, game, chinese = "A boy is playing a video game.", "A girl is playing.", "女人在做饭"
    tab = show(saying("video7131", man, woman, game), saying("video_2", video, chinese))
    for query, found in {
        "man making": [man],
        "making man": [man],
        "car": [woman],
        "making wom": [woman],  # still being typed
        "oman": [],
        "playing video": [video],
        "playing video7131": [game],
        "video_2": [video, chinese],
        "man, tea": [man],
        "(cafe)": [man],
        "做饭": [chinese],
        ",": [man, woman, game, video, chinese],
    }.items():
        tab.fill("#search", query)
        assert sentences_shown(tab) == found, query


def test_references_are_counted_apart_and_a_lone_video_is_found_by_its_id(show, trip):
    tab = show(trip)
    for query, count in {
        "boats": "1 found, and 1 reference",
        "trip packs": "1 found",
        "trip": "2 found, and 1 reference",
        "zebra": "0 found",
    }.items():
        tab.fill("#search", query)
        assert tab.inner_text("#found") == count


def test_proposals_are_searched_only_by_the_names_of_several_videos(show):
    yard, lane = (Timeline(id, 5, (Event(0, 5, ""),)) for id in ("yard", "lane"))
    assert show(yard).locator("#search").count() == 0
    tab = show(yard, lane)
    tab.fill("#search", "la")
    assert tab.locator(".video:visible").get_attribute("data-id") == "lane"


def test_the_search_shows_its_first_hit_and_outlasts_leaving(show, trip, tmp_path):
    long = replace(saying("a", *["A dog runs."] * 40, "A cat."), path=trip.path)
    tab = show(long, *(saying(id, *["A dog sits."] * 20) for id in "bc"))
    tab.evaluate("document.querySelector('.lists').scrollTo(0, 900); scrollTo(0, 2000)")
    assert not in_sight(tab, ".event")
    tab.fill("#search", "dog")
    assert in_sight(tab, ".event")
    tab.fill("#search", "a cat")
    (tmp_path / "other.html").write_text("elsewhere")
    tab.goto((tmp_path / "other.html").as_uri())
    tab.go_back()
    assert (tab.input_value("#search"), sentences_shown(tab)) == ("a cat", ["A cat."])


def test_one_video_plays_at_a_time_and_none_unseen(show, trip):
    tab = show(trip, replace(saying("other", "A cat."), path=trip.path))
    tab.wait_for_selector("video >> nth=1")
    videos = tab.locator("video")
    for video in videos.all():
        video.evaluate("video => { video.muted = video.loop = true; return video.play() }")
    assert videos.evaluate_all("all => all.map(video => video.paused)") == [True, False]
    tab.fill("#search", "boats")
    assert videos.evaluate_all("all => all.map(video => video.paused)") == [True, True]


@pytest.fixture
def served(browser, trip, tmp_path):
    """A page of linked videos behind Python's own server, which cannot send part of a file."""
    linked = replace(trip, path=tmp_path / trip.path.name)
    shutil.copy(trip.path, linked.path)
    write_results([linked, saying("other", "A cat.")], tmp_path / "index.html")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        new_tab(
            browser,
        ) as tab,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.server_port}/")
            assert time_shown(tab) == 0
            yield tab
        finally:
            server.shutdown()


def test_a_click_seeks_behind_a_server_without_ranges(served):
    served.click("text=Boats leave. >> nth=0")
    served.wait_for_selector(".notice", state="hidden")
    assert time_shown(served) == 4


def test_a_seek_that_the_server_prevents_is_explained(served):
    served.route("**/*.webm", lambda route: route.abort())
    served.click("text=Boats leave. >> nth=0")
    assert "range requests" in served.wait_for_selector("text=only from its start").inner_text()


def test_a_nested_event_shows_its_own_thumbnail(show, trip, tmp_path):
    events = (Event(0, 10, "All."), Event(0, 2, "First."), Event(4, 6, "Inner."))
    gone = replace(trip, path=tmp_path / "gone.mp4", events=events, thumbnails=(b"a", b"b", b"c"))
    tab = show(gone)
    for target, number in [
        (".predictions .event >> nth=2", 2),
        (".predictions .event >> nth=0", 0),
        (".predictions .bar >> nth=1", 1),
        (".curve svg", 2),
    ]:
        tab.click(target)
        assert tab.get_attribute("video", "poster") == tab.get_attribute(
            f"img >> nth={number}", "src"
        )


def test_enter_on_a_reference_keeps_it_in_sight_and_marks_the_playing_event(show, trip):
    events = tuple(Event(n / 4, (n + 1) / 4, f"Step {n}.") for n in range(40))
    tab = show(replace(trip, events=events, references=(Event(1, 2, "Early."),)))
    tab.focus(".references .event")
    tab.keyboard.press("Enter")
    assert time_shown(tab) == 1 and in_sight(tab, ".references .event")
    assert tab.locator("[aria-current=true] .sentence").all_inner_texts() == ["Step 4.", "Early."]
    tab.click(".predictions .bar >> nth=20")
    assert tab.locator("[aria-current] .sentence").all_inner_texts() == ["Step 20."]


def test_the_page_of_proposals_explains_itself(show, trip):
    others = [Segment(n / 10, 9, 0.5) for n in range(25)]
    candidates = (Segment(0, 4, 0.91), *others, Segment(4, 6, 0.12))
    events = (Event(0, 4.04, "", 0.91), Event(4.04, 6, "", 0.12))
    made = {"proposer": "three-stage"}
    tab = show(replace(trip, events=events, candidates=candidates, provenance=made))
    assert "proposer: three-stage" in tab.inner_text("header")
    assert "chosen as an event" in tab.inner_text(".legend")
    assert tab.locator(".bar.chosen").all_inner_texts() == ["✓ 0.91", "✓ 0.12"]
    assert tab.locator(".candidates .number").all_inner_texts() == ["✓ event 1", "✓ event 2"]
    assert tab.locator(".candidates .score").all_inner_texts()[:2] == ["score 0.91", "score 0.50"]


def test_the_page_of_hits_names_the_query_and_ranks_them(show):
    query = HOSTILE[1]
    tab = show(
        replace(saying("a", query, query), ranks=(1, 3)), replace(saying("b", query), ranks=(2,))
    )
    assert tab.inner_text("h1") == f"“{query}” in 2 videos"
    assert tab.locator(".number").all_text_contents() == ["1", "2", "3"]


def test_the_page_of_a_search_carries_only_the_hits_and_plays_each(show, trip):
    hits = (Event(7, 9, "boats"), Event(1, 2, "boats"))
    tab = show(replace(trip, events=hits, ranks=(1, 2), references=(), candidates=()))
    assert tab.locator(".number").all_text_contents() == ["1", "2"]
    for number, seconds in (1, 1), (0, 2):
        tab.click(f".predictions .event >> nth={number}")
        tab.wait_for_function(f"() => !document.querySelectorAll('video')[{number}].paused")
        player = tab.locator("video").nth(number)
        assert player.evaluate("async v => (await v.play(), v.duration)") == pytest.approx(seconds)
    assert tab.locator("video").nth(1).evaluate("video => video.paused")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("a bus", []),
        ("photo", [1]),
        ("baby", [1]),
        ("babies", [1]),
        ("red car", [2]),
        ("cars", [2]),
    ],
)
def test_search_takes_whole_words_in_either_number(show, query, found):
    said = "A busy street.", "Two babies hold photos.", "A red car."
    tab = show(saying("red car", *said))
    tab.fill("#search", query)
    tab.press("#search", "Enter")
    assert sentences_shown(tab) == [said[number] for number in found]


def test_a_match_in_speech_is_marked_and_brought_into_sight(show):
    speech = "And so on. " * 400 + "A giraffe."
    tab = show(Timeline("talk", 9, (Event(0, 9, "", speech=speech),)))
    tab.fill("#search", "giraffe")
    assert tab.evaluate("[...CSS.highlights.get('found')].map(String)") == ["giraffe"]
    assert tab.locator(".speech").evaluate("speech => speech.scrollTop") > 0


def test_a_sound_file_keeps_its_controls(show, tmp_path):
    path = write_sound(tmp_path / "talk.flac", np.zeros(32_000))
    tab = show(Timeline("talk", 2, (Event(0, 2, "Talk."),), path=path))
    time_shown(tab)
    assert tab.locator("video[controls]").count() and tab.locator(".unplayable").is_hidden()


def saved(tab, button, folder):
    with tab.expect_download() as download:
        tab.click(f"[data-action={button}]")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_review_by_keyboard_survives_a_reload_and_is_converted(show, trip, tmp_path):
    events = (
        Event(0, 2, "One.", 0.9),
        Event(2, 4, "Two.", 0.2, alternatives=("Second.", "Other.")),
        Event(4, 6, "Three.", 0.5),
        Event(6, 8, "Four.", 0.7),
        Event(8, 10, "Five.", 0.8),
    )
    tab, typed = show(replace(trip, events=events, references=())), "<img src=x onerror=f()> & é"
    for key in "Enter", "Enter", "2", "Enter", "e":
        tab.keyboard.press(key)
    tab.keyboard.type(typed)
    for key in "Enter", "Delete", "u", "m":
        tab.keyboard.press(key)
    assert tab.text_content("#progress") == "4 of 4 checked, not saved"
    warned = []
    tab.on("dialog", lambda dialog: warned.append(dialog.type) or dialog.accept())
    tab.reload()
    assert warned == ["beforeunload"] and sentences_shown(tab) == ["One.", "Other.", typed, "Four."]
    densecap.convert(saved(tab, "save", tmp_path), tmp_path / "labels.csv")
    assert densecap.read(tmp_path / "labels.csv")["trip"] == [
        Event(0, 2, "One.", 0.9, checked=True),
        Event(2, 4, "Other.", 0.2, checked=True, original="Two."),
        Event(4, 6, typed, 0.5, checked=True, original="Three."),
        Event(6, 10, "Four.", 0.7, checked=True),
    ]
    cues = densecap.read(saved(tab, "subtitles", tmp_path))["trip"]
    assert [(cue.end, cue.sentence) for cue in cues[2:]] == [(6, typed), (10, "Four.")]


def test_boundaries_are_dragged_and_events_split_and_added(show, trip, tmp_path):
    tab = show(replace(trip, events=(Event(0, 4, "A.", 0.9), Event(4, 10, "B.", 0.1))))
    tab.check("#doubtful")
    tab.click("[data-action=review]")
    assert tab.input_value("#typed") == "B."
    track = tab.locator(".row.predictions .track").bounding_box()
    tab.hover(".handle.start")
    tab.mouse.down()
    tab.mouse.move(track["x"] + track["width"] * 0.6, track["y"] + 5)
    tab.mouse.up()
    tab.wait_for_selector(".event.checked")
    tab.click("[data-action=split]")
    tab.click("[data-action=add]")
    tab.keyboard.type("Added.")
    found = densecap.read(saved(tab, "save", tmp_path))["trip"]
    times = [(round(e.start), round(e.end), e.sentence, e.original) for e in found]
    assert sorted(times) == [
        (0, 6, "A.", None),
        (6, 8, "B.", None),
        (6, 9, "Added.", None),
        (8, 10, "B.", None),
    ]
