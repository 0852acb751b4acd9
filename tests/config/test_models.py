import itertools

import pytest
import yaml

from swifty_tui.config.models import choose_model, configured_keys
from swifty_tui.config.schema import ModelSettings
from tests.support.home import load_config

URL, OTHER = "https://gateway.example/v1", "https://other.example/v1"
USER = f"""
model: openai/mine
base_url: {URL}
api_key: gateway-key
context_window: 9000
models:
  deep: {{model: anthropic/deep, api_key: anthropic-key, reasoning_effort: high}}
  near: {{model: openai/near, base_url: "{URL}/"}}
  far: {{model: openai/far}}
"""


@pytest.fixture(autouse=True)
def configured(user_file):
    user_file.write_text(USER)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (None, ModelSettings("openai/mine", URL, "gateway-key", 9000)),
        ("openai/mine", ModelSettings("openai/mine", URL, "gateway-key", 9000)),
        ("openai/sibling", ModelSettings("openai/sibling", URL, "gateway-key")),
        ("deep", ModelSettings("anthropic/deep", None, "anthropic-key", reasoning_effort="high")),
        ("near", ModelSettings("openai/near", f"{URL}/", "gateway-key")),
        ("far", ModelSettings("openai/far")),
        ("anthropic/quick", ModelSettings("anthropic/quick", None, "anthropic-key")),
        ("claude-quick", ModelSettings("claude-quick", None, "anthropic-key")),
        ("groq/any", ModelSettings("groq/any")),
    ],
)
def test_a_name_means_the_same_as_a_flag_and_as_a_later_choice(project, name, expected):
    assert choose_model(load_config(project).config, name) == expected
    assert choose_model(load_config(project, {"model": name}).config) == expected


def test_another_url_does_not_get_the_key_which_is_still_masked(project):
    config = load_config(project, {"base_url": OTHER}).config
    assert choose_model(config) == ModelSettings("openai/mine", OTHER, None, 9000)
    assert sorted(configured_keys(config)) == ["anthropic-key", "gateway-key"]


def test_the_files_model_can_be_gone_back_to(project):
    config = load_config(project, {"model": "openai/sibling", "context_window": 5000}).config
    assert choose_model(config).context_window == 5000
    assert choose_model(config, "openai/mine") == ModelSettings("openai/mine", URL, "gateway-key", 9000)


def test_a_file_without_a_model_serves_the_one_from_the_flag(project, user_file):
    user_file.write_text("api_key: key\ncontext_window: 9000")
    config = load_config(project, {"model": "groq/any"}).config
    assert choose_model(config) == ModelSettings("groq/any", None, "key", 9000)
    assert choose_model(config, "openai/any") == ModelSettings("openai/any")


def test_whatever_the_layers_say_a_key_goes_only_where_it_was_given(project, project_file):
    names, urls = [None, "openai/x", "anthropic/x", "bare", "deep", "far"], [None, OTHER]
    for model, url, flag_model, flag_url in itertools.product(names, urls, names, urls):
        project_file.write_text(yaml.safe_dump({"model": model, "base_url": url}))
        config = load_config(project, {"model": flag_model, "base_url": flag_url}, trust_project=True).config
        for chosen in (choose_model(config, name) for name in names):
            if chosen.api_key == "gateway-key":
                assert chosen.base_url == URL
            if chosen.api_key == "anthropic-key":
                assert (chosen.base_url, chosen.model.partition("/")[0]) == (None, "anthropic")


def test_headers_and_a_key_command_stay_with_their_url(project, user_file):
    headers = {"X-Team": "blue", "Authorization": "Bearer header-key"}
    written = {"model": "openai/mine", "base_url": URL, "api_key_command": "pass llm", "headers": headers}
    user_file.write_text(yaml.safe_dump(written))
    config = load_config(project).config
    sibling = ModelSettings("openai/sibling", URL, headers=headers, api_key_command="pass llm")
    assert choose_model(config, "openai/sibling") == sibling
    assert choose_model(config, "groq/any") == ModelSettings("groq/any")
    assert choose_model(load_config(project, {"base_url": OTHER}).config) == ModelSettings(
        "openai/mine", OTHER
    )
    assert configured_keys(config) == ["header-key"]
