"""On every command, each option of the table changes a successful run's output, and the others are rejected."""

import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import cycle
from pathlib import Path

import basketry
import pandas as pd
import pytest
from basketry._help import OPTIONS
from support import COMMANDS, run_cli, run_expecting_error

FLAGS = {option["keyword"]: option["flag"] for option in OPTIONS}
#: Options whose effect is not on the output: the run time, and an error that has its own test below.
UNTESTED_OPTIONS = {"threads", "max_results"}


@dataclass
class Case:
    """Two runs on `path`: one with `context`, and one that also sets the option to `value` and applies `changes`."""

    value: object
    context: dict = field(default_factory=dict)
    path: str = "shop.csv"
    changes: dict = field(default_factory=dict)
    #: The option resolves an ambiguity, so the run without it fails.
    is_required: bool = False


TESTED = {"test": True}
CATALOG = {"catalog": "catalog.csv"}
MODEL = {"rules": None, "from_": "shop.csv"}
SHORTLIST = {"min_support": None}
SAVED = {"lhs": None, "rhs": None, "rules": "saved.csv"}
LONG = {"layout": "long", "basket": "order", "item": "product"}
TABLE = {"layout": "table", "basket": "order", "use": ["a", "b", "age"]}
TABLE_CONTEXTS = [
    TABLE | context
    for context in [
        {},
        {"adjust_for": "age"},
        {"catalog": "answers.csv", "customer": "customer", "time": "date"},
        {"customer": "customer"},
        MODEL | {"from_": "table.csv"},
        SAVED | {"rules": "table_rules.csv"},
    ]
]
#: For each option, cases of which at least one must show its effect on each command.
CASES = {
    "min_support": [Case(150)],
    "min_length": [Case(3)],
    "max_length": [Case(2), Case(3)],
    "min_confidence": [Case(0.6)],
    "min_lift": [Case(1.2)],
    "min_customers": [Case(10_000)],
    "direction": [Case("down", {"prune": True}), Case("down", TESTED)],
    "lhs": [Case("c")],
    "rhs": [Case("d")],
    "max_rhs": [Case(2, {"max_length": 3, "prune": False})],
    "across": [Case("kind", CATALOG)],
    "within": [Case("kind", CATALOG), Case("name", {"catalog": "variants.csv", "within": "kind"})],
    "lhs_where": [Case("quantity=2")],
    "no_variants": [Case(True, {"catalog": "variants.csv"})],
    "only": [Case("a")],
    "size": [Case(2)],
    "next_basket": [Case(True, MODEL), Case(True, MODEL | {"evaluate": True})],
    "unordered": [Case(True)],
    "top": [Case(1)],
    "prune": [Case(True), Case(False)],
    "significant": [Case(True)],
    "sort": [Case("lhs"), Case("lhs", {"top": 3}), Case("item1"), Case("mean_basket_size")],
    "columns": [Case("jaccard")],
    "test": [Case(True), Case(False, SHORTLIST)],
    "alpha": [
        Case(1e-300, TESTED),
        Case(1e-300),
        Case(1e-300, {"customer": "none"}),
        Case(1e-300, {"by": "store"}),
        Case(0.9, {"significant": True, "size": 2}),
    ],
    "all": [Case(True)],
    "substitutes": [Case(True)],
    "closed": [Case(True)],
    "maximal": [Case(True)],
    "count": [Case(True)],
    "show_baskets": [Case(True)],
    "fallback": [Case("kind", CATALOG), Case("kind", {"catalog": "other_catalog.csv"})],
    "joined": [Case(True)],
    "days": [Case(1)],
    "rules": [Case("few.csv", SAVED), Case("few.csv")],
    "group": [
        Case("N", SAVED | {"rules": "grouped.csv", "group": "S"}),
        Case("N", {"rules": "grouped.csv", "group": "S"}),
    ],
    "with_": [Case("a", {"with_": "c"})],
    "from_": [Case("half.csv", MODEL)],
    "evaluate": [Case(True, MODEL)],
    "layout": [Case("list", LONG, "lists.csv", {"list_separator": ";"})],
    "basket": [Case("visit", LONG | {"by": None, "time": "date"}), Case("visit", LONG)],
    "item": [Case("substitute", LONG)],
    "delimiter": [Case(";", {"delimiter": ",", **LONG}, "delimiters.csv")],
    "list_separator": [Case("|", LONG | {"layout": "list", "list_separator": ";"}, "lists.csv")],
    "header": [Case(False, {"header": True, "layout": "long", "basket": "1", "item": "2"}, "numbered.csv")],
    "sheet": [Case(2, {"sheet": 1}, "shop.xlsx")],
    "encoding": [Case("windows-1252", {}, "encoded.csv", is_required=True)],
    "quantity": [Case("none")],
    "use": [Case(["a", "b", "c"], context, "table.csv") for context in TABLE_CONTEXTS],
    "bins": [Case(2, context, "table.csv") for context in TABLE_CONTEXTS],
    "cut": [Case("age=30", context, "table.csv") for context in TABLE_CONTEXTS],
    "missing": [Case("absent", context, "table.csv") for context in TABLE_CONTEXTS],
    "weight": [Case("size"), Case("none", {"layout": "table"}, "weighted.csv", is_required=True)],
    "frequency": [Case("size"), Case("size", MODEL)],
    "cluster": [Case("store", {"columns": "confidence_low"})],
    "date_order": [Case("dmy", {"date_order": "mdy", "where": "delivery<2024-06-15"})],
    "join": [Case("sizes.csv", {"join": "zones.csv", "where": "zone=east"})],
    "join_on": [Case("size", {"join": "keys.csv", "join_on": "customer", "where": "zone=east"})],
    "where": [Case("store=N"), Case("size=1")],
    "exact_names": [Case(True)],
    "exclude": [Case("c"), Case("c", SAVED)],
    "max_basket_size": [Case(3)],
    "catalog": [Case("other_catalog.csv", CATALOG | {"level": "kind"}), Case("other_catalog.csv")],
    "level": [Case("kind", CATALOG)],
    "label": [Case("kind", CATALOG)],
    "time": [
        Case("size", TESTED),
        Case("size", {"time": "date"}),
        Case("size", MODEL | {"time": "date", "evaluate": True}),
    ],
    "store": [Case("date", TESTED), Case("date")],
    "reference": [
        Case("age=20 to 29", TABLE | {"cut": "age=30,40", "test": True, "lhs": "age=30 to 39"}, "table.csv")
    ],
    "keep_non_products": [Case(True, SHORTLIST), Case(True, MODEL), Case(True)],
    "by": [Case("size"), Case("store", {"rules": "grouped.csv", "group": "N"}, changes={"group": None})],
    "value": [Case("amount")],
    "price": [Case("amount")],
    "adjust_for": [Case("size", TESTED), Case("size"), Case("size", {"by": "store"})],
    "customer": [Case("size", TESTED), Case("size"), Case("size", MODEL | {"next_basket": True})],
}


