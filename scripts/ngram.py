"""`lmlab ngram`"""

from pathlib import Path

from .options import Configuring, Json, Out, Reading, TokenizerName
from .results import show_run
from .terminal import say, show_json


def ngram(
    reading: Reading = Reading(),
    *,
    order: int | None = None,
    smoothing: str | None = None,
    k: float | None = None,
    tokenizer: TokenizerName = None,
    arpa: Path | None = None,
    out: Out = None,
    json: Json = False,
    configuring: Configuring = Configuring(),
) -> None:
    """Make a count model, and score it.

    Parameters
    ----------
    order
        The n of the n-grams. Default: the best on validation, else 3.
    smoothing
        none, add-k, backoff, interpolate or kneser-ney (default).
    k
        What add-k adds to every count. Default: 1.
    arpa
        Also write the model to this file, for KenLM.
    """
    from lmlab.recipes.count import count

    options = reading.options() | configuring.options()
    result = count(
        reading.corpus, order=order, smoothing=smoothing, k=k, tokenizer=tokenizer, out=out, arpa=arpa, **options
    )
    if json:
        return show_json(result)
    kinds = ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(result.ngrams or (), 1))
    say(f"Counted {result.rows:,} rows, and found {kinds}.")
    return show_run(result)
