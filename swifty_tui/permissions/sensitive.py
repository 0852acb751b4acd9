"""Files that are asked about even inside the project."""

import re
from collections.abc import Container
from pathlib import Path

from swifty_tui.base.masking import mask_likely_secrets

# Two expressions that each start with a fixed character, since a search may have 100,000 paths checked.
_SECRET_NAME = re.compile(
    r"""(?x) / (?:
        (?: \.env[._*-][^/]* | \.envrc | \.dev\.vars | id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
          | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.s3cfg
          | \.boto | \.vault-token | \.databrickscfg | local\.settings\.json | secrets?\.txt
          | token\.json | env\.local
          | secrets/[^/.]*(?:password|token|key|secret)(?:\.txt)?
          | \.git-credentials | \.?credentials\.(?:json|toml|ya?ml) | \.secrets | \.terraformrc | kubeconfig
          | (?:[^/]*[._-])?secrets?(?:\.[\w-]+)?\.(?:ya?ml|json|toml|ini|properties)
          | (?:client_secret|service[_-]?account|(?:gcp|sa)[_-]key(?![a-z]))[^/]*\.json
          | \.docker/config\.json | \.kube/config | \.config/gh/hosts\.yml | \.(?:cargo|gem)/credentials
          | \.swifty/[^/]+\.(?:yaml|json) | proc/.*/environ
        ) $
        | (?: \.ssh | \.aws | \.gnupg | \.azure | \.config/(?:gcloud|litellm) | checkpoints\.git ) (?:/|$)
    )"""
)
_SECRET_ENDING = re.compile(
    r"\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfplan|tfstate(?:\.\d+)?|tfvars(?:\.json)?)$"
)
# An editor's or a tool's copy of a file is as secret as the file.
_COPY_ENDINGS = (
    *"~#0123456789)",
    ".bak",
    ".backup",
    ".old",
    ".orig",
    ".save",
    ".swp",
    ".swo",
    ".tmp",
    ".copy",
)
_COPY_MARK = re.compile(
    r"(?:[~#]|\.(?:bak|backup|old|orig|save|sw[op]|tmp|copy|\d+))+$"
    r"|(?: (?:- )?copy(?: \d+)?| ?\(\d+\))(?=\.|$)"
)
# Every Python environment has a cacert.pem, the public list of certificate authorities.
_HARMLESS = re.compile(
    r"""(?x) [._-](?:example|sample|template|dist|pub)(?:\.(?:env|tfvars|ya?ml|json|toml))?$
    | /(?:(?:example|sample|template)\.(?:env|tfvars)|cacert\.pem)$
    | /\.env\.(?:example|sample|template)\.\w{6,8}$  # the draft that `patch` makes of one"""
)
# A change to one of these runs a program later, or changes what Swifty may do.
PROTECTED_NAMES = (
    *(".git", ".husky", ".githooks", ".gitconfig"),
    *(".swifty", ".swifty.yaml", ".mcp.json", ".claude", ".agents", ".vscode"),
    *(".bashrc", ".zshrc", ".profile", ".bash_profile", ".zprofile", ".zshenv"),
)
_PROTECTED = re.compile(rf"/(?:{'|'.join(map(re.escape, PROTECTED_NAMES))})(?:/|$)")
_SETTINGS = (
    *("/.swifty.yaml", "/.mcp.json", "/.cursor/mcp.json", "/.vscode/mcp.json"),
    *("/.claude/settings.json", "/.claude/settings.local.json"),
)
_PACKAGE_FOLDER = re.compile(r"/(?:node_modules|site-packages)/")


def is_secret(path: str) -> bool:
    name = f"/{path.casefold()}"
    return _is_secret_name(name) or any(map(_is_secret_name, _originals(name)))


def _originals(path: str) -> tuple[str, ...]:
    """Returns the paths of which this may be a copy."""
    if not path.endswith(_COPY_ENDINGS) and " " not in path:
        return ()
    folder, _, copy = path.rpartition("/")
    original = _COPY_MARK.sub("", copy[-255:]).lstrip("#")
    # Vim's copy of a.key is .a.key.swp, and that of .env is .env.swp.
    return () if original == copy else (f"{folder}/{original}", f"{folder}/{original.removeprefix('.')}")


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_ENDING.search(name)) and not _HARMLESS.search(name)


def has_unmasked_keys(path: str, loaded: Container[Path]) -> bool:
    """Whether this is a settings file with a key in it. Swifty masks those of the folders that it loads."""
    if path.endswith(_SETTINGS):
        folder = next(path.removesuffix(name) for name in _SETTINGS if path.endswith(name))
        return Path(folder) not in loaded and _holds_keys(path)
    return any(each.endswith(_SETTINGS) for each in _originals(path)) and _holds_keys(path)


def _holds_keys(path: str) -> bool:
    try:
        text = Path(path).read_text(errors="replace") if Path(path).is_file() else ""
    except OSError:
        return False
    return mask_likely_secrets(text) != text


def is_protected(path: str) -> bool:
    return bool(_PROTECTED.search(f"/{path.casefold()}")) or is_secret(path)


def is_published(path: str) -> bool:
    """Whether a file came with an installed package, which may need its test keys and certificates."""
    return bool(_PACKAGE_FOLDER.search(f"/{path}")) and not path.rpartition("/")[2].startswith(
        (".env", ".npmrc")
    )
