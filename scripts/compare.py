"""`lmlab compare`"""

from pathlib import Path

from lmlab.configs.parsing import assignments, split_commas

from .options import COMPARED, Budgeting, Configuring, Json, Out, Push, Reading, Tokenizers
from .results import show_verdict
from .terminal import say, show_json, show_notes, show_table


def compare(
    reading: Reading = Reading(),
    *,
    tokenizers: Tokenizers = COMPARED,
    models: str = "gpt2",
    seeds: int = 1,
    match: str | None = None,
    sweep: tuple[str, ...] = (),
    out: Out = None,
    push: Push = True,
    json: Json = False,
    budgeting: Budgeting = Budgeting(),
    configuring: Configuring = Configuring(),
) -> None:
    """Train a model for each tokenizer under one budget, and rank them.

    Parameters
    ----------
    models
        gpt2 (default), ngram, or both with a comma between them.
    seeds
        How many times to train each GPT-2.
    match
        What every model gets as much of as the first: flops (default), text, steps or time.
    sweep
        Values to try for each tokenizer, as in --sweep train.lr=0.01,0.02. May be repeated.
    """
    from lmlab.recipes import compare as recipe
    from lmlab.recipes.report.columns import comparison_table

    result = recipe.compare(
        reading.corpus,
        tokenizers=tokenizers,
        models=models,
        seeds=seeds,
        sweep={key: split_commas(values) for key, values in assignments(sweep).items()},
        match=match,
        out=out,
        push=push,
        **(reading.options() | budgeting.options() | configuring.options()),
    )
    if json:
        return show_json(result)
    show_table(comparison_table(result))
    show_verdict(result.verdict)
    show_notes(result.notes)
    if pushed := [row.hub_id for row in result.rows if row.hub_id]:
        say(f"\nOn the local hub: {', '.join(pushed)}")
    return say(f"\nReport: {Path(result.folder, 'report.html')}")
