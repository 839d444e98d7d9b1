"""Fuzz test: for known baskets in a random layout, the correct schema is inferred or is a candidate."""

import csv
import os
import random
from collections import Counter

import basketry
import pytest
from support import brute_force_itemsets

PRODUCT_WORDS = [
    "tea",
    "rye",
    "jam",
    "oil",
    "ham",
    "cod",
    "fig",
    "egg",
    "nut",
    "pie",
    "yam",
    "gin",
    "rum",
    "ale",
    "bun",
    "dip",
    "kale",
    "lime",
    "mint",
    "pear",
    "plum",
    "rice",
    "sage",
    "tuna",
]
ID_FACTORIES = {
    "serial": lambda index, _: 1 + index,
    "large": lambda index, _: 536365 + 3 * index,
    "coded": lambda index, _: f"R-{index:05}",
    "hashed": lambda _, rng: f"{rng.getrandbits(48):012x}",
    "dated": lambda index, _: f"2024-03-01-{index:04}",
}
ITEM_FACTORIES = {
    "words": lambda index: PRODUCT_WORDS[index],
    "phrases": lambda index: f"{PRODUCT_WORDS[index]} {PRODUCT_WORDS[index * 7 % 24]}".upper(),
    "numbers": lambda index: 7001 + 13 * index,
    "codes": lambda index: f"P{100 + index}",
}
COLUMN_NAMES = ["Spalte", "kolom", "Wert", "campo", "столбец", "列", "alan", "veld", "pole", "oszlop"]


def generate_basket_attributes(rng, column_types, index):
    """Returns the values of the basket-level columns in `column_types` for the basket at `index`."""
    attributes = {
        "date": f"2024-{1 + index // 28 % 12:02}-{1 + index % 28:02}",
        "customer": f"C{rng.randrange(25):03}",
        "total": f"{rng.uniform(2, 90):.2f}",
    }
    return [attributes[column_type] for column_type in column_types if column_type in attributes]


def generate_case(seed):
    """Returns CSV rows in a random layout, with an optional header, and the baskets that they encode."""
    rng = random.Random(seed)
    layout, has_header = (
        rng.choice(["long", "long", "list", "baskets", "onehot"]),
        rng.random() < 0.6,
    )
    make_id, make_item = rng.choice(list(ID_FACTORIES.values())), rng.choice(list(ITEM_FACTORIES.values()))
    catalog = [str(make_item(index)) for index in range(rng.choice([8, 24]))]
    baskets = [rng.sample(catalog, rng.choice([1, 2, 2, 3, 4, 6])) for _ in range(rng.choice([25, 120, 900]))]
    column_types = rng.sample(["date", "customer", "total", "counter", "price"], rng.randrange(4))
    has_id, separator = layout == "long" or rng.random() < 0.5, rng.choice([",", ";", "|", ", "])
    rows = []
    for index, basket in enumerate(baskets):
        attribute_cells = [make_id(index, rng)] * has_id + generate_basket_attributes(
            rng, column_types, index
        )
        if layout == "long":
            for item in basket:
                line_cells = [len(rows) + 1] * ("counter" in column_types) + [
                    f"{1.25 + catalog.index(item) % 9:.2f}"
                ] * ("price" in column_types)
                rows.append((attribute_cells + line_cells, [item]))
        else:
            cells_by_layout = {
                "list": [separator.join(basket)],
                "baskets": basket,
                "onehot": [int(item in basket) for item in catalog],
            }
            rows.append((attribute_cells, cells_by_layout[layout]))
    if layout == "long" and rng.random() < 0.25:
        rng.shuffle(rows)
    attribute_count, item_column_count = len(rows[0][0]), max(len(item_cells) for _, item_cells in rows)
    make_column_name = rng.choice(
        [lambda index: f"V{index + 1}", lambda index: COLUMN_NAMES[index % 10] + "abcd"[index // 10]]
    )
    header = [make_column_name(index) for index in range(attribute_count + item_column_count)]
    if layout == "onehot":
        has_header, header[attribute_count:] = True, catalog
    # The item columns are contiguous and start at a random `item_offset` among the attribute columns.
    column_order, item_offset = (
        rng.sample(range(attribute_count), attribute_count),
        rng.randint(0, attribute_count),
    )
    is_padded = item_offset < attribute_count or rng.random() < 0.5

    def arrange_row(attribute_cells, item_cells):
        attribute_cells = [attribute_cells[index] for index in column_order]
        return (
            attribute_cells[:item_offset]
            + list(item_cells)
            + [""] * (item_column_count - len(item_cells)) * is_padded
            + attribute_cells[item_offset:]
        )

    header = arrange_row(header[:attribute_count], header[attribute_count:]) if layout == "onehot" else header
    return [header] * has_header + [arrange_row(*row) for row in rows], baskets


def mine_pairs(path, **keywords):
    dataset = basketry.read(path, **keywords)
    rows = dataset.itemsets(1, max_length=2).to_arrow().to_pylist()
    return len(dataset), {frozenset({row["item1"], row.get("item2")} - {None}): row["count"] for row in rows}


def classify_inference(seed):
    rows, baskets = generate_case(seed)
    with open("input.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    expected = (
        len(baskets),
        {items: count for items, count in brute_force_itemsets(baskets).items() if len(items) <= 2},
    )
    try:
        return (
            "correct"
            if mine_pairs("input.csv") == expected
            else f"incorrect schema: {rows[:2]} as {basketry.read('input.csv').details['flags']}"
        )
    except basketry.AmbiguousReading as ambiguity_error:
        for candidate in ambiguity_error.readings:
            try:
                if mine_pairs("input.csv", **candidate) == expected:
                    return "ambiguous"
            except ValueError as error:
                assert not isinstance(error, basketry.AmbiguousReading), (
                    f"candidate {candidate} is still ambiguous"
                )
        return f"no correct candidate for {rows[:2]} in {ambiguity_error.readings}"


def test_generated_schema_is_inferred_or_listed_as_candidate():
    outcomes = {
        seed: classify_inference(seed) for seed in range(int(os.environ.get("PROPTEST_CASES", "400")))
    }
    assert {
        seed: outcome for seed, outcome in outcomes.items() if outcome not in ("correct", "ambiguous")
    } == {}
    assert Counter(outcomes.values())["correct"] > 0.5 * len(outcomes)


def test_ambiguity_error_exposes_schema_candidates():
    columns = {
        "member": [1, 1, 2, 2],
        "date": ["2024-01-05", "2024-01-06", "2024-01-05", "2024-01-05"],
        "item": list("abab"),
    }
    with pytest.raises(ValueError, match=r'basket=\["member","date"\]') as exception_info:
        basketry.read(columns)
    assert [len(basketry.read(columns, **candidate)) for candidate in exception_info.value.readings[:2]] == [
        3,
        2,
    ]
