import json

import pytest

from densecap.errors import InputError
from densecap.formats import read_annotations


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or a JSON value under a name, and give the videos read from it."""

    def read(name, content, **options):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(tmp_path / name, **options).videos

    return read


@pytest.fixture
def refusal(read):
    """The one line with which a file is refused. It must name the file."""

    def refusal(name, content, **options):
        with pytest.raises(InputError) as raised:
            read(name, content, **options)
        message = str(raised.value)
        assert name in message and message.isprintable()
        return message

    return refusal
