"""Text that is easier to make than to find."""

import base64
import itertools
import json
import random
import re
import string
import unicodedata
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from readers import Paragraphs, read

ALPHABETS = ("ACGT", string.ascii_lowercase, string.ascii_uppercase)
rng = random.Random(1)


def sentences(words: Sequence[str], weights: Sequence[float],
              spaced: bool) -> Paragraphs:
    """Words drawn by frequency: everyday language, which manuals lack."""
    totals = list(itertools.accumulate(weights))
    gap, stops = (" ", ",.") if spaced else ("", "，，。")
    for _ in range(4000):
        yield gap.join(
            gap.join(rng.choices(words, cum_weights=totals,
                                 k=rng.randint(4, 12))) + rng.choice(stops)
            for _ in range(4))


def ranked_words(path: Path) -> Paragraphs:
    words = read(path).split()
    return sentences(words, [1 / (rank + 10) for rank in range(len(words))],
                     spaced=path.stem not in ("chinese", "japanese", "thai"))


def counted_words(path: Path) -> Paragraphs:
    rows = [line.split() for line in read(path).splitlines()]
    return sentences([row[0] for row in rows], [int(row[1]) for row in rows],
                     spaced=False)


def read_tokens(path: Path) -> list[str]:
    return [base64.b64decode(line.split()[0]).decode(errors="replace")
            for line in read(path).splitlines()]


def repeats(path: Path) -> Paragraphs:
    """Common words said over and over, as in a prompt made to fill space."""
    tokens = read_tokens(path)
    for pattern, count in ((" [a-z]{3,}", 1500), ("[一-鿿]", 2500),
                           ("[一-鿿]{2}", 300), ("[😀-🙏]", 50)):
        for word in [t for t in tokens if re.fullmatch(pattern, t)][:count]:
            yield word * (48 // len(word.encode()))


def vocabulary(path: Path) -> Paragraphs:
    """The tokenizer's own words in scripts that the corpus is short of. Their
    ranks say how common they are on the web."""
    tokens = read_tokens(path)
    scripts = []
    for pattern in (" [ऀ-ॣ]{2,}", " [ء-ي]{2,}", " [가-힣]+", "[一-鿿]{1,4}",
                    "[一-鿿]{2,4}", " [а-я]{2,}", " [ა-ჰ]+", " [ա-ֆ]+",
                    " [ά-ώ]+", " [অ-ৌ]+"):
        ranks = {token.strip(): rank for rank, token in enumerate(tokens)
                 if re.fullmatch(pattern, token)}
        scripts.append(sentences(
            list(ranks), [1 / rank for rank in ranks.values()],
            spaced=pattern.startswith(" ")))
    return itertools.chain.from_iterable(zip(*scripts))


def emoji(path: Path) -> Paragraphs:
    """Emoji among the words that describe them; faces most often."""
    items = [item for item in json.loads(read(path)) if "tags" in item]
    faces = [item for item in items if item.get("group") == 0]
    for _ in range(3000):
        item = rng.choice(rng.choice((items, faces, faces)))
        yield (" ".join(item["tags"]) + rng.choice(("", " ", "! "))
               + item["emoji"] * rng.choice((1, 1, 1, 2, 3)))


def encoded(path: Path) -> Paragraphs:
    """The start of a file in base64 and in hexadecimal."""
    data = path.read_bytes()[:1500]
    yield rng.choice((base64.b64encode(data),
                      base64.encodebytes(data))).decode()
    yield rng.choice((data.hex(), data.hex().upper(), data.hex(" ")))[:700]


def identifiers() -> Paragraphs:
    for _ in range(200):
        size = rng.choice((16, 20, 32, 64, 128))
        make: Callable[[], str] = rng.choice((
            lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
            lambda: rng.randbytes(size).hex(),
            lambda: rng.randbytes(size).hex(),
            lambda: rng.randbytes(size).hex().upper(),
            lambda: "".join(rng.choices(rng.choice(ALPHABETS), k=size)),
            lambda: base64.urlsafe_b64encode(rng.randbytes(size)).decode()))
        yield "\n".join(make() for _ in range(20))


def numbers() -> Paragraphs:
    for _ in range(400):
        gap = rng.choice((",", ",", ", ", "\t", " ", ";", " | "))
        columns = [(10 ** rng.randint(0, 7), rng.choice((0, 0, 1, 2, 4, 8)),
                    rng.choice((0, 0, -1))) for _ in range(rng.randint(2, 8))]
        date = rng.choice(("", "{}-{:02}-{:02},", "{}/{:02}/{:02} "))
        yield "\n".join(
            date.format(rng.randint(1990, 2030), rng.randint(1, 12), day)
            + gap.join(f"{rng.uniform(low, 1) * scale:.{places}f}"
                       for scale, places, low in columns)
            for day in range(1, 29))


def rare_characters() -> Paragraphs:
    """Every block of Unicode, so that no script is left to chance."""
    for start in range(0x100, 0x20800, 0x40):
        block = [chr(code) for code in range(start, start + 0x40)
                 if unicodedata.category(chr(code))[0] in "LMNPS"]
        if block:
            yield " ".join("".join(rng.choices(block, k=rng.randint(2, 7)))
                           for _ in range(12))


def runs() -> Paragraphs:
    """Rules, padding and other repeats of one character."""
    for character in 6 * " \n\t-=_*#./~+0aAxX!─━═█":
        yield "end " + character * rng.randint(20, 600)
