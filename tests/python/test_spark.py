import os
import signal
import sys
from pathlib import Path

import basketry
import basketry.spark
import pandas as pd
import pytest
from basketry.spark._compat import collect_arrow
from pyspark.ml import Pipeline, PipelineModel, fpm
from pyspark.sql import SparkSession
from seasonal_data import add_season, add_store_item, generate_lines
from support import SALES_BASKETS, SALES_LINES, SALES_PATH, brute_force_itemsets, generate_baskets


def create_session(master):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder
    builder = builder.remote(master) if os.environ.get("BASKETRY_TEST_CONNECT") else builder.master(master)
    return builder.config(map=settings).getOrCreate()


@pytest.fixture(scope="module")
def spark():
    with create_session("local[2]") as spark:
        yield spark


def collect_row_set(frame):
    def normalize_cell(value):
        return frozenset(value) if isinstance(value, list) else round(value, 12)

    rows = [tuple(map(normalize_cell, row)) for row in frame.collect()]
    assert len(set(rows)) == len(rows)
    return set(rows)


@pytest.mark.parametrize(
    "item_type, baskets, group_count", [("string", SALES_BASKETS, 1), ("int", generate_baskets(1), 5)]
)
def test_fpgrowth_matches_mllib(spark, item_type, baskets, group_count):
    frame = spark.createDataFrame(
        [(basket,) for basket in [*baskets, None, []]], f"cart array<{item_type}>"
    ).repartition(3)
    params = {"itemsCol": "cart", "minSupport": 0.13, "minConfidence": 0.513, "numPartitions": group_count}
    actual, expected = basketry.spark.FPGrowth(**params).fit(frame), fpm.FPGrowth(**params).fit(frame)
    for name in ["freqItemsets", "associationRules"]:
        assert getattr(actual, name).dtypes == getattr(expected, name).dtypes
        assert collect_row_set(getattr(actual, name)) == collect_row_set(getattr(expected, name))
    predictions = [
        {(str(row.cart), frozenset(row.prediction)) for row in model.transform(frame).collect()}
        for model in (actual, expected)
    ]
    assert predictions[0] == predictions[1]


def test_pipeline_round_trips_through_save_and_load(spark, tmp_path):
    frame = spark.createDataFrame([(basket * 2,) for basket in SALES_BASKETS], "items array<string>")
    Pipeline(stages=[basketry.spark.FPGrowth(minSupport=0.2).setMaxLength(2)]).save(
        str(tmp_path / "estimator")
    )
    model = Pipeline.load(str(tmp_path / "estimator")).fit(frame)
    model.save(str(tmp_path / "model"))
    loaded_model = PipelineModel.load(str(tmp_path / "model"))
    assert collect_row_set(loaded_model.stages[0].freqItemsets) == {
        entry for entry in brute_force_itemsets(SALES_BASKETS, 4).items() if len(entry[0]) <= 2
    }
    assert loaded_model.transform(frame).collect() == model.transform(frame).collect()


def assert_matches_single_node(frame, read_options, options, group_count=None):
    actual = collect_arrow(basketry.spark.rules(frame, groups=group_count, **read_options, **options))
    expected = basketry.read(collect_arrow(frame), **read_options).rules(**options).to_arrow()
    assert actual.column_names == expected.column_names
    assert actual.to_pylist() == expected.to_pylist() != []


def test_long_frame_cleaning_matches_single_node(spark):
    dirty_rows = [("1 ", "BREAD", 1), (None, "soda", 1), ("21", None, 1), ("22", "soda", -1), ("2", " ", 1)]
    frame = spark.createDataFrame(
        [(*line, 1) for line in SALES_LINES] + dirty_rows, "order string, product string, qty int"
    )
    assert_matches_single_node(
        frame,
        {"basket": "order", "item": "product"},
        {"min_support": 3, "min_confidence": 0.6},
        group_count=7,
    )


def test_filtered_list_frame_matches_single_node(spark):
    frame = spark.createDataFrame(
        [(basket,) for basket in [*generate_baskets(2, item_count=12), None]], "items array<long>"
    )
    assert_matches_single_node(frame, {}, {"min_support": 0.05, "rhs": [3, 11], "top": 30, "sort": "jaccard"})


def generate_skewed_baskets():
    """Returns baskets of varied size, with rare items, a duplicate item, an empty basket and a planted pair."""
    small_baskets, large_baskets = generate_baskets(4, 500, 14, 0.1), generate_baskets(5, 150, 30, 0.6)
    planted_baskets = [[*basket, 1] if 0 in basket else basket for basket in small_baskets]
    return [*planted_baskets, *large_baskets, [], *([2, 100 + index] for index in range(20))]


@pytest.mark.parametrize(
    "options",
    [
        {"prune": True, "min_confidence": 0.5, "min_support": 25},
        {"test": True, "prune": True, "max_length": 4, "rhs": [1, 5], "min_support": 30, "sort": "lhs"},
        {"significant": True, "alpha": 0.2, "max_length": 3, "min_support": 10, "sort": "p_value"},
    ],
)
def test_pruning_and_significance_match_single_node(spark, options):
    frame = spark.createDataFrame(
        [(basket,) for basket in generate_skewed_baskets()], "items array<long>"
    ).repartition(3)
    assert_matches_single_node(frame, {}, options, group_count=3)


def test_collect_rules_with_significance_matches_single_node(spark):
    baskets, options = generate_skewed_baskets(), {"min_support": 20, "max_length": 2, "test": True}
    frame = spark.createDataFrame(
        [(basket, "Ann") for basket in baskets], "items array<long>, customer_id string"
    )
    with pytest.raises(ValueError, match="customer_id"):
        basketry.spark.collect_rules(frame, **options)
    rules = basketry.spark.collect_rules(frame, customer="none", **options)
    pd.testing.assert_frame_equal(rules.to_pandas(), basketry.read(baskets).rules(**options).to_pandas())
    assert "adjusted for basket size" in rules.summary
    rules.write("report.html")


