"""`lmlab score`"""

from lmlab.configs.errors import no_effect

from .options import By, Device, Json, Model, Reading
from .results import show_overlap
from .terminal import say, show_json, show_table


def score(
    *models: Model,
    pairs: str | None = None,
    split: str | None = None,
    by: By = None,
    reference: str | None = None,
    stride: int | None = None,
    device: Device = "auto",
    json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Score models on the same text, on one scale.

    Parameters
    ----------
    pairs
        Score only the continuations in this file of prompts and continuations.
    split
        train, validation, test or all. Default: the test split if there is one, less any text that a model has seen.
    reference
        The tokenizer that counts the text: a kind such as bpe, a folder or a hub id. Default: the first lmlab model's.
    stride
        How far windows slide. Default: half the context.
    """
    from lmlab.recipes import score as recipe

    options = reading.options()
    if options.pop("split") is False:
        raise no_effect("split", "scoring trains nothing; --split all scores all of the text")
    scores = recipe.score(
        *models,
        corpus=reading.corpus,
        pairs=pairs,
        split=split,
        by=by,
        reference=reference,
        stride=stride,
        device=device,
        **options,
    )
    if json:
        return show_json(scores)
    say(f"Scored {scores[0].scored}.")
    show_table(*recipe.score_tables(scores, by))
    for found in scores:
        if found.overlap_unknown:
            say(f"The text was not checked against the training text of {found.model}: it has moved or changed.")
    return show_overlap({found.model: found.overlap for found in scores if found.overlap})
