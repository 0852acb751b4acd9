"""Keeps keys and passwords out of the conversation, the screen and the logs."""

import re
from collections.abc import Iterable, Mapping

MASK = "[masked key]"
# Local servers take placeholders such as "dummy", and masking those would garble ordinary text.
SHORTEST_KEY = 12
SHORTEST_PASSWORD = 7  # if it mixes letters with digits, as no word does

_SECRET_NAME = re.compile(
    r"""(?x) (?:^|_) (?: KEYS? | PASS | PW | PAT | AUTH | AUTHORIZATION | CREDS | COOKIE | DSN | JWT | SALT )
        (?:_?\d+|_ID|_BASE|_B64|_BASE64)? $
    | (?: TOKEN | SECRETS? | PASSWORD | PASSWD | PASSPHRASE | CREDENTIALS? | APIKEY | AUTHKEY ) (?:_|\d*$)
    | _PWD$ | (?:API|ACCESS|PRIVATE)_KEY_ | WEBHOOK | CONNECTION_STRING | ^BW_SESSION$ | ^OP_SESSION_"""
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|NAME|TYPE|LIMIT|TTL|LENGTH|HELPER|BACKEND|ENABLED)$"
    r"|^GIT_CONFIG_KEY_|PUBLIC|^STARSHIP_"
    r"|(?:SORT|PRIMARY|FOREIGN|PARTITION|CACHE|PREFIX)_KEY$|TOKEN_(?:URL|URI|ENDPOINT)$"
)
_URL_LOGIN = re.compile(r"://(?P<user>[^\s/:@'\"]{0,500}+)(?::(?P<password>[^\s/@'\"]{1,2000}+))?@")
_AUTHORIZATION = re.compile(r"(?i)\b(?:bearer|basic) ([\w.~+/=-]{16,}+)")
_TOKEN_SHAPE = re.compile(
    r"""(?x) (?<![\w-]) (?: sk-(?=[\w-]{0,60}\d) | [sr]k_live_ | gh[pousr]_ | github_pat_ | glpat-
        | xox[abprs]- | hf_(?=[A-Za-z]{30}) | gsk_ | xai- | AIza | AKIA | pypi-Ag
        | npm_(?=[A-Za-z0-9]{30}) ) [\w-]{16,}+
    | (?<=PRIVATE\ KEY-----) [\s\w+/=\\]{40,}+"""
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{3,80}+)["']? ?[=:] ?["']?([^\s"'(){}<>\[\],;]{7,}+)(?![(\[])""")
# Among a compiler's or a tool's options, a bare "key" is seldom a secret.
_SURE_NAME = re.compile(r"(?i)pass|pwd|secret|token|credential|auth|(?:api|access|account|private)[_-]?key")
_SETTING = re.compile(r"""(?<![\w-])([\w-]{3,80}+)(?:=["']?|": ?")(?![/~$])([^\s"'&;,]{7,}+)""")


class Masker:
    """Replaces the secrets that it knows. It goes by their values, so it leaves all other text alone."""

    def __init__(self, keys: Iterable[str | None] = ()) -> None:
        self.keys: tuple[str, ...] = ()
        self.add(keys)

    def add(self, keys: Iterable[str | None]) -> None:
        real = {key for key in keys if key and _is_distinctive(key)}
        self.keys = tuple(sorted(real.union(self.keys), key=len, reverse=True))

    def __call__(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, MASK)
        return text


def is_secret_name(name: str) -> bool:
    """Whether a variable, a header or a setting of this name usually holds a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def is_secret_variable(name: str, value: str) -> bool:
    return is_secret_name(name) or bool(embedded_secrets(value) or _TOKEN_SHAPE.fullmatch(value.strip()))


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Returns what a `Masker` should hide of these variables, headers or settings."""
    found = []
    for name, value in variables.items():
        value = value.strip()
        found += [value] if _TOKEN_SHAPE.fullmatch(value) else embedded_secrets(value)
        is_path = value.startswith(("/", "~/")) and not re.search(r"[+=]", value)
        if is_secret_name(name) and not is_path and re.search(r"[A-Za-z]|\d{6}", value):
            # A password such as "postgres" is also a word, so it is hidden only beside its name.
            is_password = re.search("(?i)pass|pw|secret", name)
            found.append(f"{name}={value}" if is_password and not _is_distinctive(value) else value)
    return found


def embedded_secrets(text: str) -> list[str]:
    """Like `url_secrets`, and also those in a query, a connection string, options or JSON."""
    values = (
        value for name, value in _SETTING.findall(text) if is_secret_name(name) and _SURE_NAME.search(name)
    )
    return url_secrets(text) + [value for value in values if _is_distinctive(value)]


def url_secrets(text: str) -> list[str]:
    """Returns the passwords and tokens in the text's URLs and authorization headers."""
    found = _AUTHORIZATION.findall(text)
    for user, password in _URL_LOGIN.findall(text):
        if len(user) >= 20 and re.search(r"\d", user):  # a token in the place of a name
            found.append(user)
        elif password:
            found.append(password if _is_distinctive(password) else f"{user}:{password}@")
    return found


def mask_likely_secrets(text: str) -> str:
    """Hides whatever looks like a secret. It may hit an example too, so it is for text that is only kept."""

    def assignment(match: re.Match[str]) -> str:
        is_secret = is_secret_name(match[1]) and re.search(r"\d", match[2]) and _is_distinctive(match[2])
        return match[0].removesuffix(match[2]) + MASK if is_secret else match[0]

    text = _URL_LOGIN.sub(lambda login: f"://{MASK}@" if url_secrets(login[0]) else login[0], text)
    text = _AUTHORIZATION.sub(lambda header: header[0].removesuffix(header[1]) + MASK, text)
    return _ASSIGNMENT.sub(assignment, _TOKEN_SHAPE.sub(MASK, text))


def _is_distinctive(key: str) -> bool:
    mixed = re.search(r"[A-Za-z]", key) and re.search(r"[\d!#$%&*@^]", key)
    return len(key) >= (SHORTEST_PASSWORD if mixed else SHORTEST_KEY)
