"""Conversion between lists of items and a one-hot array."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def _validate_baskets(baskets: Any) -> Any:
    """Rejects a data frame, because iterating over one yields its column names."""
    if hasattr(baskets, "columns"):
        raise ValueError(
            "TransactionEncoder takes lists of items, one for each basket, not a data frame. basketry.read takes frames"
        )
    return baskets


class TransactionEncoder:
    """One-hot encoder with one column per item, in sorted order. Usable in a scikit-learn pipeline."""

    columns_: list[Any]
    columns_mapping_: dict[Any, int]

    def fit(self, X: Iterable[Iterable[Any]], y: object = None) -> Self:
        """Sets `columns_` to the distinct items in `X`."""
        self.columns_ = sorted(set(chain.from_iterable(_validate_baskets(X))))
        self.columns_mapping_ = {item: index for index, item in enumerate(self.columns_)}
        return self

    def transform(self, X: Collection[Collection[Any]], sparse: bool = False) -> Any:
        """Returns a boolean array, or a SciPy CSR matrix if `sparse`. An unknown item raises `KeyError`."""
        columns = np.fromiter(
            map(self.columns_mapping_.__getitem__, chain.from_iterable(_validate_baskets(X))), np.intp
        )
        rows = np.repeat(np.arange(len(X)), np.fromiter(map(len, X), np.intp))
        shape = (len(X), len(self.columns_))
        if sparse:
            from scipy.sparse import csr_matrix

            return csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape)
        array = np.zeros(shape, bool)
        array[rows, columns] = True
        if getattr(self, "_sklearn_output_config", {}).get("transform") == "pandas":
            return pd.DataFrame(
                array, columns=self.columns_, index=X.index if isinstance(X, pd.Series) else None
            )
        return array

    def fit_transform(self, X: Collection[Collection[Any]], sparse: object = False) -> Any:
        """Calls `fit`, then `transform`. A target that a pipeline passes as `sparse` is ignored."""
        return self.fit(X).transform(X, sparse is True or sparse is np.True_)

    def inverse_transform(self, array: Any) -> list[list[Any]]:
        """Returns the list of items in each row of `array`."""
        rows = array.toarray() if hasattr(array, "toarray") else np.asarray(array)
        return [[self.columns_[index] for index in np.flatnonzero(row)] for row in rows]

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Returns the item of each column."""
        return np.fromiter(self.columns_, object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With `transform="pandas"`, the `transform` method returns a data frame."""
        if transform not in (None, "default", "pandas"):
            raise ValueError(f"transform must be 'default' or 'pandas', not {transform!r}")
        if transform is not None:
            # scikit-learn's clone copies this attribute.
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns an empty dict: the encoder has no parameters."""
        return {}

    def set_params(self, **params: Any) -> Self:
        """Raises `ValueError` for any of `params`: the encoder has no parameters."""
        if params:
            raise ValueError(f"TransactionEncoder has no parameter {next(iter(params))!r}")
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=[]))

    def __repr__(self) -> str:
        return "TransactionEncoder()"
