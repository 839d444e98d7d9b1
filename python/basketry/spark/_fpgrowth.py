"""A drop-in replacement for `pyspark.ml.fpm.FPGrowth`."""

import json
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasPredictionCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import to_arrow_type

from .. import _native
from ._compat import collect_arrow, get_parallelism
from ._engine import Itemsets, ValueCounts, get_item_type, to_id_lists
from ._vocabulary import Vocabulary, from_list_buffers


def _create_param(name: str, doc: str, converter: Any) -> Param[Any]:
    return Param(Params._dummy(), name, doc, converter)


class _Params(HasPredictionCol):
    itemsCol = _create_param(
        "itemsCol", "the column of baskets, each an array of items", TypeConverters.toString
    )
    minSupport = _create_param(
        "minSupport", "the minimum fraction of baskets that contain an itemset", TypeConverters.toFloat
    )
    minConfidence = _create_param("minConfidence", "the minimum confidence of a rule", TypeConverters.toFloat)
    numPartitions = _create_param(
        "numPartitions", "the number of groups into which items are sharded", TypeConverters.toInt
    )
    maxLength = _create_param("maxLength", "the maximum number of items in an itemset", TypeConverters.toInt)
    maxResults = _create_param(
        "maxResults", "the maximum number of itemsets, above which fitting fails", TypeConverters.toInt
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(
            minSupport=0.3,
            minConfidence=0.8,
            itemsCol="items",
            predictionCol="prediction",
            maxResults=_native.DEFAULT_MAX_RESULTS,
        )

    def _get_optional(self, param: Param[Any]) -> Any:
        return self.getOrDefault(param) if self.isDefined(param) else None

    def getItemsCol(self) -> str:
        return str(self.getOrDefault(self.itemsCol))

    def getMinSupport(self) -> float:
        return float(self.getOrDefault(self.minSupport))

    def getMinConfidence(self) -> float:
        return float(self.getOrDefault(self.minConfidence))

    def getNumPartitions(self) -> int:
        return int(self.getOrDefault(self.numPartitions))

    def getMaxLength(self) -> int:
        return int(self.getOrDefault(self.maxLength))

    def setItemsCol(self, value: str) -> Self:
        return self._set(itemsCol=value)

    def setMinConfidence(self, value: float) -> Self:
        return self._set(minConfidence=value)

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)


def _build_vocabulary(value_counts: ValueCounts, min_count: int, group_count: int | None) -> Vocabulary:
    """As in MLlib, each distinct value is an item."""
    is_frequent = value_counts.occurrence_counts >= min_count
    values, item_ids = value_counts.values.filter(is_frequent), np.arange(is_frequent.sum(), dtype=np.uint32)
    names, counts = list(map(str, item_ids)), value_counts.occurrence_counts[is_frequent].tolist()
    return Vocabulary(
        values,
        item_ids,
        values,
        names,
        counts,
        True,
        value_counts.basket_count,
        min_count,
        value_counts.compute_group_count(group_count),
    )


class FPGrowth(Estimator["FPGrowthModel"], _Params, DefaultParamsReadable["FPGrowth"], DefaultParamsWritable):
    """MLlib's estimator, extended with `maxLength` and `maxResults`. An item may repeat in a basket."""

    def __init__(
        self,
        *,
        minSupport: float | None = None,
        minConfidence: float | None = None,
        itemsCol: str | None = None,
        predictionCol: str | None = None,
        numPartitions: int | None = None,
        maxLength: int | None = None,
        maxResults: int | None = None,
    ) -> None:
        params = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setMinSupport(self, value: float) -> Self:
        return self._set(minSupport=value)

    def setNumPartitions(self, value: int) -> Self:
        return self._set(numPartitions=value)

    def setMaxLength(self, value: int) -> Self:
        return self._set(maxLength=value)

    def _fit(self, dataset: DataFrame) -> "FPGrowthModel":
        # In MLlib, `minSupport=0` selects every itemset that occurs at least once.
        thresholds = {"min_support": self.getMinSupport() or 1, "min_confidence": self.getMinConfidence()}
        _native.check_cluster_options(None, thresholds)
        baskets = dataset.select(F.col(self.getItemsCol()).alias("items")).where(F.isnotnull("items"))
        options = {
            "max_length": self._get_optional(self.maxLength),
            "max_results": self._get_optional(self.maxResults),
        }

        def build_vocabulary(value_counts: ValueCounts) -> Vocabulary:
            return _build_vocabulary(
                value_counts,
                value_counts.compute_min_count(thresholds),
                self._get_optional(self.numPartitions),
            )

        return self._copyValues(FPGrowthModel(Itemsets.mine_baskets(baskets, build_vocabulary, options)))


