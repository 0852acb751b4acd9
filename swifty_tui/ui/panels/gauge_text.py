"""The context gauge as lines of text. Every category has its own shade, so none depends on colour."""

from itertools import accumulate, groupby

from textual.content import Content

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.values import Gauge
from swifty_tui.ui.line import spread

SHADES = {
    "system": ("█", "$text-muted"),
    "tools": ("▓", "$secondary"),
    "chat": ("▒", "$primary"),
    "results": ("░", "$primary"),
}
FREE = ("·", "$text-disabled")
TICK = "┊"
SPARKS = "▁▂▃▄▅▆▇█"
COLD_WORTH_SAYING = 10_000  # tokens


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def _urgency(gauge: Gauge) -> str:
    if gauge.pressure >= gauge.force_line:
        return "$error"
    return "$warning" if gauge.pressure >= min(gauge.snip_line, gauge.summary_line) else "$foreground"


def usage(gauge: Gauge) -> Content:
    used = "~" * gauge.estimated + format_tokens(gauge.pressure)
    return Content.assemble((used, "bold"), (f" / {format_tokens(gauge.window)}", "$text-muted"))


def percent(gauge: Gauge) -> Content:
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
    """The whole conversation, scaled to its peak. Each cell shows the highest point that it covers."""
    points = gauge.history
    count = min(len(points), width)
    peaks = [max(points[i * len(points) // count : (i + 1) * len(points) // count]) for i in range(count)]
    top = max(peaks, default=0) + 1
    return Content.styled("".join(SPARKS[peak * len(SPARKS) // top] for peak in peaks), "$primary")


def room(gauge: Gauge) -> Content:
    left = gauge.summary_line - gauge.pressure
    if left <= 0:
        return Content.styled("summary due", _urgency(gauge))
    return Content.assemble(("summary in ", "$text-muted"), format_tokens(left))


def cache(gauge: Gauge, warm: bool) -> Content:
    if gauge.cache_warm_until is None:
        return Content.styled("cache unused", "$text-disabled")
    rate = "" if gauge.cache_hit_rate is None else f", {gauge.cache_hit_rate:.0%} hit"
    return Content.styled(f"cache {'warm' if warm else 'cold'}{rate}", "$text-muted")


def cost(gauge: Gauge) -> Content:
    return Content("" if gauge.cost is None else dollars(gauge.cost))


def resend(gauge: Gauge, warm: bool) -> Content:
    if warm or gauge.cache_warm_until is None or gauge.cold_tokens < COLD_WORTH_SAYING:
        return Content("")
    price = f" for {dollars(gauge.cold_cost)}" if gauge.cold_cost else ""
    return Content.styled(f"resends {format_tokens(gauge.cold_tokens)}{price}", "$warning")


def legend(gauge: Gauge, width: int) -> list[Content]:
    def entry(name: str, width: int) -> Content:
        label = Content.assemble(SHADES[name], (f" {name}", "$text-muted"))
        return spread(label, Content(format_tokens(getattr(gauge, name))), width)

    left = (width - 4) // 2
    pairs = (("system", "tools"), ("chat", "results"))
    return [Content("  ").join([entry(a, left), entry(b, width - left - 2)]) for a, b in pairs]
