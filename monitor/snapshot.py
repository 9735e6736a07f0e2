"""A monitor's state as bytes: MessagePack, behind a checksum of itself and of the code that wrote it."""

import sys
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import msgpack
from xxhash import xxh3_64_digest, xxh3_64_intdigest

# Everything that gives the state its meaning. Any change to these makes older snapshots stale.
_MODEL_CODE = ("bayes", "model", "monitor.py", "reading.py", "snapshot.py")
_CHECKSUM_BYTES = 8
_SCALARS = frozenset({type(None), bool, int, float, str})


def dump(state: object) -> bytes:
    body = msgpack.encode(_encode(state))
    return xxh3_64_digest(body, _model_digest()) + body


def load(data: bytes) -> object:
    checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if checksum != xxh3_64_digest(body, _model_digest()):
        raise ValueError("the snapshot is damaged, or was made by another version of the model")
    try:
        return _decode(msgpack.decode(body))
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"the snapshot is damaged: {error!r}") from error


@cache
def _model_digest() -> int:
    homes = [files("monitor") / name for name in _MODEL_CODE]
    sources = [source for home in homes for source in (sorted(home.iterdir(), key=str) if home.is_dir() else [home])]
    return xxh3_64_intdigest("".join(each.read_text("utf-8") for each in sources if each.name.endswith(".py")).encode())


def _encode(value: Any) -> list[Any]:
    """A list of the value's kind and its contents."""
    kind = type(value)
    if kind is list or kind is tuple:
        return [kind.__name__, _encode_each(value)]
    if kind is dict:
        return ["dict", _encode_each(value), _encode_each(value.values())]
    if kind is np.ndarray:
        return ["array", value.tobytes(), value.dtype.char, value.shape]
    if isinstance(value, datetime):
        return ["time", value.isoformat(), value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None]
    if isinstance(value, timedelta):
        return ["duration", value.total_seconds()]
    slots = vars(kind).get("__slots__", ())
    names = [] if slots else list(vars(value))
    return [kind.__module__, kind.__name__, names, _encode_each([getattr(value, name) for name in slots or names])]


def _encode_each(values: Iterable[Any]) -> list[Any]:
    return [value if type(value) in _SCALARS else _encode(value) for value in values]


def _decode(value: list[Any]) -> Any:
    match value:
        case "list", items:
            return _decode_each(items)
        case "tuple", items:
            return tuple(_decode_each(items))
        case "dict", keys, items:
            return dict(zip(_decode_each(keys), _decode_each(items), strict=True))
        case "array", data, dtype, shape:
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case "time", text, zone:
            time = datetime.fromisoformat(text)
            return time.astimezone(ZoneInfo(zone)) if zone else time
        case "duration", seconds:
            return timedelta(seconds=seconds)
    module, class_name, names, items = value
    instance: Any = object.__new__(_model_class(module, class_name))
    for name, item in zip(names or instance.__slots__, _decode_each(items), strict=True):
        object.__setattr__(instance, name, item)
    return instance


def _decode_each(values: list[Any]) -> list[Any]:
    return [_decode(value) if type(value) is list else value for value in values]


@cache
def _model_class(module: str, name: str) -> type[object]:
    """One of the model's own classes. Nothing is imported, and no other code can be reached."""
    kind: type[object] = vars(sys.modules[module])[name]
    package, home = module.split(".")[:2]
    if package != "monitor" or not {home, f"{home}.py"} & set(_MODEL_CODE) or kind.__module__ != module:
        raise ValueError(f"the snapshot is damaged: {module}.{name} is no part of the model")
    return kind
