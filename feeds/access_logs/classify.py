"""Which requests count."""

import polars as pl
from xxhash import xxh3_64_intdigest


def hash_texts(texts: pl.Series, key: int | None) -> pl.Series:
    """XXH3-64 seeded with the key. With no key, a quicker hash that holds only for this run."""
    texts = texts.fill_null("")
    if key is None:
        return texts.hash()
    distinct = texts.unique()
    hashes = [xxh3_64_intdigest(text, key) for text in distinct.cast(pl.Binary).to_list()]
    return texts.replace_strict(distinct, pl.Series(hashes, dtype=pl.UInt64), return_dtype=pl.UInt64)
