"""A monitor's state as bytes: plain JSON, sealed with a digest of itself and of the code that wrote it."""

import hashlib
import json
import sys
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

# Everything that gives the state its meaning. Any change to these makes older snapshots stale.
_MODEL_CODE = ("bayes", "model", "monitor.py", "reading.py", "snapshot.py")
_SEAL_BYTES = hashlib.sha256().digest_size


def dump(state: object) -> bytes:
    body = json.dumps(_encode(state), separators=(",", ":")).encode()
    return _seal(body) + body


def load(data: bytes) -> object:
    seal, body = data[:_SEAL_BYTES], data[_SEAL_BYTES:]
    if seal != _seal(body):
        raise ValueError("the snapshot is damaged, or was made by another version of the model")
    try:
        return _decode(json.loads(body))
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"the snapshot is damaged: {error!r}") from error


def _seal(body: bytes) -> bytes:
    return hashlib.sha256(_model_digest() + body).digest()


@cache
def _model_digest() -> bytes:
    digest = hashlib.sha256()
    for name in _MODEL_CODE:
        home = files("monitor") / name
        for source in sorted(home.iterdir(), key=lambda entry: entry.name) if home.is_dir() else [home]:
            if source.name.endswith(".py"):
                digest.update(source.read_text(encoding="utf-8").encode())
    return digest.digest()


def _encode(value: Any) -> Any:
    """A JSON scalar, or a list of a kind and its contents."""
    kind = type(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if kind in (list, tuple):
        return [kind.__name__, [_encode(item) for item in value]]
    if kind is dict:
        return ["dict", [[_encode(key), _encode(item)] for key, item in value.items()]]
    if isinstance(value, np.ndarray):
        return ["array", value.tolist()]
    if isinstance(value, datetime):
        return ["time", [value.isoformat(), value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None]]
    if isinstance(value, timedelta):
        return ["duration", value.total_seconds()]
    names = getattr(kind, "_fields", None) or getattr(kind, "__slots__", None) or vars(value)
    return [f"{kind.__module__}:{kind.__name__}", {name: _encode(getattr(value, name)) for name in names}]


def _decode(value: Any) -> Any:
    match value:
        case ["list", items]:
            return [_decode(item) for item in items]
        case ["tuple", items]:
            return tuple(_decode(item) for item in items)
        case ["dict", pairs]:
            return {_decode(key): _decode(item) for key, item in pairs}
        case ["array", numbers]:
            return np.array(numbers, dtype=float)
        case ["time", [text, zone]]:
            time = datetime.fromisoformat(text)
            return time.astimezone(ZoneInfo(zone)) if zone else time
        case ["duration", seconds]:
            return timedelta(seconds=seconds)
        case [path, fields]:
            return _instance(path, {name: _decode(field) for name, field in fields.items()})
    return value


def _instance(path: str, fields: dict[str, Any]) -> object:
    """One of the model's own classes, filled in without importing anything or calling its constructor."""
    module, name = path.split(":")
    kind = vars(sys.modules[module])[name]
    package, home = module.split(".")[:2]
    if package != "monitor" or not {home, f"{home}.py"} & set(_MODEL_CODE) or kind.__module__ != module:
        raise ValueError(f"the snapshot is damaged: {path} is no part of the model")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    instance = object.__new__(kind)
    for field, value in fields.items():
        object.__setattr__(instance, field, value)
    return instance
