"""Result tables, and rule sets that produce recommendations."""

from __future__ import annotations

import json
import os
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from . import _native
from ._columns import to_pandas_array
from ._frames import is_single_basket, to_inputs
from ._source import Source
from ._types import Names, Path

if TYPE_CHECKING:
    from typing import Self

    import pandas as pd
    import polars as pl

_MAX_PREVIEW_ROWS = 20


class Result:
    """A result table with the same columns as the CLI output. It implements the Arrow C stream protocol."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome

    def __len__(self) -> int:
        return len(self._outcome)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._outcome.to_arrow_stream()

    @property
    def summary(self) -> str:
        """How the input was read and cleaned, the effective options, and the findings."""
        return "\n".join(self._outcome.render_summary())

    @property
    def details(self) -> dict[str, Any]:
        """The summary as a dict. Its `keywords` and `flags` reload the data without inference."""
        return dict(json.loads(self._outcome.details_json()))

    def to_arrow(self) -> Any:
        """The table as a `pyarrow.Table`."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self).read_all()

    def to_pandas(self) -> pd.DataFrame:
        """The table as a pandas frame. Integer columns with missing values have dtype `Int64`."""
        import pandas as pd
        import pyarrow as pa

        batch = pa.RecordBatchReader.from_stream(self).read_next_batch()
        return pd.DataFrame(
            dict(zip(batch.schema.names, map(to_pandas_array, batch.columns), strict=True)), copy=False
        )

    def to_polars(self) -> pl.DataFrame:
        """The table as a polars frame."""
        import polars as pl

        return pl.DataFrame(self)

    def write(self, path: Path, *more: Path) -> None:
        """Writes .csv, .tsv, .parquet, .xlsx, .jsonl, the .html report or, for itemsets, .txt.

        If any file fails, none is replaced.
        """
        self._outcome.write([os.fspath(output_path) for output_path in (path, *more)])

    def show(self, height: int = 800) -> None:
        """Displays the HTML report in a notebook, in a frame of `height` pixels. It needs no server or port."""
        from IPython.display import display

        frame = (
            f'<iframe srcdoc="{escape(self._outcome.render_report())}" title="basketry report" '
            f'sandbox="allow-scripts allow-downloads allow-forms" style="width:100%;height:{int(height)}px;border:0"></iframe>'
        )
        display({"text/html": frame, "text/plain": repr(self)}, raw=True)  # type: ignore[no-untyped-call]

    def _wrap_selection(self, outcome: _native.Outcome) -> Self:
        selection = object.__new__(type(self))
        Result.__init__(selection, outcome)
        return selection

    def sort(self, column: str, *, descending: bool = False) -> Self:
        """Sorts the rows by `column`, or by a list of items: `lhs`, `rhs` or `items`. Nothing is mined again.

        The sort is stable, and missing values are last in both directions.
        """
        return self._wrap_selection(self._outcome.sort_by(column, descending))

    def page(self, offset: int, limit: int) -> Self:
        """Selects at most `limit` rows, starting at the 0-based `offset`. The other rows are not computed."""
        if offset < 0 or limit < 0:
            raise ValueError(f"offset and limit must be 0 or more, got {offset} and {limit}")
        return self._wrap_selection(self._outcome.page(min(offset, len(self)), min(limit, len(self))))

    def __getitem__(self, rows: slice) -> Self:
        """Selects a range of rows, as `page` does."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError(
                f"a result takes a slice with step 1, such as [:10], got {rows!r}. For rows or columns, use to_pandas()"
            )
        row_range = range(len(self))[rows]
        return self.page(row_range.start, len(row_range))

    def _format_footer(self, shown_count: int) -> str:
        return f"{len(self):,} rows" + (
            f", of which {shown_count} are shown" if shown_count < len(self) else ""
        )

    def __repr__(self) -> str:
        rows, numeric_flags = self._outcome.to_preview(_MAX_PREVIEW_ROWS)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        format_specs = [
            f"{'>' if is_numeric else '<'}{width}"
            for is_numeric, width in zip(numeric_flags, widths, strict=True)
        ]
        return "\n".join(
            [
                *("  ".join(map(format, row, format_specs)).rstrip() for row in rows),
                self._format_footer(len(rows) - 1),
            ]
        )

    def _repr_html_(self) -> str:
        (header, *rows), numeric_flags = self._outcome.to_preview(_MAX_PREVIEW_ROWS)

        def render_row(tag: str, cells: list[str]) -> str:
            alignments = ("right" if is_numeric else "left" for is_numeric in numeric_flags)
            render_cell = f'<{tag} style="text-align:{{}}">{{}}</{tag}>'.format
            return f"<tr>{''.join(map(render_cell, alignments, map(escape, cells)))}</tr>"

        summary_html = "<br>".join(map(escape, self._outcome.render_summary()))
        # These CSS classes stop MathJax from typesetting item names that contain a dollar sign.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{render_row("th", header)}</thead>'
            f"<tbody>{''.join(render_row('td', row) for row in rows)}</tbody></table>"
            f"<details><summary>{self._format_footer(len(rows))}</summary>{summary_html}</details></div>"
        )


class Rules(Result):
    """Association rules."""

    @cached_property
    def _loaded_rules(self) -> _native.LoadedRules:
        return self._outcome.to_saved_rules()

    def recommend(
        self, basket: Names | Any, top: int | None = None, *, exclude: Names | None = None
    ) -> Result:
        """Recommends the `top` items to add to `basket`, each with its rule, by confidence and then lift.

        `basket` is the items of one basket, or many baskets: a `Baskets`, or a frame or lists for `read`.
        """
        options = {"top": top, "exclude": exclude}
        if is_single_basket(basket):
            return Result(
                _native.execute_command(
                    "recommend", options | {"with": basket}, None, self._loaded_rules, None
                )
            )
        source = basket if isinstance(basket, Source) else Source(basket, {})
        return Result(source._execute("recommend", options, self._loaded_rules))


class SavedRules(Rules):
    """Rules loaded by `read_rules`, with their saved columns."""

    def __init__(self, source: Any) -> None:
        (source,) = to_inputs(source)
        self._loaded_rules = _native.LoadedRules(source)
        super().__init__(self._loaded_rules.to_outcome())


def read_rules(source: Any) -> SavedRules:
    """Reads rules from a file or a frame: basketry's, with `lhs1` … and `rhs`, or mlxtend's."""
    return SavedRules(source)


def to_loaded_rules(rules: Any) -> _native.LoadedRules:
    return (rules if isinstance(rules, Rules) else read_rules(rules))._loaded_rules
