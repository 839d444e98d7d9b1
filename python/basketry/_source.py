"""A loaded dataset with its read options, and the entry point for running commands on it."""

from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._frames import copy_unread_columns, to_inputs
from ._types import Keywords


def to_native_keywords(options: Mapping[str, Any]) -> Keywords:
    """Converts iterators to lists, so that they can be read more than once, and `join` to paths and frames."""
    keywords = {
        name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()
    }
    if (join := keywords.get("join")) is not None:
        tables = join if isinstance(join, list | tuple) else [join]
        keywords["join"] = [source for table in tables for source in to_inputs(table)]
    return keywords


class Source:
    def __init__(self, data: Any, options: Mapping[str, Any]) -> None:
        self._options = to_native_keywords(options)
        inputs = to_inputs(data)
        self._paths = [source for source in inputs if isinstance(source, str)]
        self._dataset = _native.Dataset(inputs, self._options)
        copy_unread_columns(inputs)

    def _execute(
        self,
        command: str,
        options: Mapping[str, Any],
        saved_rules: _native.LoadedRules | None = None,
        history: "Source | None" = None,
    ) -> Any:
        """Runs `command` on the view that any read options in `options` select."""
        return _native.execute_command(
            command,
            to_native_keywords(options),
            self._dataset,
            saved_rules,
            None if history is None else history._dataset,
        )
