"""`lmlab next`"""

from typing import TYPE_CHECKING

from lmlab.recipes.base.formatting import percent
from lmlab.recipes.report.table import Table

from .options import Device, FreeText, Json, Model
from .terminal import bar, say, show_json, show_table

if TYPE_CHECKING:
    from lmlab.recipes.sampling.next_token import NextTokens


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
    from lmlab.recipes.load import load_model
    from lmlab.recipes.report.inside import bracketed
    from lmlab.recipes.sampling.next_token import next_tokens, training_rows
    from lmlab.tokenizer.view import visible

    loaded = load_model(model, device)
    listing = training_rows(loaded) if rows else iter(())
    view = next_tokens(loaded, context, top)
    if json:
        return show_json(view | ({"rows": list(listing)} if rows else {}))
    number = 0
    for number, row in enumerate(listing, 1):
        print(f"{number:>4}  {bracketed(row.context)} → {visible(row.target)}")
    say(("\n" if number else "") + f"After {bracketed(view.context[-12:])}", "bold")
    return _show_candidates(view) if view.candidates else say(str(view.reason))


def _show_candidates(view: "NextTokens") -> None:
    from lmlab.recipes.report.inside import bracketed, occurrences_table
    from lmlab.tokenizer.view import visible

    counted = view.matched is not None
    lines = [
        [
            visible(c.token),
            percent(c.probability),
            *([f"{c.count}/{view.matches}"] if counted else []),
            bar(c.probability),
        ]
        for c in view.candidates
    ]
    header = ["Token", "Probability", *["Count"] * counted, ""]
    show_table(Table(header, lines, prose=(0, len(header) - 1)))
    say(f"Entropy: {view.entropy_bits:.2f} bits.")
    if view.matched is not None and view.matched != view.context:
        say(f"That context was never seen, so the counts are after {bracketed(view.matched)}.")
    if counted and view.matches:
        show_table(occurrences_table(view.candidates))