def test_collect_rules_matches_single_node_and_writes_report(spark):
    frame, options = (
        spark.createDataFrame(SALES_LINES, ["tid", "item"]),
        {"min_support": 0.2, "max_length": 3, "rhs": ["bologna", "bread"]},
    )
    rules = basketry.spark.collect_rules(frame, basket="tid", item="item", **options)
    pd.testing.assert_frame_equal(rules.to_pandas(), basketry.read(SALES_PATH).rules(**options).to_pandas())
    rules.write("report.html")
    assert "bologna" in Path("report.html").read_text()


def test_empty_frame_yields_no_rules(spark):
    frame = spark.createDataFrame([], "items array<string>")
    assert basketry.spark.FPGrowth().fit(frame).associationRules.collect() == []
    assert basketry.spark.rules(frame, min_support=0.1).collect() == []


@pytest.mark.parametrize(
    "options, expected_message",
    [
        ({"direction": "down"}, "direction"),
        ({"adjust_for": "store"}, "adjust_for"),
        ({"test": True, "customer": "who"}, "repeat customers"),
        ({"by": "store"}, "by"),
        ({"min_support": None}, "min_support"),
        ({"rhs": 99}, "no item"),
        ({}, "a basket contains 60 items"),
    ],
)
def test_unsupported_options_and_inputs_are_rejected(spark, options, expected_message):
    frame = spark.createDataFrame([(list(range(60)),)] + [([1, 2],)] * 9, "items array<int>")
    with pytest.raises(ValueError, match=expected_message):
        basketry.spark.rules(frame, **{"min_support": 1} | options)


@pytest.mark.cluster
def test_result_is_correct_after_executor_failure(tmp_path):
    baskets, marker_path = generate_baskets(3, 4000, 30, 0.2), tmp_path / "ended"

    def kill_executor_once(batches):
        # The parent process of a Python worker is the Spark daemon, whose parent is the executor.
        executor_pid = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor_pid}/cmdline").read_bytes()
        for batch in batches:
            try:
                marker_path.touch(exist_ok=False)
                os.kill(executor_pid, signal.SIGKILL)
            except FileExistsError:
                yield batch

    with create_session("local-cluster[2,1,1024]") as spark:
        frame = spark.createDataFrame([(basket,) for basket in baskets], "items array<int>").repartition(4)
        rules = (
            basketry.spark.FPGrowth(minSupport=0.005, minConfidence=0.2, numPartitions=6)
            .fit(frame)
            .associationRules
        )
        actual = rules.mapInArrow(kill_executor_once, rules.schema).collect()
    expected = basketry.read(baskets).rules(0.005, min_confidence=0.2).to_arrow().to_pylist()
    assert marker_path.exists() and len(actual) == len(expected) > 1000
    assert {(*row.antecedent, *row.consequent): row.lift for row in actual} == {
        tuple(
            row[name] for name in row if name.rstrip("0123456789") in ("lhs", "rhs") and row[name] is not None
        ): row["lift"]
        for row in expected
    }


def test_null_id_and_quantity_cleaning_matches_single_node(spark):
    rows = [
        ("1 ", "a", "1"),
        ("1", "b", "NA"),
        ("2", "a", "2"),
        ("2", "b", "(1)"),
        ("NULL", "a", "1"),
        ("NULL", "b", "1"),
        ("Total", "a", "9"),
        ("3", "c", None),
        ("4", "c", "1"),
    ]
    actual = basketry.spark.rules(
        spark.createDataFrame(rows, "id string, item string, qty string"),
        basket="id",
        item="item",
        min_support=1,
    )
    expected = basketry.read(
        dict(zip(["id", "item", "qty"], zip(*rows, strict=True), strict=True)), basket="id", item="item"
    ).rules(1)
    assert collect_arrow(actual).to_pylist() == expected.to_arrow().to_pylist()


@pytest.mark.parametrize("date_type", ["timestamp", "text", "unix"])
def test_time_and_store_adjustment_matches_single_node(spark, date_type):
    lines = generate_lines(
        lambda *arguments: [add_season(*arguments), add_store_item(*arguments)], order_count=3000
    )
    lines = lines.drop(columns="customer_id")
    dates = {
        "text": lines["date"].astype(str),
        "unix": (lines["date"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
    }
    lines["date"] = dates.get(date_type, lines["date"])
    frame, options = (
        spark.createDataFrame(lines).repartition(3),
        {"min_support": 10, "max_length": 3, "test": True},
    )
    rules = basketry.spark.collect_rules(frame, basket="order_id", item="product", **options).to_pandas()
    pd.testing.assert_frame_equal(rules, basketry.read(lines).rules(**options).to_pandas(), rtol=1e-4)
    assert set(rules["adjusted_for"]) == {"time=date; store=store"} and not rules["significant"].any()


def test_time_can_be_disabled_and_interactions_match_single_node(spark):
    lines = generate_lines(add_season, order_count=3000).drop(columns="customer_id")
    options = {"min_support": 10, "max_length": 3, "time": "none", "columns": "p_value,interaction_p_value"}
    rules = basketry.spark.rules(
        spark.createDataFrame(lines), basket="order_id", item="product", **options
    ).toPandas()
    expected = basketry.read(lines).rules(**options).to_pandas()
    assert expected["p_value"].min() < 1e-9
    for column in ["p_value", "interaction_p_value"]:
        assert rules[column].tolist() == pytest.approx(expected[column].tolist(), rel=1e-4, nan_ok=True)
