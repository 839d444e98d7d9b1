"""Appends each function's options to its docstring, from the option table that also generates the CLI help."""

import inspect
import json
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: list[dict[str, Any]] = json.loads(_native.option_table_json())


def document_options(command: str) -> Callable[[Function], Function]:
    """Returns a decorator that documents the options of `command`, except those inherited from `read`."""
    options = [option for option in OPTIONS if command in option["commands"]]
    options = [
        option for option in options if command in ("read", "spark") or "read" not in option["commands"]
    ]

    def append_options(function: Function) -> Function:
        lines = (f"{option['keyword']}: {option['help']}" for option in options)
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
        return function

    return append_options
