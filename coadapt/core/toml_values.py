"""TOML as commands and studies read it. It has no None, so the text "None" stands for one."""

import tomllib
from typing import Any


def read_toml(text: str) -> Any:
    return _with_none(tomllib.loads(text))


def _with_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_none, value))
    return None if value == "None" else value
