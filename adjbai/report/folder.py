"""A report's folder. Its page says which files are the report's own, and no other file is ever replaced."""

import re
from pathlib import Path

from adjbai.core.errors import InputError
from adjbai.inputs.whole_file import replacing

PAGE_FILE = "index.html"
_MARK = '<meta name="generator" content="adjbai">'
_MARK_OF_EARLIER_STUDIES = '<meta name="cells" content="all">'
# Every report has these tables. Its other files are those that its page links to.
_TABLES = ("constants.csv", "constants.tex", "scaling.csv", "cells.csv")
_LINK = re.compile(r'<a href="([\w-]+\.(?:pdf|csv|tex))">')


def replace_report(folder: Path | str, contents: dict[str, bytes]) -> Path:
    """Writes these files in place of an earlier report's, and returns the page's path."""
    page = Path(folder, PAGE_FILE)
    try:
        earlier = _files_of_report(page)
        for name in contents.keys() - earlier:
            if Path(folder, name).exists():
                raise InputError(f"{Path(folder, name)} is not part of a report; choose another folder")
        page.parent.mkdir(parents=True, exist_ok=True)
        for name in earlier - contents.keys():
            Path(folder, name).unlink(missing_ok=True)
        for name, content in contents.items():
            with replacing(Path(folder, name)) as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"cannot write the report to {folder}: {error.strerror}") from error
    return page


def first_figure(folder: Path) -> Path | None:
    """The picture with which the report in this folder opens, if there is a report and it has one."""
    pictures = [name for name in _links(folder / PAGE_FILE) or () if name.endswith(".pdf")]
    return (folder / pictures[0]).with_suffix(".png") if pictures else None


def covers_earlier_studies(folder: Path) -> bool:
    """Whether the report in this folder has cells that the store's last study does not list."""
    return _MARK_OF_EARLIER_STUDIES in _text_of(folder / PAGE_FILE)


def _text_of(page: Path) -> str:
    return page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""


def _links(page: Path) -> list[str] | None:
    """None unless the page is a report's."""
    text = _text_of(page)
    return _LINK.findall(text) if _MARK in text else None


def _files_of_report(page: Path) -> set[str]:
    if (links := _links(page)) is None:
        return set()
    return {PAGE_FILE, *_TABLES, *links, *(name.replace(".pdf", ".png") for name in links)}
