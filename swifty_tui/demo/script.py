"""What the demo's model says and does."""

from typing import NamedTuple

from swifty_tui.demo.shop import DISCOUNT, REGIONS
from swifty_tui.protocol.commands import Command, Compact, SetPermissionMode

PROMPT = "Ticket 41 says that checkout charges too little. Find out why, and fix it."
RUN_TESTS = "python -B -m unittest -q"
NOTE_CHANGE = "echo '- Totals count quantities.' >> CHANGES.md"
TODOS = ("Reproduce the fault", "Rule out the price lists", "Fix the total", "Close the ticket")


Call = tuple[str, dict[str, object]]


class Step(NamedTuple):
    text: str
    calls: tuple[Call, ...] = ()
    sends: Command | None = None  # what the demo does for the user after this step's text


def call(name: str, /, **arguments: object) -> Call:
    return name, arguments


def todos(done: int) -> Call:
    """Writes the to-do list with its first `done` items ticked."""
    states = ["done"] * done + ["in_progress"] + ["pending"] * len(TODOS)
    items = [{"text": text, "status": state} for text, state in zip(TODOS, states, strict=False)]
    return call("TodoWrite", todos=items)


def read(path: str) -> Call:
    return call("ReadFile", file_path=path)


FIX = call(
    "EditFile",
    file_path="cart.py",
    old_string="total += item.price",
    new_string="total += item.price * item.quantity",
)
DISCOUNT_PLAN = """\
## A discount for large orders

1. Add `discounted(cents)` in a new file, `discount.py`: 10% off from $50
2. Leave `total` as it is, so that the order log stays comparable
3. Run the tests
"""
WRITE_DISCOUNT = call("WriteFile", file_path="discount.py", content=DISCOUNT)
STEPS = (
    Step(
        "I'll start with the tests. Watch the **context gauge** as I work.",
        (todos(0), call("Bash", command=RUN_TESTS)),
    ),
    Step(
        "One test fails. The order log is far larger than my window, so Swifty will **spill** it to a file.",
        (call("Bash", command="cat orders.log"),),
    ),
    Step(
        "Every order is charged for one piece. I'll rule out the price lists. They fill the window, and "
        "at the first tick Swifty **snips** the oldest.",
        (todos(1), read(f"prices/{REGIONS[0]}.csv")),
    ),
    *(Step("", (read(f"prices/{region}.csv"),)) for region in REGIONS[1:]),
    Step(
        "The prices are sound. The tracker's tools cost almost nothing until I load them.",
        (call("ToolSearch", query="select:mcp__tracker__get_ticket,mcp__tracker__close_ticket"),),
    ),
    Step(
        "Now the demo presses F4 for you: a **summary** is written in the background while I go on.",
        (call("mcp__tracker__get_ticket", number=41), todos(2)),
        sends=Compact(),
    ),
    Step("The ticket blames quantities.", (read("cart.py"), read("test_cart.py"))),
    Step("`total` adds each price once, whatever the quantity.", (FIX,)),
    Step("Running the tests again.", (call("Bash", command=RUN_TESTS), read(f"prices/{REGIONS[0]}.csv"))),
    Step("A **checkpoint** sees what a command changes, too.", (call("Bash", command=NOTE_CHANGE),)),
    Step("", (call("mcp__tracker__close_ticket", number=41, comment="Totals count quantities."), todos(4))),
    Step(
        "Fixed: `total` ignored `quantity`. Both tests pass.\n\n"
        "```python\ntotal += item.price * item.quantity\n```\n\n"
        "Your turn:\n\n"
        "- **F2** lists what is in my context, and why. Pin, drop or restore any of it.\n"
        "- **F6** shows what I changed, and `/rewind` takes it back.\n"
        "- **ctrl+f** finds `order 12345`, even though it was spilled.\n"
        "- Send me any message, and I'll propose a **plan**."
    ),
    Step(
        "Let's add a discount. The demo switches to **plan** mode, in which I can change nothing.",
        (call("AskUser", question="Who should get it?", choices=["Large orders", "Everybody"]),),
        sends=SetPermissionMode("plan"),
    ),
    Step("Being a script, I have only one plan.", (call("ProposePlan", plan=DISCOUNT_PLAN),)),
    Step("This edit goes through only if you approved.", (WRITE_DISCOUNT,)),
    Step("", (call("Bash", command=RUN_TESTS),)),
    Step("That's the plan. Try `/fork`, `/status`, `/btw`, or **F4** and then `/uncompact`."),
)
ASIDE = "I'm a script, but a real model would answer from its context, and none of this would stay in it."
REPEATED_STEPS = (
    Step(
        "I'm only a script, but I can read some more to fill the window.",
        (read(f"prices/{REGIONS[1]}.csv"),),
    ),
    Step("", (read(f"prices/{REGIONS[2]}.csv"), call("mcp__tracker__list_tickets"))),
    Step("That is all I know. Run `swifty-tui` in a project of your own to work with a real model."),
)
SUMMARY = """\
<summary>
1. **Request:** find and fix why checkout charges too little (ticket 41).
2. **Technologies:** Python and unittest; a tracker over MCP.
3. **Files:** `cart.py`, `test_cart.py`, `orders.log` and `prices/*.csv`.
4. **Approach:** reproduce it, rule out the data, then fix the code.
5. **Bugs:** every order in the log is charged for one piece, and `test_quantities` failed.
6. **The user's messages:** only the first.
7. **To do:** see the to-do list.
8. **Current work:** the price lists are sound, so the fault lies in `total`.
9. **Next:** go on with the to-do list.
</summary>"""
