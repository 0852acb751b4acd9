"""Files that are asked about even inside the project."""

import re
from pathlib import Path

from swifty_tui.base.masking import mask_likely_secrets

# Two expressions that each start with a fixed character, since a search may have 100,000 paths checked.
_SECRET_NAME = re.compile(
    r"""(?x) / (?:
        (?: \.env[._*-][^/]* | \.envrc | \.dev\.vars | id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
          | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.s3cfg
          | \.boto | \.vault-token
          | \.git-credentials | \.?credentials\.(?:json|toml|ya?ml) | \.secrets | \.terraformrc | kubeconfig
          | (?:[^/]*[._-])?secrets?(?:\.[\w-]+)?\.(?:ya?ml|json|toml|ini|properties)
          | (?:client_secret|service[_-]?account)[^/]*\.json
          | \.docker/config\.json | \.kube/config | \.config/gh/hosts\.yml | \.(?:cargo|gem)/credentials
          | \.swifty/[^/]+\.(?:yaml|json) | proc/.*/environ
        ) $
        | (?: \.ssh | \.aws | \.gnupg | \.azure | \.config/(?:gcloud|litellm) | checkpoints\.git ) (?:/|$)
    )"""
)
_SECRET_ENDING = re.compile(
    r"\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfstate(?:\.\d+)?|tfvars(?:\.json)?)$"
)
# An editor's or a tool's copy of a file is as secret as the file.
_COPY_ENDINGS = ("~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".tmp", ".copy")
# Every Python environment has a cacert.pem, the public list of certificate authorities.
_HARMLESS = re.compile(
    r"""(?x) [._-](?:example|sample|template|dist|pub)(?:\.(?:env|tfvars|ya?ml|json|toml))?$
    | /(?:(?:example|sample|template)\.(?:env|tfvars)|cacert\.pem)$"""
)
# A change to one of these runs a program later, or changes what Swifty may do.
PROTECTED_NAMES = (
    *(".git", ".husky", ".githooks", ".gitconfig"),
    *(".swifty", ".swifty.yaml", ".mcp.json", ".claude", ".agents", ".vscode"),
    *(".bashrc", ".zshrc", ".profile", ".bash_profile", ".zprofile", ".zshenv"),
)
_PROTECTED = re.compile(rf"/(?:{'|'.join(map(re.escape, PROTECTED_NAMES))})(?:/|$)")
_SETTINGS = ("/.swifty.yaml", "/.mcp.json", "/.claude/settings.json", "/.claude/settings.local.json")
_PACKAGE_FOLDER = re.compile(r"/(?:node_modules|site-packages)/")


def is_secret(path: str) -> bool:
    name = f"/{path.casefold()}"
    if name.endswith(_COPY_ENDINGS):
        folder, _, copy = name.rpartition("/")
        original = copy.strip("#~") if copy.endswith(("~", "#")) else copy.rpartition(".")[0]
        # Vim's copy of a.key is .a.key.swp, and that of .env is .env.swp.
        if any(_is_secret_name(f"{folder}/{each}") for each in (original, original.removeprefix("."))):
            return True
    return _is_secret_name(name)


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_ENDING.search(name)) and not _HARMLESS.search(name)


def folder_configured_by(path: str) -> str | None:
    """Returns the folder whose settings this file holds, if it holds any."""
    if not path.endswith(_SETTINGS):
        return None
    return next(path.removesuffix(name) for name in _SETTINGS if path.endswith(name))


def holds_keys(path: str) -> bool:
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
