"""`lmlab pretrain`"""

from lmlab.recipes.training.ranks import leave_launcher

from .options import Budgeting, Configuring, Json, Out, Push, Reading, TokenizerName
from .results import show_loading, show_run
from .terminal import show_json


def pretrain(
    reading: Reading = Reading(),
    *,
    tokenizer: TokenizerName = None,
    model: str | None = None,
    init_from: str | None = None,
    pairs: str | None = None,
    out: Out = None,
    push: Push = True,
    json: Json = False,
    budgeting: Budgeting = Budgeting(),
    configuring: Configuring = Configuring(),
) -> None:
    """Train a tokenizer and a small GPT-2, and score them.

    Parameters
    ----------
    model
        The config.json of any causal language model, such as a small Llama. Default: GPT-2.
    init_from
        Continue this model. With no corpus, it trains longer on its own text.
    pairs
        With --init-from: train on the continuations in this file of prompts and continuations.
    """
    from lmlab.recipes import pretrain as recipe

    options = reading.options() | budgeting.options() | configuring.options()
    result = recipe.pretrain(
        reading.corpus,
        tokenizer=tokenizer,
        model=model,
        init_from=init_from,
        pairs=pairs,
        out=out,
        push=push,
        **options,
    )
    leave_launcher()
    if result and json:
        show_json(result)
    elif result:
        show_run(result)
        show_loading(result)
