"""Turns the files of the corpus into paragraphs of plain text."""

import gettext
import html
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

Paragraphs = Iterator[str]


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="ignore")


def whole(path: Path) -> Paragraphs:
    yield read(path)[:20_000]


def markup(path: Path) -> Paragraphs:
    """The paragraphs of an HTML or Mallard page, without their tags."""
    for _, body in re.findall(
            r'(?s)<(p\b[^>]*|div class="para")>(.*?)</(?:p|div)>', read(path)):
        yield " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def catalogue(path: Path) -> Paragraphs:
    """The translations in a gettext catalogue, without menu accelerators."""
    with path.open("rb") as file:
        try:
            messages = vars(gettext.GNUTranslations(file))["_catalog"]
        except ValueError:  # A header left as the template had it.
            return
    for original, text in messages.items():
        if original and text != original:
            yield re.sub(r"\([_~]\w\)|[_~]", "", text)


def language_pack(path: Path) -> Paragraphs:
    with zipfile.ZipFile(path) as pack:
        for name in pack.namelist():
            if name.endswith((".ftl", ".properties")):
                yield from re.findall(r"(?m)= *([^{}<\n]{30,})$",
                                      pack.read(name).decode())


def fortunes(path: Path) -> Paragraphs:
    if not path.suffix:
        yield from re.sub(r"\x1b\[[\d;]*m", "", read(path)).split("\n%\n")


def verses(path: Path) -> Paragraphs:
    for chapter in json.loads(read(path)):
        for verse in chapter["verses"]:
            yield verse.get("translation", verse["text"])


def json_layouts(path: Path) -> Paragraphs:
    """Parts of a JSON file, as programs variously write them."""
    try:
        value = json.loads(read(path))
    except ValueError:
        return
    for text in (json.dumps(value, ensure_ascii=False, indent=2),
                 json.dumps(value, ensure_ascii=False, indent=4),
                 json.dumps(value, ensure_ascii=False, separators=(",", ":")),
                 json.dumps(value, ensure_ascii=False), json.dumps(value)):
        yield text[len(text) // 3:][:4000]