class FPGrowthModel(Model, _Params, MLReadable["FPGrowthModel"], MLWritable):
    """A fitted model: frequent itemsets, their association rules, and rule-based prediction."""

    def __init__(self, itemsets: Itemsets) -> None:
        super().__init__()
        self._itemsets = itemsets

    @property
    def freqItemsets(self) -> DataFrame:
        """Columns `items` and `freq`."""
        return self._itemsets.to_frame()

    def _generate_rules(self) -> DataFrame:
        options = {"min_support": 1, "min_confidence": self.getMinConfidence()}
        _native.check_cluster_options(None, options)
        return self._itemsets.generate_rules(
            options, ["confidence", "lift", "support"], include_item_lifts=False
        )

    @property
    def associationRules(self) -> DataFrame:
        """Columns `antecedent`, `consequent`, `confidence`, `lift` and `support`."""
        side_columns = F.col("lhs").alias("antecedent"), F.array("rhs").alias("consequent")
        return self._generate_rules().select(
            *side_columns, F.col("confidence"), F.col("lift"), F.col("support")
        )

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getPredictionCol() in dataset.columns:
            raise ValueError(f"Output column {self.getPredictionCol()} already exists.")
        vocabulary = self._itemsets.vocabulary
        table = collect_arrow(self._generate_rules().select("lhs_ids", "rhs_id", "confidence", "lift"))
        rules = (
            to_id_lists(table[0]),
            table[1].to_numpy().astype(np.uint32),
            table[2].to_numpy(),
            table[3].to_numpy(),
        )

        items_type = to_arrow_type(dataset.select(self.getItemsCol()).schema[0].dataType)

        def predict_batches(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
            predictor = _native.Predictor(len(vocabulary.names), *rules)
            for lists in batches:
                predictions = predictor.predict(
                    vocabulary.encode(pa.Array.from_pandas(lists, type=items_type))
                )
                yield vocabulary.decode(from_list_buffers(predictions)).to_pandas()

        udf = pandas_udf(predict_batches, f"array<{self._itemsets.item_type}>")  # type: ignore[call-overload]
        # Drop null items, because pandas converts an integer array with nulls to floats.
        return dataset.withColumn(self.getPredictionCol(), udf(F.array_compact(self.getItemsCol())))

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader["FPGrowthModel"]:
        return _Reader()


class _Writer(MLWriter):
    """MLlib's layout: the parameters as metadata, and the itemsets as Parquet."""

    def __init__(self, model: FPGrowthModel) -> None:
        super().__init__()
        self.model = model

    def saveImpl(self, path: str) -> None:
        model, itemsets = self.model, self.model.freqItemsets
        metadata = {
            "class": f"{type(model).__module__}.{type(model).__name__}",
            "sparkVersion": itemsets.sparkSession.version,
            "uid": model.uid,
            "paramMap": {param.name: value for param, value in model._paramMap.items()},
            "defaultParamMap": {param.name: value for param, value in model._defaultParamMap.items()},
            "numTrainingRecords": model._itemsets.vocabulary.basket_count,
        }
        itemsets.sparkSession.range(1, numPartitions=1).select(F.lit(json.dumps(metadata))).write.text(
            f"{path}/metadata"
        )
        itemsets.write.parquet(f"{path}/data")


class _Reader(MLReader[FPGrowthModel]):
    def load(self, path: str) -> FPGrowthModel:
        session = SparkSession.active()
        metadata = json.loads(session.read.text(f"{path}/metadata").collect()[0][0])
        frame = session.read.parquet(f"{path}/data")
        single_items = collect_arrow(
            frame.where(F.size("items") == 1).select(F.get("items", 0).alias("item"), "freq")
        )
        value_counts = ValueCounts(
            single_items[0].combine_chunks(),
            single_items[1].to_numpy(),
            metadata["numTrainingRecords"],
            get_parallelism(session),
        )
        model = FPGrowthModel(
            Itemsets.from_stored(frame, _build_vocabulary(value_counts, 1, None), get_item_type(frame))
        )
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
