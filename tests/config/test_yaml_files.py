import os
import random

import pytest
from msgspec import field

from swifty_tui.base.record import Record
from swifty_tui.config.schema import ConfigError, Count
from swifty_tui.config.yaml_files import load_yaml
from swifty_tui.config.yaml_nodes import MAX_BYTES
from tests.support.home import scratch_home


class Part(Record):
    name: str
    size: Count = 1


class Thing(Record):
    title: str | None = None
    dark: bool = False
    ratio: float = 0.5
    words: tuple[str, ...] = ()
    parts: dict[str, Part] = field(default_factory=dict)


CLEAN = "title: Café 中\ndark: true\nparts:\n  a: {name: x, size: 8000}\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "größe.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_yaml(path, Thing, scratch_home())

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("8000", '"8000"').replace("true", "Yes"),
        CLEAN.replace("8000", "8_000") + "words:\nratio:\n",
        f"---\n{CLEAN}---\n",
        '{\n\t"title": "Café 中",\n\t"dark": true,\n\t"parts": {"a": {"name": "x", "size": 8000},},\n}',
    ],
)
def test_a_file_means_the_same_however_it_is_saved(load, saved):
    assert load(saved) == Thing("Café 中", True, parts={"a": Part("x", 8000)})


def test_text_keeps_its_spelling(load):
    assert load("words: [3.10, no, 007, 12:30, 'a,']").words == ("3.10", "no", "007", "12:30", "a,")


def test_an_empty_file_gives_the_defaults(load):
    assert load("# nothing yet\n") == Thing()


def test_anchors_and_merges_work(load):
    parts = load("parts:\n  a: &a {name: x, size: 2}\n  b: {<<: *a, name: y}\n").parts
    assert parts["b"] == Part("y", 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dark: true\ntitel: x", ":2: unknown key 'titel'; did you mean 'title'?"),
        ("parts:\n  a:\n    name: x\n    sise: 2", ":4: unknown key 'parts.a.sise'; did you mean 'size'?"),
        ("\nparts:\n  a: {size: 2}", ":3: parts.a.name is missing"),
        ("parts:\n  a: {name: x, size: 8k}", ":2: parts.a.size must be a whole number, not '8k'"),
        ("parts:\n  a: {name: x, size: 0}", ":2: parts.a.size: Expected `int` >= 1"),
        ("dark: true\ntitle: npx,\n", ":2: a stray comma"),
        ('dark: true\ntitle: "npx",\n', ":2: a stray comma"),
        ("dark: true\nwords: [a, b],\n", ":2: a stray comma"),
        ("title: a\ndark: true\ntitle: b", ":3: 'title' is already set on line 1"),
        ("parts:\n\ta: {name: x}", ":2: a tab"),
        ("title: a\n\tdark: true", ":2: a tab"),
        ("title: 'open\ndark: true\n", ":1: found unexpected end of stream"),
        ("title: a\ndark:true\nratio: 1\n", ":2: could not find expected ':'"),
        ("words: [${NAME}]", ":1: inside brackets, a value with ${...} needs quotes"),
        ('{"words": [\n// "a",\n"b"]}', ":2: '//' starts no comment"),
        ("dark: true\ntitle: #ff8800\n", ":2: a value that starts with '#' needs quotes"),
        ("title:\xa0a\ndark: true", ":1: a no-break space"),
        ("```yaml\ntitle: a\n```", ":1: a Markdown fence"),
        ("words: a b", ":1: words must be a list"),
        ("title: [a]", ":1: title must be a single value"),
        ("title: !important", ":1: tags are not supported"),
        ("title: a\n---\ntitle: b", ":3: a second document"),
        ("- a", ":1: the file must hold 'key: value' pairs"),
        ("dark: true\ntitle: Café au lait\n".encode("cp1252"), ":2: invalid trailing UTF-8 octet"),
        ("words: &a [*a]", ":1: no anchor has this name"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(load, content, message):
    with pytest.raises(ConfigError) as raised:
        load(content)
    assert f"größe.yaml{message}" in str(raised.value)


@pytest.mark.parametrize(
    "content",
    [
        "#" * (MAX_BYTES + 1),
        "words: " + "[" * 500,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2_000)),
        f"title: &a {'x' * 500_000}\nwords: [{'*a, ' * 1_000}]",
    ],
    ids=["size", "nesting", "wide aliases", "deep aliases", "long aliases"],
)
def test_input_past_a_limit_is_refused(load, content):
    with pytest.raises(ConfigError, match="the limit of"):
        load(content)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConfigError, match="not a regular file"):
        load_yaml(tmp_path / "pipe", Thing, scratch_home())


def test_any_damage_gives_a_result_or_a_message_with_a_line(load):
    dice = random.Random(1)
    for _ in range(1_000):
        data = bytearray(CLEAN.encode())
        for _ in range(dice.randint(1, 4)):
            data[dice.randrange(len(data))] = dice.choice(b"\0\t\r\n ,:-?[]{}&*!|>'\"%@<~\xff")
        try:
            assert isinstance(load(bytes(data)), Thing)
        except ConfigError as error:
            assert str(error).partition(".yaml:")[2][0].isdigit()
