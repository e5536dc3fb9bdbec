import json
import os
import subprocess
import sys

import pytest

from bench.paths import BUILD


class SuiteTool:
    """Drives `tensmith-suite` as a user would, in a folder with caches of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PYTHON": sys.executable,
            "XDG_CACHE_HOME": str(folder / "cache"),
            "TENSMITH_SUITE_MODULES": str(folder / "modules"),
        }

    def start(self, *words, **options):
        return subprocess.Popen(
            [str(word) for word in (BUILD / "bin/tensmith-suite", *words)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def __call__(self, *words, status=0):
        """Gives all that it prints."""
        with self.start(*words) as process:
            printed = "".join(process.communicate(timeout=900))
        assert process.returncode == status and "Traceback" not in printed, printed
        return printed

    def define(self, text):
        (self.folder / "mine.toml").write_text(text)

    def run(self, *flags, status=0):
        """Runs the preset `mine` in the least time, and gives the runs by model and device."""
        self.printed = self(*self.RUN, *flags, status=status)
        return {(run["model"], run["device"]): run for run in self.results["runs"].values()}

    @property
    def results(self):
        return json.loads((self.folder / "out/results.json").read_text())

    RUN = (
        "run",
        "--definitions=mine.toml",
        "--preset=mine",
        "--out=out",
        "--seconds=0",
        "--rounds=1",
    )


@pytest.fixture
def suite(tmp_path):
    return SuiteTool(tmp_path)
