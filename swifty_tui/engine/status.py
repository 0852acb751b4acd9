"""What the header and /status show."""

from contextlib import suppress
from pathlib import Path

from swifty_tui.base.paths import repository_root, with_tilde
from swifty_tui.context.context import Context
from swifty_tui.engine.workspace import Workspace
from swifty_tui.protocol.values import Status


def read_status(workspace: Workspace, context: Context) -> Status:
    settings, info, _ = context.model
    learned = context.budget.window < info.window
    return Status(
        project=workspace.clean(str(workspace.project)),
        branch=_branch(workspace.project),
        conversation_id=context.conversation.id,
        log_path=workspace.clean(with_tilde(context.conversation.log.path)),
        mode=workspace.permissions.mode,
        model=settings.model,
        base_url=settings.base_url and workspace.clean(settings.base_url),
        window=context.budget.window,
        window_source="learned from a rejection" if learned else info.window_source,
        named_models=tuple(workspace.config.models),
        instruction_files=tuple(file.path for file in workspace.extensions.instructions),
        scripted=workspace.launch.scripted,
    )


def _branch(project: Path) -> str:
    """Read from the repository's files, which is quicker than git and runs nothing."""
    with suppress(OSError, ValueError):
        git = (repository_root(project) or project) / ".git"
        if git.is_file():  # a linked worktree or a submodule
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        if (git / "HEAD").is_file():
            head = (git / "HEAD").read_text().strip()
            return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:8]
    return ""
