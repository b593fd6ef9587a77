"""Prepares the package's docstrings, which are plain text with doctests, for the Python reference."""

import re
from typing import Any

import griffe

# A doctest runs from its first prompt to the next blank line.
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Makes each doctest a block of code. Markdown would take its prompts for quotation marks."""
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"\n```pycon\n\g<0>\n```", obj.docstring.value)

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """Lists each public attribute that a class declares, with the comment on its line as its text."""
        if attr.docstring is None and attr.annotation is not None and attr.lines:
            attr.docstring = griffe.Docstring(attr.lines[-1].partition("  # ")[2], parent=attr)
