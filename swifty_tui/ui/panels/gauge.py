"""The context gauge: a side panel, or one line in a narrow terminal.

Every category has its own shade, so that none is told apart by colour alone.
"""

import time
from itertools import accumulate, groupby

from textual.app import ComposeResult
from textual.content import Content
from textual.timer import Timer

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.events import Event, GaugeChanged
from swifty_tui.protocol.values import Gauge
from swifty_tui.ui.link import listen
from swifty_tui.ui.text import one_line
from swifty_tui.ui.widgets import Panel, TextRows, after_each_layout, spread

SHADES = {
    "system": ("█", "$text-muted"),
    "tools": ("▓", "$secondary"),
    "chat": ("▒", "$primary"),
    "results": ("░", "$primary"),
}
FREE = ("·", "$text-disabled")
TICK = "┊"
SPARKS = "▁▂▃▄▅▆▇█"
RESEND_WARNING_TOKENS = 10_000
MISS_ROWS = 3
TWO_COLUMNS_FROM = 30
TALL_FROM = 30  # in a terminal with fewer rows, the legend is shown only if it has two columns


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def _urgency(gauge: Gauge) -> str:
    if gauge.pressure >= gauge.force_line:
        return "$error"
    return "$warning" if gauge.pressure >= min(gauge.snip_line, gauge.summary_line) else "$foreground"


def _usage(gauge: Gauge) -> Content:
    used = "~" * gauge.estimated + format_tokens(gauge.pressure)
    return Content.assemble((used, "bold"), (f" / {format_tokens(gauge.window)}", "$text-muted"))


def _percent(gauge: Gauge) -> Content:
    return Content.styled(f"{gauge.pressure / max(gauge.window, 1):.0%}", f"bold {_urgency(gauge)}")


def bar(gauge: Gauge, width: int) -> Content:
    def cell(tokens: int) -> int:
        return min(round(tokens * width / max(gauge.window, 1)), width)

    cells: list[tuple[str, str]] = []
    for shade, end in zip(SHADES.values(), accumulate(getattr(gauge, name) for name in SHADES), strict=True):
        cells += [shade] * (max(cell(end), end > 0) - len(cells))
    cells += [FREE] * (width - len(cells))
    position = width
    for line in sorted((gauge.snip_line, gauge.summary_line, gauge.force_line), reverse=True):
        position = min(cell(line), position - 1)  # close lines still get a tick each
        if position >= 0 and line < gauge.window:
            cells[position] = (TICK, "$warning" if gauge.pressure >= line else "$text-muted")
    return Content.assemble(*((glyph * len(list(run)), style) for (glyph, style), run in groupby(cells)))


