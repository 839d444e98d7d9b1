"""The `Baskets` dataset and its analysis methods."""

import json
import signal
import sys
import threading
import time
from typing import Any, Literal, Unpack, overload

from . import _native
from ._help import document_options
from ._options import (
    BundlesOptions,
    CompanionsOptions,
    CompareOptions,
    ItemsetsOptions,
    ItemsOptions,
    MeasureOptions,
    NextOptions,
    PairsOptions,
    ReadOptions,
    RecommendOptions,
    RulesOptions,
    SwitchingOptions,
)
from ._results import Result, Rules, to_loaded_rules
from ._source import Source, to_native_keywords
from ._types import Name, Names, Threshold


@document_options("read")
def read(data: Any, **options: Unpack[ReadOptions]) -> "Baskets":
    """Reads baskets in any layout, inferring the options that are not specified.

    `data` is one or more paths, a pandas, polars or Arrow table, a SciPy sparse matrix, or lists of items.
    """
    return Baskets(data, options)


class Baskets(Source):
    """A dataset returned by `read`. Its length is the number of baskets.

    The data is loaded once. Each analysis method also accepts the options of `read`, such as `where`, `by`,
    `level` or `join`, which select a view of that data.
    """

    def __len__(self) -> int:
        return len(self._dataset)

    def __repr__(self) -> str:
        return self.inspect()

    def inspect(self, **options: Unpack[ReadOptions]) -> str:
        """Summarizes how the input was read and cleaned, the basket sizes, and the most frequent items."""
        return str(self._execute("inspect", options)[0])

    def ui(self, *, port: int | None = None, host: str | None = None, no_open: bool = False) -> None:
        """Serves the app on these baskets until it is interrupted, and prints its address.

        `port=0` picks a free port, `host` is for containers, and `no_open` leaves the browser closed.
        """
        app = self._dataset.start_app(self._paths, host, port)
        # By default, SIGTERM would end the process without removing the uploads.
        should_handle_sigterm = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        )
        try:
            if should_handle_sigterm:
                signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            print(app.url, flush=True)
            if not no_open:
                app.open_browser()
            while True:
                time.sleep(1)
        except KeyboardInterrupt:
            pass
        finally:
            app.stop()
            if should_handle_sigterm:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)

    @property
    def details(self) -> dict[str, Any]:
        """The `inspect` summary as a dict. Its `keywords` and `flags` reload the data without inference."""
        return dict(json.loads(self._execute("inspect", {})[1]))

    @overload
    def rules(
        self,
        min_support: Threshold | None = None,
        *,
        count: Literal[False] = False,
        **options: Unpack[RulesOptions],
    ) -> Rules: ...
    @overload
    def rules(
        self, min_support: Threshold | None = None, *, count: Literal[True], **options: Unpack[RulesOptions]
    ) -> int: ...
    @document_options("rules")
    def rules(
        self, min_support: Threshold | None = None, *, count: bool = False, **options: Unpack[RulesOptions]
    ) -> Rules | int:
        """Mines every rule with `min_support`, or the shortlist if it is omitted.

        An int `min_support` is a basket count, and a float is a fraction of all baskets.
        """
        response = self._execute("rules", {"min_support": min_support, "count": count, **options})
        return int(response) if count else Rules(response)

    @overload
    def itemsets(
        self, min_support: Threshold, *, count: Literal[False] = False, **options: Unpack[ItemsetsOptions]
    ) -> Result: ...
    @overload
    def itemsets(
        self, min_support: Threshold, *, count: Literal[True], **options: Unpack[ItemsetsOptions]
    ) -> int: ...
    @document_options("itemsets")
    def itemsets(
        self, min_support: Threshold, *, count: bool = False, **options: Unpack[ItemsetsOptions]
    ) -> Result | int:
        """Mines the itemsets with `min_support`, most frequent first."""
        response = self._execute("itemsets", {"min_support": min_support, "count": count, **options})
        return int(response) if count else Result(response)

    @document_options("pairs")
    def pairs(self, min_support: Threshold | None = None, **options: Unpack[PairsOptions]) -> Rules:
        """Returns every ordered pair of co-occurring items, as rules."""
        return Rules(self._execute("pairs", {"min_support": min_support, **options}))

    @document_options("measure")
    def measure(
        self,
        lhs: Names | None = None,
        rhs: Names | None = None,
        *,
        rules: Any = None,
        **options: Unpack[MeasureOptions],
    ) -> Result:
        """Computes the measures of the rule `lhs` → `rhs`, with no minimum support.

        With `rules` instead (rules, bundles or itemsets, as a result, a saved file or a frame), returns their
        measures on these baskets alongside the saved values.
        """
        response = self._execute(
            "measure", {"lhs": lhs, "rhs": rhs, **options}, None if rules is None else to_loaded_rules(rules)
        )
        return Result(response) if options.get("show_baskets") else Rules(response)

    @document_options("items")
    def items(self, **options: Unpack[ItemsOptions]) -> Result:
        """Describes each item. With `by`, also tests which groups buy it more or less."""
        return Result(self._execute("items", options))

    @document_options("bundles")
    def bundles(
        self, size: int | None = None, top: int | None = None, **options: Unpack[BundlesOptions]
    ) -> Result:
        """Selects the `top` sets of `size` items to sell together, with no item in two."""
        return Result(self._execute("bundles", {"size": size, "top": top, **options}))

    @document_options("switching")
    def switching(
        self, within: Name | None = None, top: int | None = None, **options: Unpack[SwitchingOptions]
    ) -> Result:
        """Estimates what each product's buyers take in its place, among the products with its value of `within`."""
        return Result(self._execute("switching", {"within": within, "top": top, **options}))

    @document_options("compare")
    def compare(self, **options: Unpack[CompareOptions]) -> Result:
        """Compares the strongest rules across the groups of `by`, with significant changes first."""
        return Result(self._execute("compare", options))

    @document_options("next")
    def next(self, min_support: Threshold | None = None, **options: Unpack[NextOptions]) -> Result:
        """Mines rules from a visit to the same customer's next visit, relative to the customer's base rate."""
        return Result(self._execute("next", {"min_support": min_support, **options}))

    @document_options("companions")
    def companions(self, top: int | None = None, **options: Unpack[CompanionsOptions]) -> Result:
        """Returns the `top` companions of every product, as ranked rules."""
        return Result(self._execute("companions", {"top": top, **options}))

    @document_options("recommend")
    def recommend(
        self,
        rules: Any = None,
        top: int | None = None,
        *,
        from_: Any = None,
        **options: Unpack[RecommendOptions],
    ) -> Result:
        """Recommends the `top` items to add to each basket, or to the single basket `with_`.

        The model is fitted on `from_` (a `Baskets` or any input of `read`), by default these baskets.
        Alternatively, `rules` (a result, a saved file or a frame) supplies the recommendations.
        With `next_basket`, predicts each customer's next visit instead.
        """
        keywords = {"top": top, **options}
        if rules is not None and from_ is None:
            return Result(self._execute("recommend", keywords, to_loaded_rules(rules)))
        history = (
            self if from_ is None else from_ if isinstance(from_, Source) else Source(from_, self._options)
        )
        saved_rules = None if rules is None else to_loaded_rules(rules)
        if options.get("evaluate") or options.get("next_basket") or options.get("with_") is not None:
            native_keywords = to_native_keywords(keywords)
            return Result(
                _native.execute_command("recommend", native_keywords, None, saved_rules, history._dataset)
            )
        return Result(self._execute("recommend", keywords, saved_rules, history))
