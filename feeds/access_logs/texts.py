"""Columns of text. A log repeats itself, so each rule is run on a column's distinct values and not on its rows."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from feeds.access_logs.groups import distinct
from feeds.batch import Ints, Mask

_SEED = secrets.randbits(62)  # so that no visitor can make one request pass for another


@dataclass(frozen=True, slots=True)
class Coded:
    """A column as its distinct texts, and each row's place among them."""

    texts: pl.Series
    codes: Ints

    @staticmethod
    def of(texts: pl.Series) -> Coded:
        if not texts.count():
            return Coded.absent(len(texts))
        rows, codes = distinct(texts.hash(_SEED).to_numpy().view(np.int64))
        return Coded(texts[rows], codes)

    @staticmethod
    def absent(rows: int) -> Coded:
        return Coded(nulls(1), np.zeros(rows, np.int64))

    def map(self, function: Callable[[pl.Series], pl.Series]) -> Coded:
        return Coded(function(self.texts), self.codes) if self.texts.count() else self

    def merged(self) -> Coded:
        """With each text about once again, where `map` has made many of them the same."""
        few = Coded.of(self.texts)
        return Coded(few.texts, few.codes.take(self.codes))

    def spread(self, values: pl.Series | NDArray[Any]) -> NDArray[Any]:
        """From a value for each text, to one for each row."""
        rows: NDArray[Any] = (values.to_numpy() if isinstance(values, pl.Series) else values).take(self.codes)
        return rows

    def holds(self, test: Callable[[pl.Series], pl.Series]) -> Mask:
        """For each row. No test holds of a null."""
        if not self.texts.count():
            return np.zeros(len(self.codes), bool)
        return self.spread(either(test(self.texts), False))

    def missing(self) -> Mask:
        return self.spread(self.texts.is_null()) if self.texts.has_nulls() else np.zeros(len(self.codes), bool)

    def take(self, rows: Ints) -> Coded:
        used, codes = np.zeros(len(self.texts), bool), self.codes.take(rows)
        used[codes] = True
        return Coded(self.texts.filter(used), (used.cumsum() - 1).take(codes))

    def otherwise(self, others: Callable[[Ints], Coded]) -> Coded:
        """The rows that are null get what `others` finds for them."""
        if not self.texts.has_nulls():
            return self
        found, codes = others(rows := np.flatnonzero(self.missing())), self.codes.copy()
        if len(rows) == len(codes):
            return found
        codes[rows] = found.codes + len(self.texts)
        return Coded(pl.concat([self.texts, found.texts]), codes)


def hash_texts(texts: pl.Series, key: int | None) -> Ints:
    """XXH3-64 seeded with the key. With no key, a quicker hash that holds only for this run. A null is as ""."""
    texts = either(texts, "")
    if key is None:
        return texts.hash().to_numpy().view(np.int64)
    hashes = [xxh3_64_intdigest(text, key) for text in texts.cast(pl.Binary).to_list()]
    return np.array(hashes, np.uint64).view(np.int64)


def ascii_only(pattern: str) -> str:
    """Classes that span Unicode are slow to compile and to run."""
    return pattern.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]").replace(r"\S", r"[^ \t]")


def nulls(length: int) -> pl.Series:
    return pl.Series([None], dtype=pl.String).new_from_index(0, length)


def only(values: pl.Series, wanted: pl.Series) -> pl.Series:
    """Null where not wanted. Nulls cost almost nothing to work on, and keep the rows in their places."""
    return values.zip_with(wanted, pl.Series([None], dtype=values.dtype))


def either(first: pl.Series, second: pl.Series | str | bool) -> pl.Series:
    """As `fill_null`, which costs many times as much on a few rows."""
    if not first.has_nulls():
        return first
    if isinstance(second, pl.Series) and not (first.count() and second.count()):
        return first if first.count() else second
    return first.zip_with(first.is_not_null(), second if isinstance(second, pl.Series) else pl.Series([second]))


def first_match(texts: pl.Series, *patterns: str) -> pl.Series:
    """In each text, the first group of the first pattern that matches."""
    if not patterns or not texts.count():
        return nulls(len(texts))
    found = texts.str.extract(ascii_only(patterns[0]))
    return either(found, first_match(only(texts, found.is_null()), *patterns[1:]))
