"""Every size that the context rules use, derived from the window."""

SPILL_CHARS = 50_000
ROUND_CHARS = 200_000
MARKER_WORTH_CHARS = 500
RECENT_TOKENS = 10_000
TAIL_MESSAGES = 5
ECONOMY_FLOOR_TOKENS = 20_000
CHEAP_REWRITE_TOKENS = 10_000
# Base64 makes this 20 MB, the smallest request limit among the large providers.
IMAGE_BYTES = 15_000_000


class Budget:
    def __init__(self, window: int, threshold: float = 0.7) -> None:
        self.window = window
        self.threshold = threshold
        self.summary_reserve = min(20_000, window // 8)
        self.summary_words = min(2_000, self.summary_reserve // 4)
        self.snip_line = int(threshold * window)
        self.summary_line = int(window - self.summary_reserve - min(13_000, window / 10))
        self.force_line = window - self.summary_reserve - min(3_000, window // 32)
        self.spill_tokens = window // 8
        self.round_tokens = window // 3
        self.protected_tokens = window // 4
        self.pin_tokens = window // 8
        self.discovered_tool_tokens = window // 8
        self.listing_tokens = min(1_400, window // 32)  # for deferred tools' names, and again for skills
        # A snip at the snip line must free this much, or it would soon have to be repeated.
        self.relief_tokens = self.snip_line // 8
        self.stale_is_enough_below = self.snip_line * 3 // 4
        # One deep cut of documents breaks the cache once, and shallow ones would break it often.
        self.document_snip_target = self.snip_line // 4

    def restore_tokens(self, fixed_tokens: int) -> int:
        """The most that a summary may leave behind, so that the next is not due at once."""
        return (self.summary_line - fixed_tokens) // 2
