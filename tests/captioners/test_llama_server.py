"""Against a real llama.cpp server, which the test starts and stops."""

import os
import shutil
from pathlib import Path

import pytest

import densecap
from densecap import Segment
from densecap.errors import DensecapError
from tests.support.server import llama_server

pytestmark = pytest.mark.slow
KEY = "a-key-for-this-test"


@pytest.fixture(scope="module")
def url():
    if not (shutil.which("llama-server") and (folder := os.environ.get("DENSECAP_TEST_GGUF"))):
        pytest.skip("needs llama-server, and DENSECAP_TEST_GGUF")
    with llama_server(Path(folder), "--api-key", KEY) as url:
        yield url


def caption(video, url):
    options = {"captioners": "server:any", "server": url, "frames": 1}
    return densecap.caption(video, segments=[Segment(1.2, 3), Segment(7.6, 10)], **options)


def test_it_describes_each_event_in_order(url, bikes, monkeypatch):
    monkeypatch.setenv("DENSECAP_API_KEY", KEY)
    cars, bicycle = (event.sentence.lower() for event in caption(bikes, url))
    assert any(word in cars for word in ("car", "taxi", "street"))
    assert any(word in bicycle for word in ("bicycle", "bike"))


def test_a_wrong_key_stops_the_run_with_the_servers_reason(url, bikes, monkeypatch):
    monkeypatch.setenv("DENSECAP_API_KEY", "another-key")
    with pytest.raises(DensecapError, match="401: Invalid API Key"):
        caption(bikes, url)
