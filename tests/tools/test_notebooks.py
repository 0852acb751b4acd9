import json

import pytest

from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.write import EditFile
from tests.support.tools import Workbench

PLOT = {"output_type": "display_data", "data": {"image/png": "iVBOR" * 9_000, "text/plain": ["<Figure>"]}}
FAILURE = {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m"]}


def notebook(code, indent, kernel="python3"):
    cells = [
        {"cell_type": "markdown", "metadata": {"source": "wiki"}, "source": "# Größe"},
        {"cell_type": "code", "outputs": [PLOT, FAILURE], "source": code.splitlines(keepends=True)},
    ]
    return json.dumps({"cells": cells, "metadata": {"kernel": kernel}}, indent=indent)


@pytest.mark.parametrize("indent", [1, 2])
async def test_a_notebook_is_read_and_edited_as_its_cells(project, indent):
    file, bench = project / "a.ipynb", Workbench(project)
    file.write_text(notebook('x = "a"\nplot(x)', indent))
    page = await bench.call(ReadFile(), file_path="a.ipynb")
    assert page.text == (
        '[Cell 1, markdown]\n# Größe\n[Cell 2, code]\nx = "a"\nplot(x)\n'
        "[Output]\n<Figure>\n[image/png left out]\nKeyError"
    )
    await bench.call(EditFile(), file_path="a.ipynb", old_string='"a"\nplot', new_string='"b"\ny = 1\nshow')
    await bench.call(EditFile(), file_path="a.ipynb", old_string="python3", new_string="julia")
    assert file.read_text() == notebook('x = "b"\ny = 1\nshow(x)', indent, "julia")


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", "[]", '{"cells": [1]}', '{"cells": [{"source": 5}]}'])
async def test_a_damaged_notebook_is_plain_text(project, text):
    (project / "a.ipynb").write_text(text)
    assert (await Workbench(project).call(ReadFile(), file_path="a.ipynb")).text == text
