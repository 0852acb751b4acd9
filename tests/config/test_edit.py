import os
import random

import pytest

from swifty_tui.config.edit import add_server, remove_server, save_model
from swifty_tui.config.models import choose_model
from swifty_tui.config.schema import ConfigError, ModelSettings, ServerSettings
from tests.support.home import load_config, scratch_home

WRITTEN = """\
# My settings
model:   openai/old     # for now
base_url: http://127.0.0.1:1/v1
api_key: ${MY_KEY}

mcp_servers:
    # 数据库
    db:
        command: 'db'
        args:
        - -v

# How it looks
theme: x
"""
LAYOUTS = [
    "",
    "# only a comment",
    "---\ntheme: x\n...\n",
    "mcp_servers:\ntheme: x",
    "mcp_servers: {}\n",
    "  verify: |\n    a\n    b\n",
    "model:\nmcp_servers: {a: {command: a},\n  b: {command: b}}  # two\n",
    '{\n\t"mcpServers": {\n\t\t"a": {"command": "中"}\n\t}\n}',
    WRITTEN,
]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MY_KEY", "from-the-variable")


def test_a_first_save_is_private(project, home):
    settings = ModelSettings("openai/new", "http://127.0.0.1:1/v1", "key")
    save_model(settings, scratch_home(), os.environ)
    assert choose_model(load_config(project).config) == settings
    assert (home / ".swifty/config.yaml").stat().st_mode & 0o777 == 0o600


def test_saving_a_model_changes_only_what_differs(user_file):
    user_file.write_text(WRITTEN)
    save_model(ModelSettings("openai/new", None, "from-the-variable"), scratch_home(), os.environ)
    assert user_file.read_text() == WRITTEN.replace("old", "new").replace(
        "base_url: http://127.0.0.1:1/v1\n", ""
    )


@pytest.mark.parametrize("data", [WRITTEN.encode(), WRITTEN.replace("\n", "\r\n").encode("utf-8-sig")])
def test_adding_and_removing_a_server_leaves_every_byte(user_file, data):
    user_file.write_bytes(data)
    add_server("new", ServerSettings("npx", env={"T": "${NOT_SET_YET}"}), scratch_home(), os.environ)
    assert (
        "- -v\n    new:\n      command: npx\n      env:\n        T: ${NOT_SET_YET}\n\n#"
        in user_file.read_text()
    )
    remove_server("new", scratch_home())
    assert user_file.read_bytes() == data


def test_a_linked_file_stays_linked(user_file, tmp_path):
    (tmp_path / "dotfile").write_text("theme: x\n")
    user_file.symlink_to(tmp_path / "dotfile")
    save_model(ModelSettings("a/b"), scratch_home(), os.environ)
    assert (tmp_path / "dotfile").read_text() == "theme: x\nmodel: a/b\n"


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        (WRITTEN, lambda: remove_server("other", scratch_home()), "no MCP server named 'other'"),
        (
            WRITTEN,
            lambda: add_server("a", ServerSettings(url="example.com"), scratch_home(), os.environ),
            "must start with http",
        ),
        (
            "mcp_servers:\n  a: &a {command: a}\n  b: *a\n",
            lambda: remove_server("a", scratch_home()),
            "edit it by hand",
        ),
        (
            "theme: [x\n",
            lambda: save_model(ModelSettings("a/b"), scratch_home(), os.environ),
            "config.yaml:1",
        ),
    ],
)
def test_a_change_that_cannot_be_made_leaves_the_file(user_file, text, change, message):
    user_file.write_text(text)
    with pytest.raises(ConfigError, match=message):
        change()
    assert user_file.read_text() == text


@pytest.mark.parametrize("text", LAYOUTS)
def test_any_changes_to_any_layout_load_as_they_were_saved(project, user_file, text):
    dice = random.Random(text)
    words = ["a", "b", "a,", "x: y", "#", "null", "", "中 文", "two\nlines", "8080", "*", "'\""]
    user_file.write_text(text)
    servers = load_config(project).config.mcp_servers
    for _ in range(25):
        name = dice.choice(["a", "b", "no", "a b"])
        if name in servers and dice.random() < 0.6:
            remove_server(name, scratch_home())
            del servers[name]
        else:
            if name in servers:
                with pytest.raises(ConfigError, match="already"):
                    add_server(name, ServerSettings(command="another"), scratch_home(), os.environ)
                remove_server(name, scratch_home())
            servers[name] = ServerSettings("run", tuple(dice.sample(words, dice.randint(0, 3))))
            add_server(name, servers[name], scratch_home(), os.environ)
        model = ModelSettings("a/b", None, dice.choice(words) or None, dice.choice([None, 9000]))
        save_model(model, scratch_home(), os.environ)
        config = load_config(project).config
        assert (config.mcp_servers, choose_model(config)) == (servers, model)


@pytest.mark.parametrize("url", ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", None])
def test_saving_a_model_keeps_headers_and_the_key_command_only_for_their_address(project, user_file, url):
    others = "fallback_model: deep\npass_env: [A]\nsandbox: {network: true}\npermission_mode: auto\n"
    user_file.write_text(
        f"{others}base_url: http://127.0.0.1:1/v1\nheaders: {{X-Team: a}}\napi_key_command: b\n"
    )
    save_model(ModelSettings("openai/new", url), scratch_home(), os.environ)
    config, same = load_config(project).config, url == "http://127.0.0.1:1/v1"
    assert (config.headers, config.api_key_command) == (({"X-Team": "a"}, "b") if same else ({}, None))
    assert user_file.read_text().startswith(others)
