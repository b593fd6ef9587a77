"""Follows a page of the manual as a reader would: saves its files, runs its commands and reads their output.

A block of code with a title is a file, an ``sh`` block holds commands, and a ``text`` block shows lines that
the last commands printed. ``python tests/walkthrough.py PAGE`` follows a page in the current folder, with the
adjbai that this Python has installed. It therefore imports only the standard library.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:e-\d+)?")


def follow(page, folder, variables=None):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | (variables or {}) | {"PATH": path}
    printed = ""
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (folder / title).write_text(text, encoding="utf-8")
        elif language == "sh" and "pip install" not in text:
            done = subprocess.run(
                ["bash", "-ec", text], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
            )
            assert done.returncode == 0, f"{text}failed:\n{done.stdout}{done.stderr}"
            printed = done.stdout
        elif language == "text":
            for shown in text.splitlines():
                is_printed = any(agree(shown, line) for line in printed.splitlines())
                assert is_printed, f"{page.name} shows\n{shown}\nbut the command printed\n{printed}"
        else:
            assert language == "sh", f"{page.name} has a {language} block with no title, which nothing runs"


def agree(shown, printed):
    """Whether two lines have the same words, and the same numbers but for sampling error."""
    if NUMBER.sub("0", shown).split() != NUMBER.sub("0", printed).split():
        return False
    return all(map(are_close, NUMBER.findall(shown), NUMBER.findall(printed)))


def are_close(shown, printed):
    if shown.replace(",", "").isdigit():
        return shown == printed
    # The pages know P to 20%, or ln P to 4%, so another seed may move a number by about this much.
    first, second = (math.log(float(number) or sys.float_info.min) for number in (shown, printed))
    return math.isclose(first, second, rel_tol=0.06, abs_tol=0.3)


if __name__ == "__main__":
    follow(Path(sys.argv[1]), Path.cwd())
