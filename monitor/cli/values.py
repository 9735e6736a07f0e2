"""How the text of an option becomes a value. Each parser's error says what would be valid."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import cast, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from feeds.limits import MAX_COUNT
from feeds.periods import parse_period
lazy from feeds.simulator.traffic import FaultKind, Incident
lazy from monitor.bayes.gamma import Gamma
lazy from monitor.model.calendars import holiday_calendar
lazy from monitor.planned import PlannedEvent


def _typed(name: str, parse: Callable[[str], object]) -> click.ParamType[object]:
    """click shows the name in --help, and turns the parser's ValueError into a usage error."""
    kind = click.types.FuncParamType(parse)
    kind.name = name
    return kind


def _numbers(text: str, separator: str) -> list[float]:
    """Empty unless each part is a finite number, zero or more."""
    try:
        numbers = [float(part) for part in text.split(separator)]
    except ValueError:
        return []
    return numbers if all(0 <= number < math.inf for number in numbers) else []


def _number_where(valid: Callable[[float], bool], wanted: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        match _numbers(str(text), ":"):  # a default is a number already
            case [number] if valid(number):
                return number
        raise ValueError(f"{text!r} is not {wanted}")

    return parse


def _prior(text: str) -> Gamma:
    family, _, parameters = text.partition(":")
    numbers = _numbers(parameters, ",")
    if not all(1 / MAX_COUNT <= number <= MAX_COUNT for number in numbers):
        raise ValueError(f"each number in {text!r} must be from {1 / MAX_COUNT:g} to {MAX_COUNT:g}")
    match family.strip().lower(), numbers:
        case "exponential", [scale]:
            return Gamma.exponential(scale)
        case "gamma", [shape, rate]:
            return Gamma(shape, rate)
        case "between", [low, high]:
            return Gamma.between(low, high)
    raise ValueError(f"{text!r} is not exponential:SCALE, gamma:SHAPE,RATE or between:LOW,HIGH, with positive numbers")


def _zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if text.upper() == "UTC" else text)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f"{text!r} is not a time zone such as UTC or Europe/Berlin") from None


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 2026-03-17 or 2026-03-17T10:00") from None


def _duration(text: str) -> timedelta | None:
    units = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    parts = re.findall(r"(\d{1,4}(?:\.\d+)?)\s*(min|m|h|d|w)|(.)", text.strip().lower())
    if not parts or any(other for _, _, other in parts):
        return None
    return sum((timedelta(**{units[unit[0]]: float(number)}) for number, unit, _ in parts), timedelta())


def _moment(text: str) -> datetime | timedelta:
    try:
        return datetime.fromisoformat(text) if (duration := _duration(text)) is None else duration
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 2026-03-17T10:00, or a length such as 7d") from None


def _planned(text: str) -> PlannedEvent:
    *start, length = text.removesuffix("/maintenance").split("/")
    if len(start) > 1 or not (duration := _duration(length)):
        raise ValueError(f"{text!r} is not START/LENGTH, such as 2026-11-27T09:00/4h or now/30m")
    time = datetime.now().astimezone().replace(microsecond=0) if start in ([], ["now"]) else _time(start[0])
    return PlannedEvent(time, time + duration, maintenance=text.endswith("/maintenance"))


def _holidays(text: str) -> str:
    holiday_calendar(text)
    return text


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[?(.*?)\]?:)?(\d{1,5})", text)
    if not match or not 0 < int(match[2]) < 1 << 16:
        raise ValueError(f"{text!r} is not a port or HOST:PORT, such as 9417 or 0.0.0.0:9417")
    return match[1] or "127.0.0.1", int(match[2])


def _incident(usual_factor: float) -> Callable[[str], Incident]:
    def parse(text: str) -> Incident:
        numbers = _numbers(text, ":")
        if not 1 <= len(numbers) <= 3:
            raise ValueError(f"{text!r} is not AT[:HOURS[:FACTOR]], such as 400:3")
        at, hours, factor = *numbers, *(3.0, usual_factor)[len(numbers) - 1 :]
        return Incident(at, hours, factor)

    return parse


def _scheduled(text: str) -> Incident:
    match = re.fullmatch(r"(\w+):([\d.]+)(?::([\d.]+))?(?::(.+))?", text)
    if not match or match[1] not in get_args(FaultKind):
        raise ValueError(f"{text!r} is not KIND:AT[:HOURS[:WHERE]], with a KIND of {', '.join(get_args(FaultKind))}")
    return Incident(float(match[2]), float(match[3] or 1), kind=cast(FaultKind, match[1]), where=match[4] or "")


ADDRESS = _typed("[HOST:]PORT", _address)
HOLIDAYS = _typed("COUNTRY", _holidays)
LEVEL = _typed("LEVEL", _number_where(lambda level: 0 < level < 1, "between 0 and 1, such as 0.95"))
MOMENT = _typed("WHEN", _moment)
OUTAGE = _typed("AT[:HOURS]", _incident(0.0))
PERIOD = _typed("PERIOD", parse_period)
PLANNED = _typed("START/LENGTH", _planned)
POSITIVE = _typed("NUMBER", _number_where(lambda number: number > 0, "a number above 0"))
PRIOR = _typed("PRIOR", _prior)
RATE = _typed("NUMBER", _number_where(lambda rate: True, "a number, 0 or more"))
SCHEDULED = _typed("KIND:AT[:HOURS[:WHERE]]", _scheduled)
SPIKE = _typed("AT[:HOURS[:FACTOR]]", _incident(4.0))
TIME = _typed("TIME", _time)
ZONE = _typed("ZONE", _zone)
