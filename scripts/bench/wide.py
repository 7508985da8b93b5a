"""Every interface, on a small input and a large one: `make bench-wide`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cyclopts

from lmlab.recipes.base.formatting import duration
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.load import get_tokenizer, load_model
from lmlab.recipes.report.table import Table
from lmlab.recipes.sampling.generate import Decoding, generations
from lmlab.tokenizer.spec import SAMPLE_BYTES, parse_spec
from lmlab.tokenizer.train import train_tokenizer

from .harness import measure, scratch, start
from .scale import write_text

Timings = Iterator[tuple[str, float]]
_REPO = "lab/history"


@dataclass(frozen=True)
class Inputs:
    megabytes: float  # of documents of about 200 bytes
    vocabulary: int
    context_tokens: int
    commits: int
    typed_characters: int  # in a prompt, or a box of the page


SIZES = {"Small": Inputs(0.2, 1024, 128, 10, 50), "Large": Inputs(20, 50_000, 1024, 1000, 20_000)}


def _seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def commands(inputs: Inputs, typed: str) -> Timings:
    """In an order in which each finds what the earlier ones made."""
    text, bpe = ("--corpus", "text.txt"), f"bpe:{inputs.vocabulary}"
    training = ("--tokenizer", bpe, "--set", f"model.context_tokens={inputs.context_tokens}", "--steps", 10)
    lines: dict[str, tuple[object, ...]] = {
        "data": ("data", *text),
        "tokenizer train": ("tokenizer", "train", bpe, *text, "--out", "bpe"),
        "tokenizer show": ("tokenizer", "show", typed, *text),
        "tokenizer stats": ("tokenizer", "stats", *text),
        "ngram": ("ngram", *text, "--tokenizer", bpe, "--out", "counts"),
        "compare --models ngram": ("compare", *text, "--models", "ngram", "--out", "compared"),
        "pretrain --steps 10": ("pretrain", *text, *training, "--out", "gpt2"),
        "pretrain, finished": ("pretrain", *text, *training, "--out", "gpt2"),
    }
    for model in ("counts", "gpt2"):
        lines |= {f"{name} {model}": (name, model) for name in ("score", "probe")}
        lines |= {f"{name} {model}": (name, model, typed) for name in ("next", "generate")}
    lines |= {f"hub {words[0]}": ("hub", *words) for words in (("list",), ("log", _REPO), ("push", "gpt2", _REPO))}
    lines |= {f"hub {words[0]}": ("hub", *words) for words in (("tag", _REPO, "new"), ("pull", _REPO), ("verify",))}
    return ((f"lmlab {name}", measure(*line).seconds) for name, line in lines.items())


def tokenizers(inputs: Inputs) -> Timings:
    """Training on up to 16 MB, and encoding up to 2 MB beside the stock library."""
    corpus = read_corpus("text.txt")
    train, held_out = ([d.text for d in corpus.sample("train", size)] for size in (SAMPLE_BYTES, 2_000_000))
    for name in ("bpe", "word", "unigram", "wordpiece", "bpe+phrases", "bpe+case", "bpe+digits3"):
        spec, started = parse_spec(name, inputs.vocabulary), time.perf_counter()
        assert spec
        tokenizer = train_tokenizer(spec, train)
        yield f"Train {name}", time.perf_counter() - started
        yield f"Encode by {name}", _seconds(lambda: list(tokenizer.encode_all(held_out)), 1)  # noqa: B023
        yield f"Encode by {name}, stock encode_batch", _seconds(partial(tokenizer.backend.encode_batch, held_out), 1)


def server() -> Timings:
    from huggingface_hub import HfApi

    with start("hub", "serve", "--port", 0) as process:
        try:
            assert process.stdout
            _, endpoint, token = (process.stdout.readline().strip().partition("=")[2] for _ in range(3))
            client = HfApi(endpoint, token)
            calls: dict[str, Callable[[], object]] = {
                "model_info": partial(client.model_info, _REPO),
                "list_repo_commits": partial(client.list_repo_commits, _REPO),
                "upload_file": lambda: client.upload_file(
                    path_or_fileobj=str(time.time()).encode(), path_in_repo="now", repo_id=_REPO
                ),
                "snapshot_download": lambda: client.snapshot_download(_REPO, cache_dir=str(time.time())),
            }
            yield from ((f"Server: {name}", _seconds(call)) for name, call in calls.items())
        finally:
            process.terminate()


def generation() -> Timings:
    """100 tokens drawn from the whole vocabulary. Ours stops at an end marker, so it draws several texts."""
    import torch

    model: Any = load_model("gpt2")

    def draw() -> int:
        return sum(len(list(each)) for each in generations(model, "", Decoding(max_tokens=100), samples=5, seed=0))

    yield "Python: 100 tokens by generations", 100 / draw() * _seconds(draw)
    ids = torch.tensor([[model.start_id]], device=model.network.device)
    stock = partial(model.network.generate, ids, do_sample=True, top_k=0, max_length=101, eos_token_id=None)
    yield "Python: 100 tokens by the stock model.generate", _seconds(stock)


def views(typed: str) -> Timings:
    """The server's part of each, with models and tokenizers already loaded."""
    import numpy as np

    from lmlab.recipes.review import draw_ballot

    from ..page import counts_tab, models_tab, parts, tokenizers_tab

    load = parts.kept_fresh(load_model)
    tokenizers = parts.kept_fresh(partial(get_tokenizer, corpus=read_corpus("text.txt")))
    calls: dict[str, Callable[[], object]] = {
        "Tokenizers": partial(tokenizers_tab.view, tokenizers, "text", typed, "word,char,bpe"),
        "Counts": partial(counts_tab.view, typed, typed[:9], "line", "char", "kneser-ney", 6, 1, False, 1, 0, 0),
        "Models, the list": partial(models_tab.model_names, Path()),
        "Models": partial(models_tab.view, load, ["gpt2", "counts"], typed, 0.8, 0),
        "Blind review": partial(draw_ballot, Path("compared"), np.random.default_rng(0), load),
    }
    return ((f"Page: {name}", _seconds(call, repeats=5)) for name, call in calls.items())


def _fill_hub(commits: int) -> None:
    with Hub().repo(_REPO).changing(create=True) as change:
        for number in range(commits):
            Path("note").write_text(str(number))
            commit = change.commit({"note": change.store(Path("note"))}, f"Note {number}")
            change.add_ref("tags", f"note-{number}", commit["id"])


def timings(inputs: Inputs) -> Timings:
    with scratch():
        write_text(Path("text.txt"), inputs.megabytes, words_per_document=26)
        _fill_hub(inputs.commits)
        typed = Path("text.txt").read_text().replace("<|endoftext|>\n", "")[: inputs.typed_characters]
        yield "lmlab --help", _seconds(lambda: start("--help").communicate())
        for part in (commands(inputs, typed), tokenizers(inputs), server(), generation()):
            yield from part
        yield from views(typed)


def main() -> None:
    small, large = (dict(timings(inputs)) for inputs in SIZES.values())
    rows = [[name, duration(small[name]), duration(large[name])] for name in small]
    print(Table(["Work", *SIZES], rows).markdown())


if __name__ == "__main__":
    cyclopts.run(main)
