"""The program behind `swifty-tui login`. It runs litellm's device flow, which prints what to do."""

import sys

from swifty_tui.llm.child.patches import load_litellm


def sign_in(provider: str) -> None:
    load_litellm()
    from litellm.llms.chatgpt.authenticator import Authenticator as ChatGPT
    from litellm.llms.github_copilot.authenticator import Authenticator as Copilot

    (ChatGPT if provider == "chatgpt" else Copilot)().get_access_token()


if __name__ == "__main__":
    try:
        sign_in(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # litellm has a class of error for each provider and each step
        sys.exit(str(error).partition("\n")[0])
