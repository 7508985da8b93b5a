"""`lmlab next`"""

from typing import Any

from ..recipes.figures import percent
from ..recipes.report.table import Table
from .options import Device, FreeText, Json, Model
from .terminal import bar, say, show_json, show_table


def next_(
    model: Model,
    context: FreeText = "",
    /,
    *,
    top: int = 10,
    rows: bool = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Show what a model expects after some text.

    Parameters
    ----------
    top
        How many candidates. Default: 10.
    rows
        For a count model, also list every context and target in its training text.
    """
    from ..recipes.load import load_model
    from ..recipes.report.inside import bracketed
    from ..recipes.sampling.next_token import next_tokens, training_rows
    from ..tokenizer.view import visible

    loaded = load_model(model, device)
    listing = training_rows(loaded) if rows else iter(())
    view = next_tokens(loaded, context, top)
    if json:
        return show_json(view | ({"rows": list(listing)} if rows else {}))
    number = 0
    for number, row in enumerate(listing, 1):
        print(f"{number:>4}  {bracketed(row['context'])} → {visible(row['target'])}")
    say(("\n" if number else "") + f"After {bracketed(view['context'][-12:])}", "bold")
    return _show_candidates(view) if view["candidates"] else say(view["reason"])


def _show_candidates(view: dict[str, Any]) -> None:
    from ..recipes.report.inside import bracketed, occurrences_table
    from ..tokenizer.view import visible

    counted = "matches" in view
    lines = [
        [
            visible(c["token"]),
            percent(c["probability"]),
            *([f"{c['count']}/{view['matches']}"] if counted else []),
            bar(c["probability"]),
        ]
        for c in view["candidates"]
    ]
    header = ["Token", "Probability", *["Count"] * counted, ""]
    show_table(Table(header, lines, prose=(0, len(header) - 1)))
    say(f"Entropy: {view['entropy_bits']:.2f} bits.")
    if counted and view["matched"] != view["context"]:
        say(f"That context was never seen, so the counts are after {bracketed(view['matched'])}.")
    if counted and view["matches"]:
        show_table(occurrences_table(view["candidates"]))
