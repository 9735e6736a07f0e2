"""The ids of the keys that a request counts under, such as its host, section, page and referrer."""

import numpy as np
import polars as pl

from feeds.access_logs.groups import SCATTER, Columns, distinct
from feeds.access_logs.texts import Coded, hash_texts
from feeds.batch import DIMENSION_BITS, DIMENSIONS, SITE, Dimension, Ints, among

NO_KEY = SITE  # so a section with no host has the site for its parent
PLACES = ("host", "section", "subsection", "path")  # the columns of ids that say where a request went
PARTS = {"section": r"^/[^/]*", "subsection": r"^/[^/]*/[^/]+", "path": r".*"}


class Texts:
    """What some ids and hashes stand for."""

    def __init__(self, parts: list[tuple[Ints, pl.Series]] | None = None) -> None:
        self.parts = parts or []

    def add(self, ids: Ints, texts: pl.Series) -> None:
        self.parts.append((ids, texts + ""))  # a copy, or it would keep whole lines alive

    def of(self, ids: Ints) -> list[str]:
        found: dict[int, str] = {NO_KEY: ""}
        for known, texts in self.parts if ids.any() else ():
            if len(rows := rows_of(ids, known)):
                found |= zip(known[rows].tolist(), texts[rows].to_list(), strict=True)
        return [found[each] for each in ids.tolist()]


def _ids(hashes: Ints, dimension: Dimension, parents: Ints | int) -> Ints:
    """A section and a page of one name differ in their high bits too, since `Groups` ignores the low ones."""
    index = DIMENSIONS.index(dimension)
    ids: Ints = (hashes ^ (parents * 31 ^ index << 56)) & (1 << 63) - 1 - DIMENSION_BITS | index
    return ids


def text_ids(texts: pl.Series, dimension: Dimension, hash_key: int | None, parents: Ints | int = SITE) -> Ints:
    ids = _ids(hash_texts(texts, hash_key), dimension, parents)
    return ids * texts.is_not_null().to_numpy() if texts.has_nulls() else ids


def key_ids(column: Coded, dimension: Dimension, hash_key: int | None, texts: Texts) -> Ints:
    """Of each row."""
    texts.add(ids := text_ids(column.texts, dimension, hash_key), column.texts)
    return column.spread(ids)


def status_ids(status: Ints, section: Ints) -> Ints:
    return _ids(status.astype(np.int64) * SCATTER, "status", section)


def places(paths: Coded, page: Ints, host: Ints, hash_key: int | None, texts: Texts) -> Columns:
    """The ids of each row's PLACES. Each distinct path is cut up once."""
    ids = {"host": host, "path": _ids(page, "page", host)}
    rows, codes = distinct(ids["path"])
    texts.add(ids["path"][rows], names := paths.texts[paths.codes[rows]])
    for place in "section", "subsection":
        ids[place] = text_ids(names.str.extract(PARTS[place], 0), "section", hash_key, host[rows]).take(codes)
    return ids


def rows_of(wanted: Ints, ids: Ints) -> Ints:
    rows = np.flatnonzero(among(ids, wanted) & (ids != NO_KEY))
    return rows[np.isin(ids[rows], wanted)]
