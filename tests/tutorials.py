"""Follows a page of the docs as a reader would, and compares what is printed with what it shows."""

import os
import re
import subprocess
import sys

from bench.paths import BUILD, ROOT

SAVED_AS = {"c": "main.c", "cpp": "main.cpp"}


def follow(page, folder):
    """Runs the page's blocks in `folder`, which is made to look like the checkout."""
    for name, target in ("examples", ROOT / "examples"), ("include", ROOT / "include"):
        (folder / name).symlink_to(target)
    (folder / "build").symlink_to(BUILD)
    # Only Clang is sure to be installed.
    script = ['cc() { clang-22 "$@"; }', 'c++() { clang++-22 "$@"; }']
    script.append(f"python() {{ '{sys.executable}' \"$@\"; }}")
    shown, python = "", []
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)
    for language, code in [*blocks, ("sh", "")]:
        if language == "python":
            python.append(code)
        elif language == "text":
            shown += code
        elif language in SAVED_AS and "main(" in code:
            script.append(f"cat > {SAVED_AS[language]} <<'PAGE'\n{code}PAGE")
        elif language == "sh":
            if python:
                script.append(f"python - <<'PAGE'\n{''.join(python)}PAGE")
            script.append(code)
            python = []
    environment = os.environ | {
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    result = subprocess.run(
        ["bash", "-ec", "\n".join(script)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert shown and result.stdout == shown
