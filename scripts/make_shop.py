"""Generates the synthetic examples/shop.csv and examples/products.csv, with a fixed seed."""

import csv
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parent.parent / "examples"
CATEGORIES = {
    "Bakery": "Sourdough, Bagels, Burger buns, Croissants, Rye bread",
    "Dairy": "Milk, Butter, Cream cheese, Parmesan, Yoghurt, Goat's kefir",
    "Produce": "Bananas, Apples, Limes, Onions, Basil, Seaweed",
    "Pantry": "Spaghetti, Tomato sauce, Crisps, Peanuts, Coffee beans, Coffee filters, Saffron",
    "Meat": "Burgers, Chicken, Bacon, Sausages",
    "Beer": "Lager, Pale ale, Stout, Smoked porter",
    "Household": "Paint, Brush cleaner, Soap, Bin bags",
}
#: Relative purchase rate of each product. The default is 1.
PURCHASE_RATES = {
    "Bananas": 5,
    "Milk": 5,
    "Saffron": 0.1,
    "Smoked porter": 0.05,
    "Goat's kefir": 0.05,
    "Seaweed": 0.05,
}
#: (antecedent, consequent, probability of adding the consequent to a basket that contains the antecedent).
PLANTED_PAIRS = [
    ("Spaghetti", "Tomato sauce", 0.6),
    ("Spaghetti", "Parmesan", 0.35),
    ("Bagels", "Cream cheese", 0.55),
    ("Coffee beans", "Coffee filters", 0.4),
    ("Lager", "Crisps", 0.45),
    ("Pale ale", "Crisps", 0.45),
    ("Stout", "Crisps", 0.45),
]
PRODUCT_NAMES = [name for names in CATEGORIES.values() for name in names.split(", ")]
rng = random.Random(7)


def generate_visits(customer_id: int) -> Iterator[tuple[datetime, set[str]]]:
    """Yields the timestamp and basket of each visit of `customer_id` in 2025.

    Planted effects: Burgers imply Burger buns at weekends, Brush cleaner follows Paint on the next visit, and
    customer 7 buys the same pair on every visit.
    """
    timestamp, customer_rate = datetime(2025, 1, 1, 9), 0.04 + 0.07 * rng.random()
    previous_basket: set[str] = set()
    while (timestamp := timestamp + timedelta(days=3 + int(20 * rng.random()))).year == 2025:
        visit_rate = customer_rate * (0.4 + 1.2 * rng.random())
        basket = {name for name in PRODUCT_NAMES if rng.random() < visit_rate * PURCHASE_RATES.get(name, 1)}
        for antecedent, consequent, probability in [
            *PLANTED_PAIRS,
            ("Burgers", "Burger buns", 0.85 if timestamp.weekday() > 4 else 0.1),
        ]:
            basket |= {consequent} if rng.random() < probability and antecedent in basket else set()
        basket |= {"Brush cleaner"} if rng.random() < 0.5 and "Paint" in previous_basket else set()
        basket |= {"Goat's kefir", "Seaweed"} if customer_id == 7 else set()
        previous_basket = basket or {"Milk"}
        yield timestamp + timedelta(minutes=int(660 * rng.random())), previous_basket


def write_csv(file_name: str, rows: list[list[object]]) -> None:
    with (EXAMPLES_DIRECTORY / file_name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    product_ids = {name: 1001 + index for index, name in enumerate(PRODUCT_NAMES)}
    prices = {name: round(0.8 + 5 * rng.random(), 1) for name in PRODUCT_NAMES}
    products: list[list[object]] = [
        [product_ids[name], name, category]
        for category, names in CATEGORIES.items()
        for name in names.split(", ")
    ]
    write_csv("products.csv", [["product_id", "name", "category"], *products])
    baskets = sorted(
        (timestamp, customer_id, sorted(basket))
        for customer_id in range(1, 81)
        for timestamp, basket in generate_visits(customer_id)
    )
    lines: list[list[object]] = [
        [order_id, f"C{customer_id}", f"{timestamp:%Y-%m-%d %H:%M}", product_ids[name], prices[name]]
        for order_id, (timestamp, customer_id, basket) in enumerate(baskets, 1)
        for name in basket
    ]
    write_csv("shop.csv", [["order_id", "customer_id", "date", "product_id", "price"], *lines])


if __name__ == "__main__":
    main()
