"""The demo's project: a shop with a bug, and enough to read to fill a small window."""

import random
from pathlib import Path

REGIONS = ("north", "south", "east", "west", "coast", "hills", "islands", "city")
GOODS = ("mug", "teapot", "kettle", "saucer", "tray", "strainer", "caddy", "spoon")

CART = '''\
"""A shopping cart. Prices are in cents."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: int
    quantity: int = 1


def total(items: list[Item]) -> int:
    total = 0
    for item in items:
        total += item.price
    return total
'''

DISCOUNT = '''\
def discounted(cents: int) -> int:
    """Takes 10% off an order of $50 or more."""
    return cents * 9 // 10 if cents >= 5000 else cents
'''

TESTS = """\
import unittest

from cart import Item, total


class Checkout(unittest.TestCase):
    def test_one_of_each(self):
        self.assertEqual(total([Item("mug", 800), Item("tray", 1500)]), 2300)

    def test_quantities(self):
        self.assertEqual(total([Item("mug", 800, quantity=3)]), 2400)
"""


def build_shop(folder: Path) -> None:
    chance = random.Random(41)
    (folder / "prices").mkdir(parents=True)
    (folder / "cart.py").write_text(CART)
    (folder / "test_cart.py").write_text(TESTS)
    (folder / "CHANGES.md").write_text("# Changes\n\n")
    orders = [
        f"order {number} {chance.choice(GOODS)} quantity={chance.randint(1, 4)} charged_for=1\n"
        for number in range(10_000, 17_000)
    ]
    (folder / "orders.log").write_text("".join(orders))
    for region in REGIONS:
        rows = [f"{chance.choice(GOODS)}-{size},{chance.randrange(300, 9_000, 50)}\n" for size in range(290)]
        (folder / "prices" / f"{region}.csv").write_text("article,cents\n" + "".join(rows))
