"""What a block of log lines becomes, whatever its format: a table of requests, and an account of every line."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from feeds.options import FeedOptions

if TYPE_CHECKING:
    import polars as pl

# The columns of `Parsed.requests`, in the order that the lines were written:
#
#   time      Int64    seconds since 1970: an instant, or the wall time where the line has no zone
#   offset    Int32    the line's UTC offset in seconds, or NO_ZONE
#   kind      UInt8    one of the kinds below
#   requests  UInt32   1, save that lines of kind OTHER may be summed within a minute, at the latest one's time
#   status    UInt16
#   address   UInt64   hash of the client's address: XXH3 seeded with `Rules.hash_key`, where there is one
#   client    UInt64   `address` xor the hash of the agent, seeded with the key plus one; "" for a missing one
#   private   Boolean  the address is missing or not a global one, so it may be a proxy's
#   anonymous Boolean  the format logs no agent
#   page      UInt64   hash of the path, without the query
#   target    UInt64   hash of the path with the query
#
# With `Rules.whole_site` there are also these, null where the log lacks them:
#
#   host      String   in lower case, without the port
#   path      String   without the query
#   referrer  String   the referring site's host
#   agent     String   a short name, such as Googlebot, curl/8.5.0 or Chrome/140
#   peer      String   the client's address, for the terminal alone
#   took      Float32  the response time in seconds
#   post      Boolean  the method is POST
#
# For kind OTHER only time, offset, requests, status and host are filled in.

PAGE = 0  # a browser's GET of a page, however it was answered
ACTION = 1  # a browser's request with another method
MACHINE = 2  # its agent is no browser's
OTHER = 3  # an asset, a prefetch or a range
EXCLUDED = 4  # left out by a filter: it shows that the log goes on, and counts nowhere. Summed as OTHER is.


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

    def add(self, other: "Account") -> None:
        self.lines += other.lines
        self.requests += other.requests
        self.counted += other.counted
        self.filtered += other.filtered
        self.unreadable += other.unreadable
        self.first_unreadable = self.first_unreadable or other.first_unreadable
        self.agents_seen |= other.agents_seen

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
    requests: "pl.DataFrame"
    account: Account  # its bad line is numbered from the block's start, and has no source yet
