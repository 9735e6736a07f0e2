"""A comparison as text."""

from typing import TextIO

from rich.cells import cell_len

from monitor.compare import Comparison, Difference
from monitor.formatting import format_rate, mean_rate, percent, printable, rate_range
from monitor.output.records import Value, record_writer

_FIELDS = (
    *("label", "hours", "count", "mean", "map", "low", "high", "shape", "rate", "method"),
    *("versus", "probability", "ratio", "ratio_low", "ratio_high"),
)
_METHODS = {True: "exact", False: "like days"}


def write_comparison(comparison: Comparison, style: str, unit: str, out: TextIO) -> None:
    if style == "table":
        _write_table(comparison, unit, out)
        return
    write = record_writer(style, _FIELDS, out)
    for each in comparison.estimates:
        rate = each.posterior
        own = (each.label, each.hours, each.visits, rate.mean, rate.map, *rate.interval(comparison.level))
        against: list[tuple[Value, ...]] = [
            (d.versus, d.probability, d.ratio, d.low, d.high) for d in comparison.differences if d.label == each.label
        ]
        for difference in against or [(None,) * 5]:
            write((*own, rate.shape, rate.rate, _METHODS[each.exact], *difference))


def _write_table(comparison: Comparison, unit: str, out: TextIO) -> None:
    interval = f"{percent(comparison.level)} interval"
    rows = [["", "hours", unit, "mean", "MAP", interval, "method"]]
    for each in comparison.estimates:
        rate = each.posterior
        rates = [mean_rate(rate), format_rate(rate.map, rate.std), rate_range(rate, comparison.level)]
        totals = [f"{round(each.hours, 2):,.10g}", f"{each.visits:,}"]
        rows.append([printable(each.label), *totals, *rates, _METHODS[each.exact]])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        out.write("  ".join([label + " " * (widths[0] - cell_len(label)), *padded]) + "\n")
    out.write("\n" * bool(comparison.differences))
    for pair in comparison.differences:
        spread = min(pair.high - pair.low, pair.ratio) / 4
        ratio, low, high = (format_rate(value, spread) for value in (pair.ratio, pair.low, pair.high))
        out.write(printable(f"{verdict(pair)}, ratio {ratio} ({interval} {low} to {high})") + "\n")


def verdict(difference: Difference) -> str:
    """It never rounds to certainty."""
    chance = difference.probability
    shown = "over 99.9%" if chance > 0.999 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"
    return f"P({difference.label} > {difference.versus}) = {shown}"
