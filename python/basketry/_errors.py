"""The exception for input with an ambiguous schema."""

import json
from typing import Any


class AmbiguousReading(ValueError):
    """The input matches more than one schema.

    `readings` lists the candidates, most likely first, each as the keywords to add to the `read` call.
    """

    def __init__(self, message: str, readings: str = "[]") -> None:
        super().__init__(message)
        self.readings: list[dict[str, Any]] = json.loads(readings)
