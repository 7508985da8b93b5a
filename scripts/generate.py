"""`lmlab generate`"""

from .options import Device, FreeText, Json, Model
from .terminal import say, show_json, show_table, stderr


def generate(
    model: Model,
    prompt: FreeText = "",
    /,
    *,
    max_tokens: int = 200,
    greedy: bool = False,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    samples: int = 1,
    raw: bool = False,
    trace: bool = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Continue a prompt.

    Parameters
    ----------
    max_tokens
        The length limit. Default: 200.
    greedy
        Always take the likeliest token.
    temperature
        Below 1 is more careful, above 1 wilder. Default: the model's own, which is 0.8, or 1 for a count model.
    top_k
        Draw from this many of the likeliest tokens; 0 is all. Default: the model's own: 50, or all for a count model.
    top_p
        Draw from the fewest likeliest tokens that hold this much probability.
    seed
        The same seed gives the same text.
    samples
        How many continuations.
    raw
        Leave out the model's chat template.
    trace
        Show each step's context, token and probability.
    """
    from lmlab.recipes.load import load_model
    from lmlab.recipes.report.inside import trace_table
    from lmlab.recipes.sampling.generate import Decoding, as_question, generations

    decoding = Decoding.asked(max_tokens, greedy, temperature=temperature, top_k=top_k, top_p=top_p)
    loaded = load_model(model, device)
    drawn = generations(
        loaded, prompt if raw else as_question(loaded, prompt), decoding(loaded.sampling), samples, seed
    )
    if json:
        return show_json([generation.finished(trace) for generation in drawn])
    for generation in drawn:
        say(generation.prompt, "bold", end="")
        for text in generation:
            say(text, end="")
        say()
        if trace:
            show_table(trace_table(generation.trace()))
        say(f"[Stopped: {generation.stop}]", "dim", stderr)
    return None
