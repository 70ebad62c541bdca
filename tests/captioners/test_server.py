import base64
import io
import signal
import sys
import threading
import time

import pytest
from PIL import Image

import densecap
from densecap import Segment
from densecap.captioners import server as module
from densecap.errors import DensecapError, InputError
from densecap.formats import read_annotations
from tests.support.commands import refusal, run, start
from tests.support.server import fault, prompt_of, reply, serving
from tests.support.videos import moving_square, write_video

KEY = "sk-very-secret"
# A shell's background job, as the tests may be, starts with Ctrl-C ignored.
INTERRUPTIBLE = """
import signal, densecap.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
densecap.cli.main()
"""
GOOD = reply("A square moves.")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("served") / "clip.mp4", moving_square(80))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(module, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setenv("DENSECAP_API_KEY", KEY)


def caption(video, server, events=1, **options):
    segments = {"clip": [Segment(n, n + 1) for n in range(events)]}
    options = {"captioners": "server:some/model:7b", "server": server.url} | options
    return [event.sentence for event in densecap.caption(video, segments=segments, **options)]


def test_a_request_holds_the_model_the_key_and_the_frames(video):
    with serving(GOOD) as server:
        assert caption(video, server, frames=3) == ["A square moves."]
    (request,) = server.requests
    assert request["path"] == "/v1/chat/completions" and request["key"] == f"Bearer {KEY}"
    assert request["model"] == "some/model:7b"
    urls = [part["image_url"]["url"] for part in request["messages"][0]["content"][:-1]]
    pictures = [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in urls]
    assert [picture.size for picture in pictures] == [(64, 48)] * 3


def test_requests_are_in_flight_together_and_results_keep_their_order(video):
    together = threading.Barrier(4, timeout=20)

    def answer(request):
        together.wait()
        return reply(f"At {prompt_of(request)}")

    with serving(answer) as server:
        said = caption(video, server, 8, prompt="{start}", concurrency=4)
    assert said == [f"At 0:0{n}.0" for n in range(8)]


def test_a_prompt_is_filled_in_and_other_braces_stay(video, tmp_path):
    (words := tmp_path / "clip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nSay {end}\n")
    with serving(reply("One."), reply("Two.")) as server:
        caption(video, server, 2, prompt='{previous}|{end}|{speech}|{"a": {x}}', speech=words)
    assert [*map(prompt_of, server.requests)] == [
        '|0:01.0||{"a": {x}}',
        'One.|0:02.0|Say {end}|{"a": {x}}',
    ]


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_passing_faults_are_tried_again(video, status):
    with serving(fault(status), fault(status), GOOD) as server:
        assert caption(video, server) == ["A square moves."]


def test_a_timeout_is_tried_again(video, monkeypatch):
    monkeypatch.setattr(module, "REPLY_SECONDS", 0.125)
    over = threading.Event()
    with serving(lambda _: over.wait(20) and reply("Too late."), GOOD) as server:
        assert caption(video, server) == ["A square moves."]
        over.set()


def test_retry_after_is_obeyed(video):
    times = []
    answers = fault(429, Retry_After="0.3"), GOOD
    with serving(*(lambda _, a=a: times.append(time.monotonic()) or a for a in answers)) as server:
        caption(video, server)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_wrong_key_or_model_stops_the_run_with_the_reason_but_not_the_key(video, status):
    with serving(fault(status, f"No use: {KEY}")) as server, pytest.raises(DensecapError) as error:
        caption(video, server, 8, concurrency=1)
    assert "No use: [key]" in str(error.value) and len(server.requests) == 1


def test_a_server_that_is_not_running_stops_the_run(video):
    with serving(GOOD) as server:
        pass
    with pytest.raises(DensecapError, match="cannot be reached"):
        caption(video, server)


def test_a_redirect_is_not_followed(video):
    with serving(GOOD) as other, serving(fault(307, Location=other.url)) as server:
        with pytest.raises(DensecapError, match="redirects"):
            caption(video, server)
        assert not other.requests


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (reply(""), "is empty"),
        (reply(None, refusal="I will not"), "I will not"),
        (reply("A man", "content_filter"), "content filter"),
        (reply("A man walks into a", "length"), "cut off"),
        (reply("<think>Hm. Let me see.", "length"), "cut off"),
        (reply("Got it, let's look at the frames one by one. First", "length"), "cut off"),
        (reply("Okay!"), "is empty"),
    ],
)
def test_what_is_not_a_whole_caption_is_not_written(video, answer, reason):
    with serving(answer) as server, pytest.raises(InputError, match=reason):
        caption(video, server)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("<think>Hm. So.</think>\nA dog runs. It barks.", "A dog runs."),
        ("Hm. So.</think>A dog runs", "A dog runs"),
        ("Dr. Lee and J. Doe meet at 3.5 km. Then they go.", "Dr. Lee and J. Doe meet at 3.5 km."),
        ("Am 3. Mai läuft ein Hund an. Er bellt.", "Am 3. Mai läuft ein Hund an."),
        ("<thought>Hm.</thought>A *dog* runs.", "A dog runs."),
        ("Okay! Here is the clip:\n\n**A dog runs.**\n\nLet me know if so.", "A dog runs."),
        ('Sure, here\'s a caption: "A dog runs."', "A dog runs."),
        ("## Summary\n- A `dog` runs.\n- It barks.", "A dog runs."),
        ("Voici la description :\nUn chien court.", "Un chien court."),
        ("A sign reads: 3 * 4 * 5 and a_b_c.", "A sign reads: 3 * 4 * 5 and a_b_c."),
        ("Hikers cross a stream.", "Hikers cross a stream."),
        pytest.param("a" * 60_000, "a" * 60_000, id="one long word"),
        ("犬が走る。猫が寝る。", "犬が走る。"),
    ],
)
def test_the_first_sentence_is_kept_without_the_thinking(video, text, first):
    with serving(reply(text)) as server:
        assert caption(video, server) == [first]


