"""Run the main jobs from a built wheel, outside the checkout. `--git` installs from a git URL.

The dependencies come from the environment that runs this script.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from demo import bikes

ROOT = Path(__file__).resolve().parents[1]


def check(folder: Path, from_git: bool) -> None:
    site = folder / "site"
    environment = os.environ | {"PYTHONPATH": str(site)}

    def python(*arguments: object) -> str:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    if from_git:
        source = f"git+{ROOT.as_uri()}"
    else:
        python("-m", "build", "--quiet", "--outdir", folder, ROOT)
        (source,) = map(str, folder.glob("*.whl"))
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source)

    home = Path(python("-c", "import densecap; print(densecap.__file__)").strip()).parent
    assert home.samefile(site / "densecap"), f"imported from {home}"
    assert (home / "py.typed").exists()
    python("-m", "densecap", "caption", bikes(), "--max-events=1", "-oevents.json", "-opage.html")
    (folder / "labels.csv").write_text(
        "video,start,end,sentence\nbikes,0,10,A bicycle in a street."
    )
    report = json.loads(python("-m", "densecap", "score", "events.json", "labels.csv", "--json"))
    assert report["videos"]["scored"] == 1, report
    first, *_ = json.loads((folder / "events.json").read_bytes())["results"]["bikes"]
    assert first["sentence"] in (folder / "page.html").read_text("utf-8")
    hits = python("-m", "densecap", "search", "a taxi", bikes(), "--top", 1)
    assert "bikes" in hits, hits
    (folder / "talk.srt").write_text("1\n00:00:00,000 --> 00:00:20,000\nWe bake rye bread.\n")
    assert "rye bread" in python("-m", "densecap", "chapters", "talk.srt").lower()
    print(f"The main jobs run from {Path(source).name}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary), "--git" in sys.argv)
