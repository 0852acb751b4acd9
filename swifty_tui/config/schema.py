"""Every setting, with its type and default."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from swifty_tui.base.errors import UserError
from swifty_tui.base.record import Record
from swifty_tui.protocol.values import PermissionMode

Count = Annotated[int, Meta(gt=0, le=10**12)]
Seconds = Annotated[float, Meta(gt=0, le=10_000_000)]
SnipTiming = Literal["auto", "pressure", "always", "never"]


class ConfigError(UserError):
    """A mistake in a file that the user wrote. The message names the file, the line and the cause."""


class ModelSettings(Record):
    model: str = ""
    base_url: str | None = None
    api_key: str | None = None
    context_window: Count | None = None
    max_output_tokens: Count | None = None
    reasoning_effort: str | None = None
    vision: bool | None = None  # for a model that neither its server nor litellm describes
    headers: dict[str, str] = field(default_factory=dict)
    api_key_command: str | None = None


class PermissionRule(Record):
    rule: str
    effect: Literal["allow", "ask", "deny"]
    root: str = ""  # the folder from which its relative paths count, if not the project
    translated: bool = False  # from Claude Code's settings

    set_by_swifty: ClassVar = ("root", "translated")


class IdentityProvider(Record):
    token_url: str
    client_id: str
    id_token: str


class OAuthSettings(Record):
    client_id: str | None = None
    client_secret: str | None = None
    private_key: str | None = None
    signing_algorithm: str = "RS256"
    issuer: str | None = None
    check_issuer: bool = True
    scopes: tuple[str, ...] | None = None
    redirect_uri: str | None = None
    client_metadata_url: str | None = None
    grant: Literal["browser", "client_credentials"] = "browser"
    identity_provider: IdentityProvider | None = None


class ServerInput(Record):
    """A value that the user is asked for when a server starts. Its place is marked `${input:NAME}`."""

    name: str
    description: str
    default: str = ""
    is_secret: bool = False
    options: tuple[str, ...] = ()


class ServerSettings(Record):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    type: Literal["stdio", "http", "sse"] | None = None
    timeout: Seconds = 120
    disabled: bool = False
    oauth: OAuthSettings | None = None
    env_file: str | None = None
    inputs: tuple[ServerInput, ...] = ()

    set_by_swifty: ClassVar = ("inputs",)


class CompactionSettings(Record):
    snip: SnipTiming = "auto"
    threshold: Annotated[float, Meta(gt=0, le=1)] = 0.7
    keep_warm_minutes: Annotated[int, Meta(ge=0, le=120)] = 20


class Hook(Record):
    command: str
    tools: str = "*"
    timeout: Seconds = 60


class HookSettings(Record):
    before_tool: tuple[Hook, ...] = ()
    after_tool: tuple[Hook, ...] = ()
    before_compaction: tuple[Hook, ...] = ()
    stop: tuple[Hook, ...] = ()


class SandboxSettings(Record):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False


class FileSettings(ModelSettings):
    """What a configuration file may hold."""

    models: dict[str, ModelSettings] = field(default_factory=dict)
    fallback_model: str | None = None
    pass_env: tuple[str, ...] = ()
    sandbox: SandboxSettings = SandboxSettings()
    permission_mode: PermissionMode = "default"
    permissions: tuple[PermissionRule, ...] = ()
    mcp_servers: dict[str, ServerSettings] = field(default_factory=dict)
    compaction: CompactionSettings = CompactionSettings()
    hooks: HookSettings = HookSettings()
    verify: str | None = None
    max_continuations: Annotated[int, Meta(ge=0)] = 50
    theme: str | None = None
    keys: dict[str, str] = field(default_factory=dict)


class Config(FileSettings):
    """All layers merged. The model's fields are those of the default model, with its name resolved."""

    # What lower layers chose, latest first. Their keys still need masking, and /model can go back to them.
    overridden_models: tuple[ModelSettings, ...] = ()
    # Named models that a later layer replaced. Their keys go nowhere, but still need masking.
    replaced_models: tuple[ModelSettings, ...] = ()
