"""What a block of log lines becomes, whatever its format: a table of requests, and an account of every line."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from feeds.options import FeedOptions
lazy from feeds.batch import Ints, Mask

if TYPE_CHECKING:  # a dataclass would load a lazy import, and with it polars
    from feeds.access_logs.dimensions import Texts
    from feeds.access_logs.groups import Columns

# The columns of `Parsed.requests`, in the order that the lines were written:
#
#   time       seconds since 1970: an instant, or the wall time where the line has no zone
#   offset     the line's UTC offset in seconds, or NO_ZONE
#   kind       one of the kinds below
#   status
#   requests   1, save that lines of kind OTHER may be summed within a minute, at the latest one's time
#
# Where page views are counted there are also these:
#
#   address    hash of the client's address: XXH3 seeded with `Rules.hash_key`, where there is one
#   client     `address` xor the hash of the agent, seeded with the key plus one; "" for a missing one
#   private    the address is missing or not a global one, so it may be a proxy's
#   anonymous  the format logs no agent
#   page       hash of the path, without the query
#   target     hash of the path with the query
#
# And with `Rules.whole_site` these. The ids are NO_KEY where the log lacks them, and `Parsed.texts` has their names.
#
#   host, section, subsection, path, referrer   ids of keys
#   agent      id of a short name, such as Googlebot, curl/8.5.0 or Chrome/140
#   took       the response time in seconds, or NaN
#   post       the method is POST
#   denied     it is a failed login
#   probe      it asks for the root with a query
#
# Lines that were summed share only their offset, kind, status and host.

PAGE = 0  # a browser's GET of a page, however it was answered
ACTION = 1  # a browser's request with another method
MACHINE = 2  # its agent is no browser's
OTHER = 3  # an asset, a prefetch or a range
EXCLUDED = 4  # left out by a filter: it shows that the log goes on, and counts nowhere. Summed as OTHER is.


def is_served(status: Ints) -> Mask:
    served: Mask = (status // 100 == 2) | (status == 304)
    return served


def is_error(status: Ints) -> Mask:
    failed: Mask = status // 100 == 5
    return failed


@dataclass(frozen=True, slots=True)
class Block:
    text: bytes  # whole lines
    fields: str = ""  # the W3C header in force where it starts
    host: str = ""  # the site, where the file's name gives it


@dataclass(frozen=True, slots=True)
class Rules:
    """All that parsing depends on."""

    options: FeedOptions
    whole_site: bool = False
    hash_key: int | None = None  # None where no hash outlives the run, so that any quick one will do


@dataclass(frozen=True, slots=True)
class BadLine:
    source: str
    number: int
    text: str  # without its address or query

    def __str__(self) -> str:
        return f"{self.source} line {self.number:,}: {self.text}"


@dataclass(slots=True)
class Account:
    """Where every line went."""

    lines: int = 0
    requests: int = 0
    counted: int = 0
    filtered: Counter[str] = field(default_factory=Counter)  # by reason
    unreadable: int = 0
    first_unreadable: BadLine | None = None
    agents_seen: bool = False

    def add(self, other: Account) -> None:
        self.lines += other.lines
        self.requests += other.requests
        self.counted += other.counted
        self.filtered += other.filtered
        self.unreadable += other.unreadable
        self.first_unreadable = self.first_unreadable or other.first_unreadable
        self.agents_seen |= other.agents_seen

    def take_back(self, reason: str, lines: int) -> None:
        self.counted -= lines
        self.filtered[reason] += lines

    def __str__(self) -> str:
        most_first = sorted((+self.filtered).items(), key=lambda item: (-item[1], item[0]))
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in most_first)
        return (
            f"{self.lines:,} line{'s' * (self.lines != 1)} read: {self.counted:,} counted, "
            f"{self.filtered.total():,} filtered{f' ({reasons})' if reasons else ''}, {self.unreadable:,} unreadable"
            + (f"; the first is {self.first_unreadable}" if self.first_unreadable else "")
        )


@dataclass(slots=True)
class Parsed:
    requests: Columns  # empty if there are none
    texts: Texts
    account: Account  # its bad line is numbered from the block's start, and has no source yet
