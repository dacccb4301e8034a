#!/usr/bin/env python3
"""Fits the weights of limiter/estimate/text.cc and prints weights.inc.

usage: fit.py DIRECTORY

Ridge regression of the o200k tokens in short windows of DIRECTORY/fit.jsonl on
the n-grams in them. `counts` must index the weights as text.cc does.
"""

import json
import re
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from labels import load_encoding

Array = NDArray[Any]

MULTIPLIER = 0x9E3779B1
BYTE_INDEX_BITS = 17
CLASS_INDEX_BITS = 15
BYTE_SCALE = 32  # What one token weighs in each table.
CLASS_SCALE = 1024
BYTE_ZERO = 48  # What is added to each weight, so that none is negative.
CLASS_ZERO = 4096
BEFORE = b"\n" * 3  # What a text is taken to follow.
AFTER = 4  # The zero bytes that are taken to follow it.

WINDOW_BYTES = 32
BYTE_RIDGE = 22
CLASS_RIDGE = 15
ITERATIONS = 50
USUAL_TOKENS_PER_BYTE = 0.35  # What a class weight is pulled towards.

# A byte's class is the first of these that it matches, or else its own.
CLASSES = [rb"[aeiouy]", rb"[a-z]", rb"[A-Z]", rb"[0-9]", rb" ", rb"\t",
           rb"[\r\n]", rb"[,.:;!?]", rb"[\"'`]", rb"[-_/]", rb"[(\[{<]",
           rb"[)\]}>]", rb"[!-~]", rb"[\xc4-\xc8]", rb"[\xe4-\xe9]",
           rb"[\xeb-\xed]", rb"[\x00-\x7f\xc0\xc1\xf1-\xff]",
           # Continuation bytes, finely enough to tell most scripts apart.
           *(b"[%c-%c]" % (low, low + 15) for low in range(0x80, 0xc0, 16))]
CLASS_OF_BYTE = np.array(
    [next((number for number, pattern in enumerate(CLASSES)
           if re.match(pattern, bytes([byte]))), byte) for byte in range(256)],
    np.uint8)


class Windows(NamedTuple):
    text: Array  # A row of bytes for each, with context on both sides.
    used: Array  # Which of its places are in the text.
    tokens: Array  # How many begin in it.
    importance: Array


def cut(text: bytes) -> tuple[Array, Array]:
    """The `text` and `used` of a document's windows."""
    padding = -len(text) % WINDOW_BYTES
    rows = np.lib.stride_tricks.sliding_window_view(
        np.frombuffer(BEFORE + text + bytes(padding + AFTER), np.uint8),
        len(BEFORE) + WINDOW_BYTES + AFTER)[::WINDOW_BYTES]
    used = np.arange(len(text) + padding) < len(text)
    return rows, used.reshape(-1, WINDOW_BYTES)


def read_windows(root: Path) -> Windows:
    encoding = load_encoding(root, "o200k")
    sizes = np.zeros(encoding.n_vocab, np.int64)
    for token in encoding.token_byte_values():
        sizes[encoding.encode_single_token(token)] = len(token)
    parts = []
    for line in (root / "fit.jsonl").read_text().splitlines():
        document = json.loads(line)
        text = document["text"]
        lengths = sizes[encoding.encode_ordinary(text)]
        rows, used = cut(text.encode())
        tokens = np.bincount((np.cumsum(lengths) - lengths) // WINDOW_BYTES,
                             minlength=len(rows))
        # Errors are relative: a token matters more where there are few.
        importance = (USUAL_TOKENS_PER_BYTE * min(lengths.mean(), 10)
                      * document["weight"])
        parts.append((rows, used, tokens, np.full(len(rows), importance)))
    return Windows(*map(np.concatenate, zip(*parts)))


def counts(rows: Array, used: Array, offsets: range, bits: int) -> Any:
    """The sparse matrix of how often each window uses each weight. A place's
    weight is chosen by the values at four `offsets` from it."""
    packed = np.zeros(used.shape, np.uint32)
    for offset in reversed(offsets):
        packed <<= 8
        packed |= rows[:, len(BEFORE) + offset:][:, :WINDOW_BYTES]
    indices = packed * np.uint32(MULTIPLIER) >> 32 - bits
    return sparse.csr_matrix(
        (used.astype(np.float32).ravel(), indices.astype(np.int32).ravel(),
         np.arange(0, used.size + 1, WINDOW_BYTES)), (len(used), 1 << bits))


def features(text: Array, used: Array) -> tuple[Any, Any]:
    return (counts(text, used, range(4), BYTE_INDEX_BITS),
            counts(CLASS_OF_BYTE[text], used, range(0, -4, -1),
                   CLASS_INDEX_BITS))


def regress(blocks: list[Any], ridges: list[float], target: Array,
            importance: Array) -> list[Array]:
    """Weighted ridge regression on the blocks' columns, side by side."""
    widths = [block.shape[1] for block in blocks]
    ridge = np.repeat(ridges, widths)

    def split(weights: Array) -> list[Array]:
        return np.split(weights.astype(np.float32), np.cumsum(widths)[:-1])

    def gather(values: Array) -> Array:
        values = (values * importance).astype(np.float32)
        return np.concatenate([block.T @ values for block in blocks])

    def normal(weights: Array) -> Any:
        return ridge * weights + gather(np.sum(
            [block @ part for block, part in zip(blocks, split(weights))], 0))

    weights, _ = cg(LinearOperator((len(ridge),) * 2, normal, dtype=float),
                    gather(target), maxiter=ITERATIONS,
                    M=sparse.diags(1 / (ridge + gather(np.ones(len(target))))))
    return split(weights)


def fit(windows: Windows) -> tuple[Array, Array]:
    text, used, tokens, importance = windows
    by_bytes, by_classes = features(text, used)
    target = tokens - USUAL_TOKENS_PER_BYTE * used.sum(axis=1)
    byte_weights, class_weights = regress(
        [by_bytes, by_classes], [BYTE_RIDGE, CLASS_RIDGE], target, importance)
    byte_weights = np.clip(np.round(byte_weights * BYTE_SCALE),
                           -BYTE_ZERO, 255 - BYTE_ZERO)
    # The finer class weights make up for that rounding.
    [class_weights] = regress([by_classes], [CLASS_RIDGE], target
                              - by_bytes @ byte_weights / BYTE_SCALE,
                              importance)
    return byte_weights, np.round(
        (class_weights + USUAL_TOKENS_PER_BYTE) * CLASS_SCALE)


def table(declaration: str, values: Array) -> str:
    numbers = " ".join(f"{value}," for value in values.astype(int))
    return (f"constexpr {declaration}[{len(values)}] = {{\n"
            f"{textwrap.fill(numbers, 100).replace(' ', '')}\n}};")


def main(root: Path) -> None:
    byte_weights, class_weights = fit(read_windows(root))
    print(f"""// Generated by scripts/estimator/fit.py. Do not edit.
// clang-format off
constexpr uint32_t kMultiplier = {MULTIPLIER:#x};
constexpr int kByteIndexBits = {BYTE_INDEX_BITS};
constexpr int kClassIndexBits = {CLASS_INDEX_BITS};
constexpr int kByteScale = {BYTE_SCALE};
constexpr int kClassScale = {CLASS_SCALE};
constexpr int kByteZero = {BYTE_ZERO};
constexpr int kClassZero = {CLASS_ZERO};
{table("uint8_t kClassOfByte", CLASS_OF_BYTE)}
{table("uint16_t kClassWeights", class_weights + CLASS_ZERO)}
{table("uint8_t kByteWeights", byte_weights + BYTE_ZERO)}""")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
