"""Generates the synthetic examples/grocer.csv and examples/households.csv, with a fixed seed.

Planted effects: croissants sell in the morning, and fish fingers to households with children. Hot dogs bring
buns only when they are discounted. There are two kits of three, and a bag that is bought in several colours.
Households switch between the two diet colas or between the two regular ones, and each has a favourite.
"""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from make_shop import write_csv

CATEGORIES = {
    "Bakery": "Croissants, Bagels, Sourdough, Buns",
    "Cola": "Fizz regular, Fizz diet, Bolt regular, Bolt diet",
    "Chilled": "Hot dogs, Fish fingers, Milk, Eggs, Guacamole",
    "Pantry": "Taco shells, Salsa, Rice, Honey, Oats, Tea",
    "Produce": "Limes, Apples, Carrots, Bananas",
    "Drinks": "Gin, Tonic",
    "Home": "Canvas tote bag red, Canvas tote bag blue, Canvas tote bag green, Candles, Matches",
}
PRODUCTS = {name: category for category, names in CATEGORIES.items() for name in names.split(", ")}
UNPLANTED_PRODUCTS = [name for name, category in PRODUCTS.items() if category != "Cola"]
#: (items, probability that a visit has them). Each item of a set is bought with probability 0.85.
PLANTED_SETS = [
    (["Taco shells", "Salsa", "Guacamole"], 0.09),
    (["Gin", "Tonic", "Limes"], 0.06),
    (["Canvas tote bag red", "Canvas tote bag blue", "Canvas tote bag green"], 0.11),
    (["Candles", "Matches"], 0.05),
]
rng = random.Random(11)


def generate_visits(has_children: bool) -> Iterator[tuple[datetime, set[str], bool]]:
    """Yields the timestamp and the basket of each visit of one household, and whether hot dogs are discounted."""
    cola_kind, favourite = (
        rng.choice(["regular", "diet"]),
        rng.choice(["Milk", "Eggs", "Oats", "Tea", "Rice"]),
    )
    day = datetime(2025, 1, 1)
    while (day := day + timedelta(days=rng.randint(6, 30))).year == 2025:
        timestamp, rate = day + timedelta(minutes=rng.randint(8 * 60, 19 * 60)), rng.uniform(0.01, 0.09)
        basket = {name for name in UNPLANTED_PRODUCTS if rng.random() < rate}
        for names, probability in PLANTED_SETS:
            if rng.random() < probability:
                basket |= {name for name in names if rng.random() < 0.85}
        is_discounted = rng.random() < 0.35
        extra_probabilities = {
            favourite: 0.6,
            "Croissants": 0.3 if timestamp.hour < 12 else 0,
            "Fish fingers": 0.25 * has_children,
            f"{rng.choice(['Fizz', 'Bolt'])} {cola_kind}": 0.45,
            "Hot dogs": 0.12,
        }
        basket |= {name for name, probability in extra_probabilities.items() if rng.random() < probability}
        if "Hot dogs" in basket and is_discounted and rng.random() < 0.7:
            basket.add("Buns")
        yield timestamp, basket or {favourite}, is_discounted


def main() -> None:
    prices = {name: 14.5 if name == "Gin" else round(rng.uniform(1, 5), 1) for name in PRODUCTS}
    households = {f"H{number}": rng.random() < 0.4 for number in range(1, 101)}
    visits = sorted(
        (timestamp, household, sorted(basket), is_discounted)
        for household, has_children in households.items()
        for timestamp, basket, is_discounted in generate_visits(has_children)
    )
    lines: list[list[object]] = [
        ["order_id", "customer_id", "date", "product", "category", "price", "discount"]
    ]
    for order_id, (timestamp, household, basket, is_discounted) in enumerate(visits, 1):
        for name in basket:
            discount = 0.5 if name == "Hot dogs" and is_discounted else 0
            date, price = f"{timestamp:%Y-%m-%d %H:%M}", round(prices[name] - discount, 1)
            lines.append([order_id, household, date, name, PRODUCTS[name], price, discount])
    write_csv("grocer.csv", lines)
    rows: list[list[object]] = [[name, "yes" if flag else "no"] for name, flag in households.items()]
    write_csv("households.csv", [["customer_id", "children"], *rows])


if __name__ == "__main__":
    main()
