"""`lmlab compare`"""

from pathlib import Path

from lmlab.configs.parsing import assignments, split_commas
from lmlab.configs.system import runnable

from .options import COMPARED, Budgeting, By, Configuring, Json, Out, Push, Reading, Tokenizers, Workers
from .results import show_verdict
from .terminal import say, show_json, show_notes, show_table


def compare(
    reading: Reading = Reading(),
    *,
    tokenizers: Tokenizers = COMPARED,
    models: str = "gpt2",
    budgets: int | None = None,
    seeds: int = 1,
    by: By = None,
    workers: Workers = None,
    match: str | None = None,
    sweep: tuple[str, ...] = (),
    out: Out = None,
    push: Push = True,
    json: Json = False,
    budgeting: Budgeting = Budgeting(),
    configuring: Configuring = Configuring(),
) -> None:
    """Train models for each tokenizer at several budgets, and rank them.

    Parameters
    ----------
    models
        gpt2 (default), ngram, or both with a comma between them.
    budgets
        How many, each four times the last. Default: 3, up to the main budget. Any more lie above it.
    seeds
        How many times to train each GPT-2.
    match
        What every model gets as much of: flops (default), text, steps or time.
    sweep
        Values to try for each tokenizer, as in --sweep train.lr=0.01,0.02. May be repeated.
    """
    from lmlab.recipes import compare as recipe
    from lmlab.recipes.report.summaries import comparison_parts, summary_table

    result = recipe.compare(
        reading.corpus,
        tokenizers=tokenizers,
        models=models,
        budgets=budgets,
        seeds=seeds,
        by=by,
        workers=workers,
        sweep={key: split_commas(values) for key, values in assignments(sweep).items()},
        match=match,
        out=out,
        push=push,
        **(reading.options() | budgeting.options() | configuring.options()),
    )
    if result and json:
        show_json(result)
    elif result:
        show_table(summary_table(result), comparison_parts(result))
        show_verdict(result.verdict)
        show_notes(result.notes)
        say(f"\nReport:        {Path(result, 'report.html')}")
        if pushed := [row.hub_id for row in result.rows if row.hub_id]:
            say(f"Local hub:     {', '.join(pushed)}")
        if result.next_command:
            say(f"Larger budget: {runnable(result.next_command)}")
