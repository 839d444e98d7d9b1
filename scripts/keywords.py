"""Generates python/basketry/_options.py from the installed package's option table. `--check` compares."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import Any

import basketry
from basketry._help import OPTIONS

OUTPUT_PATH = Path(__file__).parent.parent / "python" / "basketry" / "_options.py"
HEADER = '''"""The types of the keyword arguments. scripts/keywords.py generates this file from the option table."""

from typing import Literal, TypedDict

from ._types import Name, Names, Path, Tables, Threshold
'''
PYTHON_TYPES = {"Bool": "bool", "Count": "int", "Real": "float"}


def format_annotation(option: dict[str, Any]) -> str:
    if option["choices"] and option["type"] == "Choice":
        return "Literal[" + ", ".join(f'"{choice}"' for choice in option["choices"]) + "]"
    if option["type"] == "Table":
        return "Tables"
    return "Names" if option["many"] else str(PYTHON_TYPES.get(option["type"], option["type"]))


def format_typed_dict(command: str, function: Any) -> str:
    """Formats the `TypedDict` of `command`, which inherits the keywords of `read`."""
    named_parameters = inspect.signature(function).parameters
    inherited_keywords = {
        option["keyword"] for option in OPTIONS if command != "read" and "read" in option["commands"]
    }
    annotations = {
        option["keyword"]: format_annotation(option)
        for option in OPTIONS
        if command in option["commands"] and option["keyword"] not in {*named_parameters, *inherited_keywords}
    }
    fields = "".join(f"    {keyword}: {annotation} | None\n" for keyword, annotation in annotations.items())
    base_class = "TypedDict" if command == "read" else "ReadOptions"
    return f"\n\nclass {command.title()}Options({base_class}, total=False):\n{fields}"


def main() -> None:
    commands = dict.fromkeys(command for option in OPTIONS for command in option["commands"])
    functions = {"read": basketry.read} | {
        command: getattr(basketry.Baskets, command)
        for command in commands
        if command not in ("read", "spark", "inspect")
    }
    source = HEADER + "".join(format_typed_dict(command, function) for command, function in functions.items())
    format_command = ["ruff", "format", "--stdin-filename", str(OUTPUT_PATH)]
    source = subprocess.run(format_command, input=source, capture_output=True, text=True, check=True).stdout
    if "--check" not in sys.argv:
        OUTPUT_PATH.write_text(source)
    elif OUTPUT_PATH.read_text() != source:
        sys.exit(f"{OUTPUT_PATH.name} is stale: run python scripts/keywords.py")


if __name__ == "__main__":
    main()