def build_base_options(command, path):
    is_table = path in ("table.csv", "weighted.csv")
    lhs, rhs = ("a=yes", "b=yes") if is_table else ("a", "b")
    columns = {"numbered.csv": {"by": "4", "time": "3", "customer": "5"}}.get(path, {"by": "store"})
    visit_columns = {name: value for name, value in columns.items() if name != "by"}
    return {
        "rules": {"min_support": 2, "max_length": 3},
        "itemsets": {"min_support": 2},
        "measure": {"lhs": lhs, "rhs": rhs},
        "compare": {"by": columns["by"]},
        "next": {"min_support": 2} | visit_columns,
        "switching": {"within": "kind", "catalog": "catalog.csv"} | visit_columns,
        "recommend": {"rules": "table_rules.csv" if is_table else "saved.csv"},
    }.get(command, {})


def generate_orders():
    rng, orders = random.Random(2), []
    for order in range(600):
        items = {item for item in ["a", "c", "d", "é", "f"] if rng.random() < 0.35}
        items |= {"b"} if rng.random() < (0.9 if "a" in items else 0.1) else set()
        items |= {"è"} if rng.random() < (0.9 if "é" in items and order % 2 else 0.2) else set()
        items |= {"g", "h", "postage"} if "c" in items and rng.random() < 0.7 else set()
        items |= {"f"} if orders[38:] and "d" in orders[-38]["product"] else set()
        items |= {"d"} if order < 200 and rng.random() < 0.7 else set()
        items |= {"A"} if rng.random() < 0.05 else set()
        day = date(2024, 1, 1) + timedelta(order // 4)
        columns = {"date": day, "store": "NS"[order % 2], "customer": f"C{order % 38}", "size": 1 + order % 3}
        columns |= {
            "visit": order % 38 * 1000 + order // 76,
            "delivery": f"{1 + order % 12}/{1 + order % 11}/2024",
        }
        orders.append({"order": order, "product": sorted(items) or ["alone"], **columns})
    return pd.DataFrame(orders)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory, rng, orders = tmp_path_factory.mktemp("options"), random.Random(3), generate_orders()
    lines = orders.explode("product")
    lines = lines.assign(quantity=[rng.choice([1, 1, 1, 1, 2, -1]) for _ in lines.index], amount=2.5)
    lines = lines.assign(substitute=lines["product"].replace({"c": "b", "b": "c"}))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        lines.to_csv("shop.csv", index=False)
        lines.to_csv("encoded.csv", index=False, encoding="windows-1252")
        first_line = pd.DataFrame(
            {"order": [1000], "product": "c", "date": "2023-12-31", "store": "N", "customer": "C0"}
        )
        pd.concat([first_line, lines[first_line.columns]]).to_csv("numbered.csv", index=False, header=False)
        lines[:700].to_csv("half.csv", index=False)
        with pd.ExcelWriter("shop.xlsx") as workbook:
            lines[:900].to_excel(workbook, sheet_name="first", index=False)
            lines[900:].to_excel(workbook, sheet_name="second", index=False)
        comma_lines, semicolon_lines = (
            frame.to_csv(index=False, sep=separator).splitlines()
            for frame, separator in [(lines, ","), (lines.assign(product=lines["substitute"]), ";")]
        )
        Path("delimiters.csv").write_text(
            "\n".join(map(",padding;".join, zip(comma_lines, semicolon_lines, strict=True))), "utf-8"
        )
        cells = [
            rng.choice(";|").join(items if order % 10 else items[:1])
            for order, items in enumerate(orders["product"])
        ]
        orders.assign(product=cells).to_csv("lists.csv", index=False)
        answers = {
            item: [
                "NA" if rng.random() < 0.1 else "yes" if item in items else "no"
                for items in orders["product"]
            ]
            for item in "abc"
        }
        ages = [rng.randrange(20, 45) + 20 * ("a" in items) for items in orders["product"]]
        orders[["order", "date", "store", "customer", "size"]].assign(**answers, age=ages).to_csv(
            "table.csv", index=False
        )
        pd.read_csv("table.csv").rename(columns={"size": "weight"}).to_csv("weighted.csv", index=False)
        products = sorted(set(lines["product"]) - {"A"})
        for path, kinds in [
            ("catalog.csv", "a a b a b d d b b d d"),
            ("other_catalog.csv", "a a b b d d d a b a b"),
        ]:
            pd.DataFrame({"product": products, "kind": kinds.split()}).to_csv(path, index=False)
        names = [
            f"{word} {colour}"
            for word, colour in zip(
                ["bag", "bag", "cup", "pen", "hat", "cup", "cup", "jar", "box", "tin", "tin"],
                cycle(["red", "blue", "green"]),
            )
        ]
        pd.DataFrame({"product": products, "name": names, "kind": "a"}).to_csv("variants.csv", index=False)
        Path("zones.csv").write_text(
            "customer,zone\n" + "".join(f"C{index},{['east', 'west'][index > 25]}\n" for index in range(38))
        )
        Path("answers.csv").write_text(
            "item,kind\n" + "".join(f"{item}={answer},{item}\n" for item in "abc" for answer in ["yes", "no"])
        )
        Path("sizes.csv").write_text("size,zone\n1,east\n2,east\n3,west\n")
        Path("keys.csv").write_text(
            "customer,size,zone\n"
            + "".join(f"C{index},{index},{['east', 'west'][index % 5 == 3]}\n" for index in range(38))
        )
        basketry.read("table.csv", **TABLE).rules(2).write("table_rules.csv")
        basketry.read("shop.csv").rules(2).write("saved.csv")
        basketry.read("shop.csv").rules(2, top=2).write("few.csv")
        basketry.read("shop.csv").rules(2, by="store").write("grouped.csv")
    return directory


@pytest.fixture(autouse=True)
def use_data_directory(data_directory, monkeypatch):
    monkeypatch.chdir(data_directory)


def to_flags(keywords):
    for name, value in keywords.items():
        if isinstance(value, bool):
            yield FLAGS[name] if value else f"--no-{name}"
        else:
            for element in value if isinstance(value, list) else [value]:
                yield from [FLAGS[name], element]


def list_options(command):
    return sorted({option["keyword"] for option in OPTIONS if command in option["commands"]})


def run_with_cli(path, command, keywords):
    """Returns the output, or `None` after an error."""
    paths = [] if keywords.keys() & {"with_", "evaluate", "next_basket"} else [path]
    result = run_cli(command, *paths, *to_flags(keywords), exit_code=(0, 1, 2))
    return None if result.returncode else result.stdout


def run_with_python(path, command, keywords):
    read_keywords = {
        name: keywords[name] for name in list_options("read") if name in keywords and name not in {"exclude"}
    }
    query_keywords = {name: value for name, value in keywords.items() if name not in read_keywords}
    try:
        result = getattr(basketry.read(path, **read_keywords), command)(**query_keywords)
    except ValueError as error:
        assert "--" not in str(error) and "⟦" not in str(error)
        return None
    return result.to_pandas().to_csv() if isinstance(result, basketry.Result) else result


def has_effect(run_command, command, name, case):
    before = build_base_options(command, case.path) | case.context
    after = before | {name: case.value} | case.changes
    outputs = [
        run_command(case.path, command, {key: value for key, value in keywords.items() if value is not None})
        for keywords in [before, after]
    ]
    return outputs[1] is not None and outputs[0] != outputs[1] and (outputs[0] is None) == case.is_required


def test_commands_are_those_of_the_option_table():
    assert {command for option in OPTIONS for command in option["commands"]} == {*COMMANDS, "read", "spark"}


@pytest.mark.parametrize("run_command", [run_with_cli, run_with_python])
@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_changes_successful_output(command, run_command):
    names = [name for name in list_options(command) if name not in UNTESTED_OPTIONS]
    assert [
        name
        for name in names
        if not any(has_effect(run_command, command, name, case) for case in CASES[name])
    ] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_options_of_other_commands_are_rejected(command):
    base_options = build_base_options(command, "shop.csv")
    for name in sorted(CASES.keys() - set(list_options(command))):
        keywords = base_options | {name: CASES[name][0].value}
        message = run_expecting_error(command, "shop.csv", *to_flags(keywords), exit_code=2)
        assert f"{FLAGS[name]} has no effect on {command}" in message
        with pytest.raises(ValueError, match=f"has no effect on {command}"):
            getattr(basketry.read("shop.csv"), command)(**keywords)


@pytest.mark.parametrize(
    "command", [command for command in COMMANDS if "max_results" in list_options(command)]
)
def test_max_results_limits_each_command(command):
    keywords = build_base_options(command, "shop.csv") | {"max_results": 1}
    assert "--max-results" in run_expecting_error(command, "shop.csv", *to_flags(keywords))
