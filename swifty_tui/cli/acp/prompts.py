"""Turns an editor's prompt into one of the engine's commands."""

import base64
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from acp import RequestError, schema

from swifty_tui.base.text import valid_unicode
from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import Attachment, SlashCommand

FILE_URI = re.compile(r"(?i)file:(?://(?:localhost)?)?(/(?!/)[^#?]*)")


class BuiltIn(NamedTuple):
    description: str
    command: Callable[[str], commands.Command]
    hint: str = ""
    reply: type[events.Event] | None = None  # the event that ends it, if it works in the background


BUILT_IN = {
    "compact": BuiltIn("Summarise the conversation so far", commands.Compact, "what to keep"),
    "btw": BuiltIn("Ask without adding to the context", commands.AskAside, "question", events.AsideAnswered),
    "diff": BuiltIn(
        "Show what this conversation has changed",
        lambda _: commands.ShowDiff("conversation"),
        "",
        events.DiffShown,
    ),
    "init": BuiltIn("Draft an AGENTS.md", lambda _: commands.DraftInstructions()),
    "name": BuiltIn("Name this conversation", commands.NameConversation, "name"),
    "retry": BuiltIn("Take up a turn that failed or was cancelled", lambda _: commands.Retry()),
    "reload": BuiltIn("Read the configuration and instructions again", lambda _: commands.Reload()),
    "export": BuiltIn("Save the conversation as Markdown", commands.Export, "path"),
}


def invalid(message: str) -> RequestError:
    return RequestError(-32602, message)


def available_commands(own: Sequence[SlashCommand]) -> schema.AvailableCommandsUpdate:
    listed = [SlashCommand(name, each.description, each.hint) for name, each in BUILT_IN.items()]
    listed += [each for each in own if each.name not in BUILT_IN]
    described = [
        {"name": each.name, "description": each.description}
        | ({"input": {"hint": each.argument_hint}} if each.argument_hint else {})
        for each in listed
    ]
    return schema.AvailableCommandsUpdate.model_validate({"availableCommands": described})


def read_prompt(blocks: Sequence[Any]) -> commands.Prompt:
    """Joins the blocks. A link to a file becomes a mention, so it is judged like any other read."""
    words, attachments = [], list[Attachment]()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock() if path := _path_in(block.uri):
                lines = block.uri.partition("#")[2]
                words.append(f'@"{path}" {lines}'.strip())
            case schema.ResourceContentBlock():
                words.append(f"{block.name} ({block.uri})")
            case schema.ImageContentBlock() | schema.EmbeddedResourceContentBlock():
                attachments.append(_attachment(block, [each.name for each in attachments]))
                words.append(f"[{attachments[-1].name}]")
            case _:
                raise invalid("Swifty takes text, images and files, but no audio.")
    text = ""
    for word in words:
        text += word if not text or text[-1].isspace() or word[:1].isspace() else f" {word}"
    if not text.strip():
        raise invalid("The prompt is empty.")
    return commands.Prompt(valid_unicode(text).strip(), tuple(attachments))


def _attachment(block: Any, taken: Collection[str]) -> Attachment:
    resource = getattr(block, "resource", None)
    name = valid_unicode(unquote(resource.uri.removeprefix("file://"))) if resource else "image"
    name += f" {len(taken) + 1}" if name in taken else ""
    path = valid_unicode(_path_in(resource.uri)) if resource else ""
    if isinstance(resource, schema.TextResourceContents):
        return Attachment(name, valid_unicode(resource.text), path)
    try:
        data = base64.b64decode(resource.blob if resource else block.data)
    except ValueError as error:
        raise invalid(f"The data of {name} is not base64.") from error
    is_text = resource and b"\0" not in data  # every image format has that byte
    return Attachment(name, data.decode("utf-8-sig", "replace") if is_text else data, path)


def _path_in(uri: str) -> str:
    """Returns the path of a file on this machine, or "" for any other address."""
    found = FILE_URI.match(uri)
    return unquote(found[1]) if found else ""


def as_command(
    prompt: commands.Prompt, own: Collection[str]
) -> tuple[commands.Command, type[events.Event] | None]:
    """Returns the command that a prompt means, and the event that ends it if there is one."""
    name, arguments = commands.split_slash_command(prompt.text) or ("", "")
    if built_in := BUILT_IN.get(name):
        if prompt.attachments:
            raise invalid(f"/{name} takes no images or embedded files.")
        return built_in.command(arguments), built_in.reply
    return commands.RunSlashCommand(name, arguments, prompt.attachments) if name in own else prompt, None
