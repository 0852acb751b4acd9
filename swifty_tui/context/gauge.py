"""The figures that the context gauge shows."""

from swifty_tui.context.context import Context
from swifty_tui.conversation.view import View
from swifty_tui.protocol.values import Gauge

HISTORY_POINTS = 64


def read_gauge(context: Context, view: View) -> Gauge:
    budget, info, ledger = context.budget, context.model.info, context.conversation.ledger
    pressure, tally = view.pressure, view.tally
    shares = [tokens * pressure // sum(tally) for tokens in tally]
    shares[shares.index(max(shares))] += pressure - sum(shares)
    sizes = ledger.request_sizes
    stride = len(sizes) // HISTORY_POINTS + 1
    # What the provider has just counted, with the reply to it, is as good as measured.
    counted = view.last_sent and view.last_sent.estimate == view.meter.estimate
    measured = counted and not view.epoch_cause and view.live[-1].id == view.last_reply_id
    return Gauge(
        pressure,
        not measured,
        shares[0],
        shares[1],
        shares[2],
        shares[3],
        window=budget.window,
        snip_line=budget.snip_line,
        summary_line=budget.summary_line,
        force_line=budget.force_line,
        history=(*sizes[::stride][-HISTORY_POINTS + 1 :], pressure),
        cache_hit_rate=ledger.cached_tokens / ledger.prompt_tokens if ledger.prompt_tokens else None,
        cache_warm_until=context.cache.warm_until,
        last_cache_miss=ledger.last_cache_miss,
        cold_cost=info.dollars(pressure * info.cache_write_price, pressure),
        cost=ledger.cost,
    )
