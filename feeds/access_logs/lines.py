"""The fields of some lines, in one shape whatever their format. Each is worked out only when a rule asks for it."""

from functools import cached_property

import numpy as np
import polars as pl

from feeds.access_logs import common_log
from feeds.access_logs.fields import where
from feeds.access_logs.texts import Coded, ascii_only, either, first_match, only
from feeds.batch import Ints, Mask

_READ_FIRST = ("request", "time", "offset", "status")
_SITE_IN_REQUEST = r"^([^ ]+ )[A-Za-z]+://[^/ ?]*/?"  # as proxies log it
_FORWARDED = ascii_only(rf"^\[?{common_log.ADDRESS}")
_REQUEST, _TO_THE_END = pl.col("request"), 1 << 30
_PLACES = [
    _REQUEST,
    (_REQUEST.str.find(" ", literal=True) + 1).fill_null(0).alias("start"),
    _REQUEST.str.find(" HTTP/", literal=True).fill_null(_TO_THE_END).alias("end"),
]
_LENGTH = pl.col("end").cast(pl.Int64) - pl.col("start")
_TARGET = _REQUEST.str.slice("start", _LENGTH.clip(0))
_PATH = _REQUEST.str.head(_REQUEST.str.find("[?#;]").fill_null(_TO_THE_END))
_WITHOUT_PORT = r"^\[?(\d+\.[\d.]+|[^\], ]+)"
_HOST = r"[\w+-]+://(?:[^/?#@]*@)?{}((?:[\w-]+\.)*[A-Za-z][\w-]*)\.?(?::\d*)?(?:[/?#]|$)"
_UP_TO_THE_PATH = r"^[^/]*//[^/?#]*"  # far fewer are distinct, and it is quick to find
_NOT_A_NAME = r"[0-9]+[.-][0-9]+[.-][0-9]+[.-][0-9]+|^.{254}"


class Lines:
    """`table` is of one format. `site` is the host of the lines that name none."""

    def __init__(self, table: pl.DataFrame, site: str) -> None:
        self.table, self._site = table, site

    def __len__(self) -> int:
        return len(self.table)

    def filter(self, wanted: Mask) -> Lines:
        unread = pl.DataFrame([column for column in self.table if column.name not in _READ_FIRST])
        some = Lines(where(unread, wanted), self._site)
        some.requests = self.requests.take(np.flatnonzero(wanted))
        return some

    def field(self, name: str) -> Coded:
        if name in self.table:
            return Coded.of(self.table[name])
        return common_log.find(self.table, name) if "head" in self.table else Coded.absent(len(self))

    @cached_property
    def requests(self) -> Coded:
        """Such as `GET /a?b HTTP/1.1`."""
        return self.field("request").map(_without_sites)

    @cached_property
    def targets(self) -> Coded:
        """Each path with its query."""
        return self.requests.map(lambda texts: texts.to_frame().select_seq(_PLACES).select_seq(_TARGET).to_series())

    @cached_property
    def paths(self) -> Coded:
        return self.targets.map(lambda texts: texts.to_frame().select_seq(_PATH).to_series())

    @cached_property
    def peers(self) -> Coded:
        """The forwarded client where there is one, and "" for none."""

        def direct(rows: Ints) -> Coded:
            clients = self.field("client")
            return clients if len(rows) == len(self) else clients.take(rows)

        forwarded = self.field("forwarded").map(lambda texts: only(texts, texts.str.contains(_FORWARDED)))
        peers = forwarded.otherwise(direct)
        texts = either(first_match(only(peers.texts, peers.texts.str.contains("[:,]")), _WITHOUT_PORT), peers.texts)
        return Coded(either(only(texts, texts != "-"), ""), peers.codes)

    @cached_property
    def agents(self) -> Coded:
        """Null where the log has none, as when Traefik is told to redact them."""
        return self.field("agent").map(lambda texts: only(texts, texts != "REDACTED"))

    @cached_property
    def hosts(self) -> Coded:
        """In lower case, and without the port."""
        hosts = (
            self.field("host")
            .merged()
            .map(lambda texts: _names(texts.zip_with(texts.str.contains("://", literal=True), "http://" + texts), ""))
        )
        return Coded(either(hosts.texts, self._site.lower()), hosts.codes) if self._site else hosts

    @cached_property
    def referrers(self) -> Coded:
        """The referring sites' hosts."""
        urls = self.field("referrer").map(lambda texts: texts.str.extract(_UP_TO_THE_PATH, 0))
        return urls.merged().map(lambda sites: _names(sites, r"(?i-u:www\.)?"))


def _without_sites(requests: pl.Series) -> pl.Series:
    has_sites = requests.filter(~requests.str.starts_with("GET /")).str.contains(_SITE_IN_REQUEST).any()
    return requests.str.replace(_SITE_IN_REQUEST, "$1/") if has_sites else requests


def _names(urls: pl.Series, skipped: str) -> pl.Series:
    """They are stored, so an address is not one."""
    names = first_match(urls, "^" + _HOST.format(skipped)).str.to_lowercase()
    return only(names, ~names.str.contains(_NOT_A_NAME))