def sparkline(gauge: Gauge, width: int) -> Content:
    """Draws the context's size over the whole conversation. Each cell shows the peak of its stretch."""
    points = gauge.history
    count = min(len(points), width)
    peaks = [max(points[i * len(points) // count : (i + 1) * len(points) // count]) for i in range(count)]
    top = max(peaks, default=0) + 1
    return Content.styled("".join(SPARKS[peak * len(SPARKS) // top] for peak in peaks), "$primary")


def _room(gauge: Gauge) -> Content:
    left = gauge.summary_line - gauge.pressure
    if left <= 0:
        return Content.styled("summary due", _urgency(gauge))
    return Content.assemble(("summary in ", "$text-muted"), format_tokens(left))


def is_kept_warm(gauge: Gauge) -> bool:
    return (gauge.keeps_warm_until or 0) > time.time()


def _cache(gauge: Gauge, warm: bool) -> Content:
    if gauge.cache_warm_until is None:
        return Content.styled("cache unused", "$text-disabled")
    rate = "" if gauge.cache_hit_rate is None else f", {gauge.cache_hit_rate:.0%} hit"
    state = "cold" if not warm else "kept warm" if is_kept_warm(gauge) else "warm"
    return Content.styled(f"cache {state}{rate}", "$text-muted")


def _cost(gauge: Gauge) -> Content:
    return Content("" if gauge.cost is None else dollars(gauge.cost))


def _resend(gauge: Gauge, warm: bool) -> Content:
    if warm or gauge.cache_warm_until is None or gauge.pressure < RESEND_WARNING_TOKENS:
        return Content("")
    price = f" for {dollars(gauge.cold_cost)}" if gauge.cold_cost else ""
    return Content.styled(f"resends {format_tokens(gauge.pressure)}{price}", "$warning")


def _legend(gauge: Gauge, width: int) -> list[Content]:
    def entry(name: str, width: int) -> Content:
        label = Content.assemble(SHADES[name], (f" {name}", "$text-muted"))
        return spread(label, Content(format_tokens(getattr(gauge, name))), width)

    if width < TWO_COLUMNS_FROM:
        return [entry(name, width) for name in SHADES]
    left = (width - 4) // 2
    pairs = (("system", "tools"), ("chat", "results"))
    return [Content("  ").join([entry(a, left), entry(b, width - left - 2)]) for a, b in pairs]


class GaugeLine(TextRows):
    DEFAULT_CSS = "GaugeLine { padding: 0 1; }"
    _gauge: Gauge | None = None
    _cooling: Timer | None = None
    _warm = False

    def on_mount(self) -> None:
        listen(self, self._follow)
        after_each_layout(self, self._redraw)

    def _follow(self, event: Event) -> None:
        if not isinstance(event, GaugeChanged):
            return
        before, self._gauge = self._gauge, event.gauge
        if before is None or before.cache_warm_until != event.gauge.cache_warm_until:
            seconds = (event.gauge.cache_warm_until or 0) - time.time()
            self._warm = seconds > 0
            if self._cooling:
                self._cooling.stop()
            self._cooling = self.set_timer(seconds, self._go_cold) if self._warm else None
        self._redraw()

    def _go_cold(self) -> None:
        self._warm = False
        self._redraw()

    async def on_click(self) -> None:
        await self.run_action("screen.run('context')")

    def _redraw(self) -> None:
        if self._gauge and self.size.width:
            self.show(*self.draw(self._gauge, self._warm, self.size.width))

    def draw(self, gauge: Gauge, warm: bool, width: int) -> list[Content]:
        left = Content(" ").join([bar(gauge, min(20, width // 4)), _percent(gauge), _usage(gauge)])
        parts = [_resend(gauge, warm) or _room(gauge), _cache(gauge, warm), _cost(gauge)]
        if left.cell_length + sum(part.cell_length + 2 for part in parts) > width:
            del parts[0 if warm and is_kept_warm(gauge) else 1]  # keeping it warm spends money
        return [spread(left, Content("  ").join(filter(None, parts)), width)]


class GaugeDetails(GaugeLine):
    DEFAULT_CSS = "GaugeDetails { height: 7; padding: 0; }"

    def draw(self, gauge: Gauge, warm: bool, width: int) -> list[Content]:
        room = _room(gauge)
        ticks = "summary┊force" if gauge.snip_line >= gauge.window else "snip┊summary┊force"
        has_legend = width >= TWO_COLUMNS_FROM or self.app.size.height >= TALL_FROM
        lines = [
            spread(_usage(gauge), _percent(gauge), width),
            bar(gauge, width),
            Content.styled(ticks.rjust(width), "$text-disabled"),
            *(_legend(gauge, width) if has_legend else ()),
            spread(sparkline(gauge, max(width - room.cell_length - 2, 0)), room, width),
            _cache(gauge, warm),
        ]
        if resend := _resend(gauge, warm):
            lines.append(resend)
        if gauge.last_cache_miss:
            miss = Content.styled(f"last miss: {one_line(gauge.last_cache_miss)}", "$text-muted")
            lines += miss.wrap(width)[:MISS_ROWS]
        return lines


class GaugePanel(Panel):
    def __init__(self) -> None:
        super().__init__("Context")

    def compose(self) -> ComposeResult:
        yield from (self.heading, GaugeDetails(Content.styled("counting…", "$text-muted")))

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, GaugeChanged):
            self.heading.set_note(_cost(event.gauge).plain)
