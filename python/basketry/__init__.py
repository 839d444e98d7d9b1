"""Market basket analysis: exact association rules, with redundancy pruning and significance tests.

>>> import basketry
>>> baskets = basketry.read([["bread", "butter"], ["bread", "butter", "jam"], ["tea"]])
>>> len(baskets.rules(min_support=2))
2

Keywords correspond to the CLI flags. Invalid data or options raise a `ValueError` that names the keyword.
"""

from ._baskets import Baskets, read
from ._errors import AmbiguousReading
from ._native import VERSION as __version__
from ._results import Result, Rules, SavedRules, read_rules

__all__ = [
    "AmbiguousReading",
    "Baskets",
    "Result",
    "Rules",
    "SavedRules",
    "__version__",
    "read",
    "read_rules",
]
