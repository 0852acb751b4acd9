"""Files that are asked about even inside the project."""

import re

# Two expressions that each start with a fixed character, since a search may have 100,000 paths checked.
_SECRET_NAME = re.compile(
    r"""(?x) / (?:
        (?: \.env[._*-][^/]* | \.envrc | id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
          | \.netrc | \.npmrc | \.pypirc | \.pgpass | \.git-credentials | credentials\.json
          | \.docker/config\.json | \.kube/config | \.swifty/[^/]+\.(?:yaml|json) | proc/.*/environ
        ) $
        | (?: \.ssh | \.aws | \.gnupg ) (?:/|$)
    )"""
)
_SECRET_ENDING = re.compile(r"\.(?:env|pem|key|p12|pfx|ppk|jks|keystore|tfstate)$")
# Every Python environment has a cacert.pem, the public list of certificate authorities.
_HARMLESS = re.compile(
    r"[._-](?:example|sample|template|dist|pub)$|/(?:(?:example|sample|template)\.env|cacert\.pem)$"
)
# A change to one of these runs a program later, or changes what Swifty may do.
_PROTECTED = re.compile(
    r"""(?ix) (?:^|/) (?:
        \.git | \.husky | \.githooks | \.gitconfig | \.swifty | \.swifty\.yaml | \.mcp\.json
        | \.claude | \.agents | \.vscode | \.(?:bash|zsh)rc | \.(?:bash_|z)?profile | \.zshenv
    ) (?:/|$)"""
)


def is_secret(path: str) -> bool:
    name = f"/{path.casefold()}"
    return bool(_SECRET_NAME.search(name) or _SECRET_ENDING.search(name)) and not _HARMLESS.search(name)


def is_protected(path: str) -> bool:
    return bool(_PROTECTED.search(path)) or is_secret(path)
