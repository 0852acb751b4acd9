"""Finds the tokens in a settings file. It works on the text, so a broken file gives them up too."""

import re

from swifty_tui.base.masking import MASK, is_secret_name, secret_values, url_secrets

MAX_SECRETS = 1_000  # of one file, since each slows all masking down
MAX_RESCANNED_CHARS = 2_000  # this keeps the search linear

# `name: value` in YAML or JSON, `name=value` in a URL or a command, and `--name value` in a list or a line.
NAME = re.compile(
    r"""(?x) (?<![\w-]) (?: (?P<flag>--?[\w-]{1,80}+) ["']? (?:,\s*+|\s++-\s++|\ ++) (?![:=])
                          | (?P<name>[\w-]{1,80}+) \\?["']? \ *+ (?::-?|=) \s*+ )"""
)
VALUE = re.compile(
    r"""(?x) \\?(?P<quote>["'])? (?>(?i:(?:bearer|basic|token)\ )?) (?>(?:\$\{\w++:-(?=[^}]))?)
        (?P<value> (?(quote) [^\s"']++ | [^\s"',&}\]]++ ) )"""
)
NOT_A_SECRET = re.compile(r"\$[{A-Z(]|[-{\[|>]|\./|http")  # a variable, a flag, a structure or an address
URL = re.compile(r"https?://[^/\s\"']++([^\s\"']*+)")
WORD = re.compile(r"[\w-]{20,}+")
RANDOM_WORD = re.compile(r"(?<![\w/@#.-])[\w+=-]{24,}+(?![/.])")
# Base64 and hex mix digits and letters far more often than names do.
DIGITS_AMONG_LETTERS = re.compile(r"[A-Za-z]\d+(?=[A-Za-z])")
PEM = re.compile(r"PRIVATE KEY-----([\s\w+/=\\]++)")
HASH = re.compile(r"[0-9a-f]{40}")


def secrets_in(text: str) -> list[str]:
    """Returns the values under secret names, the secret parts of URLs, and words that look like keys."""
    found = url_secrets(text)
    position = 0
    while match := NAME.search(text, position):
        name, position = match["flag"] or match["name"], match.end()
        # `keys` holds Swifty's key bindings.
        if is_secret_name(name) and name != "keys" and (value := VALUE.match(text, position)):
            if NOT_A_SECRET.match(value["value"]):
                position = position if len(value[0]) < MAX_RESCANNED_CHARS else value.end()
            else:
                found += secret_values({name: value["value"].rstrip("\\}")})
                position = value.end()
    words = [word for rest in URL.findall(text) for word in WORD.findall(rest)]
    words += [word for word in RANDOM_WORD.findall(text) if not HASH.fullmatch(word)]
    found += [word for word in words if len(DIGITS_AMONG_LETTERS.findall(word)) >= 3]
    found += [line for key in PEM.findall(text) for line in re.split(r"\\n|\s", key) if len(line) > 20]
    return list(dict.fromkeys(found))[:MAX_SECRETS]


def without_secrets(text: str) -> str:
    """Masks a text's own secrets, but none with shell syntax, which could hide a command from its reader."""
    for secret in sorted(secrets_in(text), key=len, reverse=True):
        if len(secret) > 5 and not re.search(r"[;|`<>]|\$[({]|&&", secret):
            text = text.replace(secret, MASK)
    return text
