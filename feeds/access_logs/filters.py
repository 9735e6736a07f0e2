"""What --path, --exclude, --host and --exclude-client leave out."""

import re
from collections.abc import Callable, Iterator
from fnmatch import translate
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

import numpy as np

from feeds.access_logs.lines import Lines
from feeds.access_logs.texts import Coded
from feeds.batch import Mask
from feeds.errors import FeedError
from feeds.options import FeedOptions


def left_out(lines: Lines, options: FeedOptions) -> Iterator[tuple[str, Mask]]:
    """The lines that each filter leaves out, with the reason."""
    if options.path:
        yield "outside --path", ~_matching(lines.paths, options.path)
    if options.exclude:
        yield "in --exclude", _matching(lines.paths, options.exclude)
    if options.host:
        yield "outside --host", ~_matching(lines.hosts, tuple(glob.lower() for glob in options.host))
    if options.exclude_client:
        yield "in --exclude-client", _where(lines.peers, _in_networks(options.exclude_client))


def _where(column: Coded, holds: Callable[[str], object]) -> Mask:
    return column.spread(np.array([bool(holds(text or "")) for text in column.texts.to_list()], bool))


def _matching(column: Coded, globs: tuple[str, ...]) -> Mask:
    """A path matches as it was logged, or as a browser shows it."""
    matches = re.compile("|".join(map(translate, globs))).match
    return _where(column, lambda text: matches(text) or matches(unquote(text)))


@lru_cache(maxsize=8)
def _in_networks(texts: tuple[str, ...]) -> Callable[[str], bool]:
    try:
        networks = [ip_network(text, strict=False) for text in texts]
    except ValueError as error:
        raise FeedError(f"--exclude-client takes an address or a range such as 10.0.0.0/8: {error}") from error

    @lru_cache(maxsize=100_000)
    def holds(peer: str) -> bool:
        try:
            address = ip_address(peer.removeprefix("::ffff:") if "." in peer else peer)
        except ValueError:
            return False
        return any(address in network for network in networks)

    return holds
