from swifty_tui.protocol import events
from swifty_tui.protocol.commands import AnswerForm, AnswerSetup, AnswerTrust, Prompt
from swifty_tui.protocol.values import FoundModel
from swifty_tui.ui import typing_guard
from tests.support.scenes import READY
from tests.support.ui import drive, whole_app

TRUST = events.TrustRequested(1, "/shop", ("verify: make\x1b[8m; rm [/x]",), ("AGENTS.md",))
SCHEMA = {
    "properties": {
        "name": {"type": "string", "title": "Your [/x] name"},
        "age": {"type": "integer", "minimum": 18},
        "news": {"type": "boolean", "default": False},
        "plan": {
            "type": "string",
            "oneOf": [{"const": "a", "title": "Small"}, {"const": "b", "title": "Big"}],
        },
        "tags": {"type": "array", "items": {"enum": ["x", "y"]}, "default": ["y"]},
    },
    "required": ["name"],
}


async def test_trust_shows_exactly_what_would_run_and_no_letter_grants_it():
    async with drive(whole_app(TRUST)) as ui:
        await ui.read("verify: make␛[8m; rm [/x]")
        await ui.type("yes")
        await ui.until(lambda: ui.draft == "yes")
        assert ui.backend.commands == []
        await ui.press("down", "enter")
        assert ui.backend.commands == [AnswerTrust(1, trusted=True)]


async def test_an_early_prompt_passes_under_a_dialog_that_has_just_opened(monkeypatch):
    monkeypatch.setattr(typing_guard, "REACTION_SECONDS", 600)
    async with drive(whole_app(TRUST)) as ui:
        await ui.type("hello", "enter")
        await ui.until(lambda: ui.backend.commands == [Prompt("hello")])


async def test_setup_offers_what_was_found_then_takes_a_model_and_hides_the_key():
    found = (FoundModel("ollama_chat/qwen", "Ollama", "http://example.test"),)
    async with drive(whole_app(events.SetupRequested(1, found))) as ui:
        await ui.read("ollama_chat/qwen")
        await ui.press("enter")
        await ui.see("Trying ollama_chat/qwen")
        await ui.emit(events.SetupRequested(2, found, "It cannot call tools."))
        await ui.see("It cannot call tools.")
        await ui.click_on("Another model")
        await ui.press(*"a/b", "enter", "enter", *"hush", "enter")
        assert "hush" not in ui.text()
        assert ui.backend.commands == [
            AnswerSetup(1, "ollama_chat/qwen", "http://example.test"),
            AnswerSetup(2, "a/b", None, "hush"),
        ]
        await ui.emit(READY)
        await ui.until(lambda: ui.app.screen is ui.app.main)


async def test_a_form_checks_its_values_and_sends_them_typed():
    async with drive(whole_app(READY, events.FormRequested(1, "crm", "Who are you?", SCHEMA))) as ui:
        await ui.read("Your [/x] name")
        await ui.press("B")
        await ui.see("│  B ")
        await ui.press("backspace")
        await ui.click_on("Send")
        await ui.see("name: a value is needed")
        await ui.press("A", "enter", "9")
        await ui.click_on("Send")
        await ui.see("less than the minimum of 18")
        await ui.press("4", "2")
        await ui.click_on("Choose")
        await ui.click_on("Big")
        await ui.click_on("○ x")
        await ui.click_on("Send")
        values = {"name": "A", "age": 42, "news": False, "plan": "b", "tags": ["x", "y"]}
        assert ui.backend.commands == [AnswerForm(1, "accept", values)]


async def test_forms_wait_their_turn_and_can_be_withdrawn():
    first = events.FormRequested(1, "crm", "First", {"properties": {"odd": {"oneOf": 3}}, "required": 1})
    second = events.FormRequested(2, "crm", "Second", {}, url="file:///notes.txt")
    async with drive(whole_app(READY, first, second)) as ui:
        await ui.see("First")
        await ui.emit(events.QuestionWithdrawn(1))
        await ui.read("file:///notes.txt")
        await ui.press("enter")
        await ui.see("only http and https")
        await ui.press("escape")
        assert ui.backend.commands == [AnswerForm(2, "cancel")]
