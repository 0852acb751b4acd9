"""Shows a Jupyter notebook as its cells, and puts edited cells back into its JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.tools.edits import Edit, apply_edits, find_once
from swifty_tui.tools.terminal_text import final_text

SUFFIX = ".ipynb"
MAX_BYTES = 100 << 20  # a larger notebook is read as plain text
CELL_BREAK = "\n\0\n"
OUTPUT_CHARS = 2_000
SOURCE_KEY = re.compile(r'"source"\s*+:\s*+')
INLINE_DATA = re.compile(r"(?<=;base64,)[\w+/=]{100,}")
LIST_LAYOUT = re.compile(r'\[(\s*+)"')


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    outputs: tuple[str, ...]
    span: tuple[int, int]  # where the source is in the notebook's JSON


def read_cells(data: bytes) -> list[Cell]:
    """Returns no cells for a damaged notebook, which is then read and edited as plain text."""
    try:
        text, cells = data.decode(), []
        keys = SOURCE_KEY.finditer(text)
        sources = ((key.end(), *json.JSONDecoder().raw_decode(text, key.end())) for key in keys)
        for cell in json.loads(data)["cells"]:
            span = next((start, end) for start, source, end in sources if source == cell["source"])
            outputs = tuple(map(_output_text, cell.get("outputs", ())))
            cells.append(Cell(cell["cell_type"], "".join(cell["source"]), outputs, span))
        show_cells(cells).encode()  # JSON can hold half of a surrogate pair
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration):
        return []
    return cells


def show_cells(cells: list[Cell]) -> str:
    parts = []
    for number, cell in enumerate(cells, 1):
        parts += [f"[Cell {number}, {cell.kind}]", cell.source]
        if cell.outputs:
            parts += ["[Output]", *cell.outputs]
    return INLINE_DATA.sub("[left out]", "\n".join(parts))


def edit_cells(data: bytes, edits: Sequence[Edit]) -> tuple[bytes, str]:
    """Applies edits to the cells as ReadFile shows them, or to the JSON if that is what they quote."""
    cells = read_cells(data)
    sources = CELL_BREAK.join(cell.source for cell in cells)
    if not cells or any(
        edit.old_string not in sources and find_once(data, edit.old_string) for edit in edits
    ):
        return apply_edits(data, edits)
    edited = apply_edits(sources.encode(), edits)[0].decode().split(CELL_BREAK)
    if len(edited) != len(cells):
        raise ToolError("An edit of a notebook must stay within one cell.")
    changed = [str(number) for number, cell in enumerate(cells, 1) if cell.source != edited[number - 1]]
    return _with_sources(data, cells, edited), f"edited cell {', '.join(changed)}"


def _with_sources(data: bytes, cells: list[Cell], sources: list[str]) -> bytes:
    """Returns the notebook with these sources. Every byte outside a changed source stays."""
    text = data.decode()
    pieces, done = [], 0
    for cell, source in zip(cells, sources, strict=True):
        if source != cell.source:
            start, end = cell.span
            pieces += [text[done:start], _written_like(text[start:end], source)]
            done = end
    return "".join([*pieces, text[done:]]).encode()


def _written_like(before: str, source: str) -> str:
    if not (source and (layout := LIST_LAYOUT.match(before))):
        return json.dumps(source, ensure_ascii=False)
    lines = (json.dumps(line, ensure_ascii=False) for line in re.findall(r".*\n|.+", source))
    return "[" + ",".join(layout[1] + line for line in lines) + before[before.rindex('"') + 1 :]


def _output_text(output: dict[str, Any]) -> str:
    data = output.get("data", {})
    text = "\n".join(output.get("traceback", ())) or "".join(output.get("text") or data.get("text/plain", ""))
    text = final_text(text).rstrip()
    if len(text) > OUTPUT_CHARS:
        # Cut between lines, since half of a key would not be masked.
        start, end = (
            text[: OUTPUT_CHARS // 2].rpartition("\n")[0],
            text[-OUTPUT_CHARS // 2 :].partition("\n")[2],
        )
        text = f"{start}\n[… the rest is in the file …]\n{end}".strip()
    return "\n".join(filter(None, [text, *(f"[{kind} left out]" for kind in data if kind != "text/plain")]))
