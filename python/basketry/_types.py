"""Type aliases for keyword values."""

from collections.abc import Iterable
from decimal import Decimal
from os import PathLike
from typing import Any

Path = str | PathLike[str]
#: An item or column name. `Names` is one or more of them.
Name = str | int
Names = Name | Iterable[Name]
#: For a support, an int is a count and a float is a fraction. A string such as "20%" is also accepted.
Threshold = int | float | Decimal | str
#: A path or a data frame, or a list of them.
Tables = Any
Keywords = dict[str, Any]
