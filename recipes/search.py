"""The search: screen kinds and options cheaply, race the best at the full budget, and then walk along the sizes."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.schema import Settings

from .corpus.tokens import vocabulary_for
from .intake import Arguments, CorpusArgument, corpus_for
from .load import TokenizerArgument
from .pretrain import GPT2
from .progress import listener
from .report.findings import search_verdict
from .report.pages import write_search_report
from .runs.folder import is_finished, open_run, read_search
from .runs.migration import run_folder
from .runs.results import Search
from .runs.spec import FROM_PYTHON, command_line
from .stages.cards import save_tokenizer
from .stages.grid import check_held_out, check_racing
from .stages.race import Candidate, Race
from .stages.starting import with_edits
from .training.workers import Workers, serve

SECTIONS = GPT2.sections
DEFAULT_MINUTES = 10
FAMILIES = (
    *(kind + options for kind in ("bpe", "unigram") for options in ("", "+case", "+phrases", "+case+phrases")),
    *("bpe+digits1", "wordpiece", "word", "char"),
)
_FINALISTS = 2  # beside the default
_MOST_SIZE_STEPS = 4
_WIDEST_ROUND = 4  # of long runs


def search(
    corpus: CorpusArgument = None,
    *,
    minutes: float | None = None,
    flops: float | None = None,
    workers: int | None = None,
    seed: int | None = None,
    context_bytes: int | None = None,
    device: str | None = None,
    reference: TokenizerArgument | None = None,
    stride: int | None = None,
    config: str | Path = "default",
    preset: str | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    documents: str | None = None,
    text_field: str | Sequence[str] | None = None,
    files: str | Sequence[str] | None = None,
    ignore: bool | None = None,
    group_by: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    held_out: float | None = None,
    split: bool | None = None,
) -> Search | None:
    """Find the tokenizer that gives the best model of a text. The same call resumes a search, or reports it.

    The options are those of `lmlab search`, and `pretrain` explains the shared ones.

    Args:
        minutes: For the whole search. Default: 10.
        flops: In place of `minutes`: the budget of each finalist, which is the same on every machine.
        workers: How many runs to train at a time. Default: one for each core.

    Returns:
        The result, whose `best` names the tokenizer. Under a launcher, only the first rank has one.
    """
    given, started = Arguments(locals()), time.monotonic()
    settings = with_edits(given.settings("search", SECTIONS))
    check_racing(settings)
    if settings.tokenizer != Settings().tokenizer:
        raise UserError("A search chooses the tokenizer. To rank some of your own, use `lmlab compare`.")
    if serve():
        return None

    with Workers(workers, _WIDEST_ROUND, settings) as team:
        text = corpus_for(settings, given.texts)
        check_held_out(text)
        race = Race(GPT2, settings, text, team)
        default = Candidate(FAMILIES[0], settings.model.vocabulary or vocabulary_for(text))
        whole = race.spec(default, settings)
        name = whole.named(SECTIONS, "search")
        folder = run_folder(out, name)
        with open_run(folder, whole.shared_identity("search", SECTIONS), text.files) as run:
            if is_finished(folder):
                listener().note(f"{folder} is finished, and this is its result. To start afresh, give another --out.")
                return read_search(folder)
            run.begin(settings, run.identity)
            families = race.distinct([default._replace(family=family) for family in FAMILIES])
            race.begin(folder, default, 60 * (settings.train.minutes or DEFAULT_MINUTES), time.monotonic() - started)

            best = _best(race, default, families)

            result = race.result(best, default, _pretrain_command)
            result.name, result.command = name, command_line("search", settings, SECTIONS, out=out)
            result.verdict = search_verdict(result)
            save_tokenizer(race.spec(best).data.tokenizer, text, folder / "tokenizer")
            write_search_report(result)
            run.finish(result)
    return result


def _pretrain_command(settings: Settings) -> str:
    if settings.corpus.source == FROM_PYTHON:
        return f'lmlab.pretrain(texts, tokenizer="{settings.tokenizer}")'
    return command_line("pretrain", settings, (*SECTIONS, "tokenizer"))


def _best(race: Race, default: Candidate, families: Sequence[Candidate]) -> Candidate:
    """A cheap run orders kinds and options of one size well. It flatters large sizes, so it never judges those."""
    screened = race.run("Trying kinds and options on a quarter of the budget", families, rung=-1)
    finalists = [default, *[family for family in screened if family != default][:_FINALISTS]]
    race.run("Racing the best of them on the whole budget", finalists)
    for _ in range(_MOST_SIZE_STEPS):
        if not (sizes := race.untried(race.leader.neighbours())):
            break
        race.run(f"Trying other sizes than {race.leader}", sizes)
        if not race.has_time_left:
            break
    return race.leader
