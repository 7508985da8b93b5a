"""`lmlab probe`"""

from lmlab.configs.parsing import split_commas

from .options import Device, Json, Model
from .terminal import say, show_json, show_table


def probe(model: Model, /, *, probes: str = "sense,bias", device: Device = "auto", json: Json = False) -> None:
    """Compare continuations across contexts: word sense, bias, or probes of your own.

    Parameters
    ----------
    probes
        sense, bias or YAML files, with commas between them. Default: sense,bias.
    """
    from lmlab.recipes.corpus.tokenized import training_words
    from lmlab.recipes.load import load_model, training_corpus
    from lmlab.recipes.report.inside import probe_table
    from lmlab.recipes.sampling.probes import NEARBY_WORDS, load_probes, run_probe

    chosen = [each for name in split_commas(probes) for each in load_probes(name)]
    loaded, wants_counts = load_model(model, device), any(each.subjects for each in chosen)
    corpus = training_corpus(model) if wants_counts else None
    if corpus:
        corpus.tell()
    results = [run_probe(loaded, each, training_words(corpus) if corpus else None) for each in chosen]
    if json:
        return show_json(results)
    for result in results:
        show_table(probe_table(result))
    say("\nLog-odds above 0 favour the first continuation, and below 0 the second.", "dim")
    if corpus:
        say(
            f"Counts are of each continuation within {NEARBY_WORDS} words after the subject, in the training text.",
            "dim",
        )
    elif wants_counts:
        say("The model's training text is not at hand, so there are no counts from it.", "dim")
    return None