def test_max_tokens_keeps_every_whole_sentence(video, caplog):
    with serving(reply("un chien court. Il aboie. Puis il", "length")) as server:
        assert caption(video, server, max_tokens=9) == ["un chien court. Il aboie."]
    assert server.requests[0]["max_tokens"] == 9 and "ends early" in caplog.text


def test_a_cut_reply_to_the_users_own_prompt_is_told_of_once(video, caplog):
    with serving(reply("One. Two.")) as server:
        caption(video, server, 3, prompt="Tell all.")
    assert caplog.text.count("cut after its first sentence") == 1


def test_a_rerun_asks_only_for_what_is_missing_and_nothing_holds_the_key(video, tmp_path):
    options = {"output": tmp_path / "out.jsonl", "concurrency": 1, "prompt": "{start}"}
    with serving(reply("One."), reply("Two."), fault(401), reply("Three.")) as server:
        with pytest.raises(DensecapError):
            caption(video, server, 3, **options)
        assert caption(video, server, 3, **options) == ["One.", "Two.", "Three."]
    assert len(server.requests) == 4
    assert not any(KEY in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert len(read_annotations(options["output"]).videos["clip"].events) == 3
    made = read_annotations(options["output"]).videos["clip"].provenance
    assert made["captioners"] == ["server:some/model:7b"] and made["options"]["prompt"] == "{start}"


def test_there_is_no_default_address(video):
    assert "--server" in refusal("caption", video, "--captioner=server:model")
    assert "--server http" in refusal("caption", video, "--captioner=http://127.0.0.1:8080")
    assert "not a decoder" in refusal(
        *("caption", video, "--captioner=server:m", "--captioner=lstm-t"),
        "--server=http://127.0.0.1:8080/v1",
    )


def test_a_list_of_paths_names_videos_and_picks_them(world, tmp_path):
    paths = [world.videos / "red-blue.mp4", world.videos / "green-red.mp4"]
    (listing := tmp_path / "list.txt").write_text("".join(f"{path}\r\n" for path in paths))
    for number, inputs in enumerate(([f"@{listing}"], [world.videos, "--only", listing])):
        run("caption", *inputs, *world.flags, "-o", output := tmp_path / f"{number}.jsonl")
        assert sorted(read_annotations(output).videos) == ["green-red", "red-blue"]


def test_a_model_that_thinks_long_is_given_room(video):
    def answer(request):
        is_short = request["max_tokens"] < 2000
        return reply("Got it, let's look. Frame one", "length") if is_short else GOOD

    with serving(answer) as server:
        assert caption(video, server, 3, concurrency=1) == ["A square moves."] * 3
    assert len(server.requests) == 4 and len({*map(prompt_of, server.requests)}) == 1


@pytest.mark.parametrize("refused", [fault(400), fault(500), reply("", "content_filter")])
def test_an_event_that_is_always_refused_costs_only_itself(video, tmp_path, refused):
    (tmp_path / "at.csv").write_text("start,end\n0,1\n1,2\n2,3")
    with serving(lambda r: refused if prompt_of(r) == "0:00.0" else GOOD) as server:
        command = ["caption", video, "--captioner=server:m", "--server", server.url]
        command += ["--prompt={start}", "--segments", tmp_path / "at.csv", "-o", tmp_path / "o.csv"]
        for _ in range(2):
            assert "clip at 0:00.0" in refusal(*command, status=1)
            events = read_annotations(tmp_path / "o.csv").videos["clip"].events
            assert [event.start for event in events] == [1, 2]


@pytest.mark.parametrize(
    ("answer", "remedy", "requests"),
    [
        (fault(500, "image input is not supported - you may need the mmproj"), "projector", 1),
        (fault(429, "You exceeded your current quota"), "account's quota", 1),
        (fault(400, "The model x does not exist"), "model's name", 1),
        (fault(400, "No"), "8 events in a row", 8),
    ],
)
def test_a_lasting_fault_stops_the_run(video, answer, remedy, requests):
    with serving(answer) as server, pytest.raises(DensecapError, match=remedy):
        caption(video, server, 20, concurrency=1)
    assert len(server.requests) == requests


def pictures_in(request):
    urls = [part["image_url"]["url"] for part in request["messages"][0]["content"][:-1]]
    return [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size for url in urls]


def test_frames_are_tiled_where_a_server_would_drop_or_refuse_some(video):
    with serving(GOOD) as server:
        caption(video, server, frames=6)
    assert pictures_in(server.requests[0]) == [(128, 48)] * 3
    one = fault(400, "At most 1 image(s) may be provided in one request.")
    with serving(lambda request: one if len(pictures_in(request)) > 1 else GOOD) as server:
        assert caption(video, server, 2, concurrency=1) == ["A square moves."] * 2
    assert [*map(pictures_in, server.requests[1:])] == [[(128, 96)]] * 2


def test_requests_that_wait_their_turn_are_not_sent_again(video, monkeypatch):
    monkeypatch.setattr(module, "REPLY_SECONDS", 1)
    turn = threading.Lock()

    def one_at_a_time(_):
        with turn:
            time.sleep(0.4)
        return GOOD

    with serving(one_at_a_time) as server:
        caption(video, server, 4)
    assert len(server.requests) == 4


@pytest.mark.parametrize("status", [200, 400])
def test_a_deeply_nested_reply_is_an_ordinary_error(video, status):
    with serving((status, b"[" * 100_000, {})) as server, pytest.raises(DensecapError):
        caption(video, server)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http", "socks5", "socks"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_on_this_machine_is_never_reached_by_proxy(
    video, monkeypatch, variable, scheme, host
):
    with serving(GOOD) as proxy, serving(GOOD) as server:
        for name in "NO_PROXY", "no_proxy", variable.lower():
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.server_port}")
        server.url = server.url.replace("127.0.0.1", host)
        assert caption(video, server) == ["A square moves."] and not proxy.requests


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_does_not_wait_for_a_hung_request(video):
    asked, over = threading.Event(), threading.Event()
    with serving(lambda _: asked.set() or (over.wait(120) and GOOD)) as server:
        flags = ["--captioner=server:m", "--server", server.url, "--proposer=uniform"]
        process = start("-c", INTERRUPTIBLE, "caption", video, *flags)
        assert asked.wait(100)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
        over.set()
    assert process.returncode == 130 and "Traceback" not in err
