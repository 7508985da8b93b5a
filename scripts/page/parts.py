"""What the tabs share. Users' text reaches the page only through the templates, which escape it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import gradio as gr
from markupsafe import Markup

from lmlab.configs.errors import UserError
from lmlab.recipes.base.model import LanguageModel
from lmlab.recipes.load import locate
from lmlab.recipes.report.pages import part
from lmlab.recipes.report.table import with_code
from lmlab.recipes.sampling.generate import Generation
from lmlab.tokenizer.spec import is_kind

Loaded = TypeVar("Loaded")
LONGEST_TEXT = 20_000  # characters in one box

Loader = Callable[[str], LanguageModel]


def kept_fresh(load: Callable[[str], Loaded]) -> Callable[[str], Loaded]:
    """Remembers what `load` gave for a name, until the files of that name change."""
    remembered = functools.lru_cache(maxsize=16)(lambda name, _: load(name))

    def stamp(name: str) -> object:
        path = Path(name).expanduser()
        place = None if is_kind(name) else locate(name) if "/" in name and not path.is_file() else path
        files = [place, *place.glob("*"), *place.glob("model/*")] if isinstance(place, Path) and place.exists() else []
        return frozenset((file, file.stat().st_mtime_ns) for file in files)

    return lambda name: remembered(name, stamp(name))


class Dial(NamedTuple):
    """A slider. Its box takes anything that is typed, so its value is checked here."""

    label: str
    least: float
    most: float
    step: float

    def slider(self, value: float) -> gr.Slider:
        return gr.Slider(self.least, self.most, value=value, step=self.step, label=self.label)

    def read(self, value: object) -> float:
        is_whole = self.step == 1
        if not isinstance(value, int | float) or not self.least <= value <= self.most or (is_whole and value % 1):
            kind = "a whole number" if is_whole else "a number"
            raise UserError(f"{self.label}: give {kind} from {self.least:g} to {self.most:g}.")
        return value

    def whole(self, value: object) -> int:
        return int(self.read(value))


SEED, TEMPERATURE = Dial("Seed", 0, 20, 1), Dial("Temperature", 0, 2, 0.1)


def alert(error: Exception) -> Markup:
    return Markup('<p role="alert">{}</p>').format(with_code(error))


def generated(generation: Generation, most_tokens: int) -> Markup:
    text = "".join(generation)
    reasons = {
        "end marker": "the model ended the text",
        "length limit": f"it reached the limit of {most_tokens} tokens",
        "unseen context": "the model has never seen this context",
    }
    limit = f" The limit is {most_tokens} tokens." if generation.stop != "length limit" else ""
    return part("sample", generation.prompt, text) + note(f"Stopped: {reasons[generation.stop]}.{limit}")


def note(text: str) -> Markup:
    return Markup('<p class="lm-note">{}</p>').format(with_code(text))


def heading(text: str) -> Markup:
    return Markup('<h4 class="lm-heading">{}</h4>').format(text)


def columns(cells: Sequence[Markup]) -> Markup:
    return Markup('<div class="lm-columns">{}</div>').format(
        Markup().join(Markup("<div>{}</div>").format(c) for c in cells)
    )


def output() -> gr.HTML:
    return gr.HTML(padding=False, apply_default_css=False)


def live(on: Callable[..., Any], view: Callable[..., Markup], inputs: Sequence[Any], shown: gr.HTML) -> None:
    """Redraw `shown` `on` an event, or show the user's mistake in its place. Events during a redraw count as one."""

    def guarded(*values: object) -> str:
        try:
            if any(isinstance(value, str) and len(value) > LONGEST_TEXT for value in values):
                raise UserError(f"The page takes {LONGEST_TEXT:,} characters at most. The command line takes more.")
            return str(view(*values))
        except (UserError, OSError) as error:
            return str(alert(error))

    # Gradio's own checks would show a bare "Error".
    on(guarded, list(inputs), shown, trigger_mode="always_last", show_progress="minimal", preprocess=False)
