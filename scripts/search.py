"""`lmlab search`"""

from pathlib import Path

from lmlab.configs.system import runnable

from .options import Configuring, Device, Json, Out, Reading, Workers
from .results import show_verdict
from .terminal import say, show_json, show_notes, show_table


def search(
    reading: Reading = Reading(),
    *,
    minutes: float | None = None,
    flops: float | None = None,
    workers: Workers = None,
    seed: int | None = None,
    device: Device | None = None,
    out: Out = None,
    json: Json = False,
    configuring: Configuring = Configuring(),
) -> None:
    """Find the tokenizer that gives the best model of a text.

    Parameters
    ----------
    minutes
        For the whole search. Default: 10.
    flops
        In place of --minutes: the budget of each finalist, as in 2e12. It is the same on every machine.
    seed
        Of the starting weights and the order of the text. It never changes the split.
    """
    from lmlab.recipes import search as recipe
    from lmlab.recipes.report.summaries import trials_table

    options = reading.options() | configuring.options()
    result = recipe.search(
        reading.corpus, minutes=minutes, flops=flops, workers=workers, seed=seed, device=device, out=out, **options
    )
    if result and json:
        show_json(result)
    elif result:
        show_table(trials_table(result, is_final=True))
        show_verdict(result.verdict)
        show_notes(result.notes)
        say(f"\nReport:    {Path(result, 'report.html')}\nTokenizer: {Path(result, 'tokenizer')}")
        say(f"Use it:    {runnable(result.pretrain_command)}")
