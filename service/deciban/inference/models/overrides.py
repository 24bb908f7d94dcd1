"""Changes to a model from outside its file, by dotted key: `stop.alpha`."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from deciban.errors import InputError, shown

Overrides = Mapping[str, Any]

PAIRS = ({"p1", "p2"}, {"alpha", "beta"})


def overrides_from(set: Iterable[str] = (), **stop: object) -> dict[str, Any]:
    """From `KEY=VALUE`s, and from keys of `[stop]`. A value is TOML, or else a word."""
    overrides: dict[str, Any] = {
        f"stop.{key}": value for key, value in stop.items() if value is not None
    }
    for setting in set:
        key, _, text = (part.strip() for part in setting.partition("="))
        if not (key and text):
            raise InputError(
                f"--set {shown(setting)} must be KEY=VALUE, as in stop.max_throws=200."
            )
        if key in overrides:
            raise InputError(f"{key} is overridden twice.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            overrides[key] = text
        if key == "stop" and isinstance(overrides[key], dict):
            overrides |= overrides_from(**overrides.pop(key))
    return overrides


def overridden(document: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """One pair of thresholds displaces the other."""
    changed = copy.deepcopy(dict(document))
    for given, displaced in (PAIRS, PAIRS[::-1]):
        if isinstance(changed.get("stop"), dict) and any(f"stop.{k}" in overrides for k in given):
            changed["stop"] = {k: v for k, v in changed["stop"].items() if k not in displaced}
    for key, value in overrides.items():
        *tables, last = key.split(".")
        place = changed
        for table in tables:
            place = place.setdefault(table, {})
            if not isinstance(place, dict):
                raise InputError(f"{key} cannot be set: {table} is not a table.")
        place[last] = value
    return changed
