"""What the tabs share. Users' text reaches the page only through the templates, which escape it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import gradio as gr
from markupsafe import Markup

from lmlab.configs.errors import UserError
from lmlab.recipes.base.model import LanguageModel
from lmlab.recipes.load import load_model
from lmlab.tokenizer.spec import TokenizerError

Arguments = ParamSpec("Arguments")
LONGEST_TEXT = 20_000  # characters in one box

Loader = Callable[[str], LanguageModel]


def model_loader(device: str) -> Loader:
    return functools.lru_cache(maxsize=8)(functools.partial(load_model, device=device))


def note(text: str) -> Markup:
    return Markup('<p class="lm-note">{}</p>').format(text)


def heading(text: str) -> Markup:
    return Markup('<h4 class="lm-heading">{}</h4>').format(text)


def columns(cells: Sequence[Markup]) -> Markup:
    return Markup('<div class="lm-columns">{}</div>').format(
        Markup().join(Markup("<div>{}</div>").format(c) for c in cells)
    )


def output() -> gr.HTML:
    return gr.HTML(padding=False, apply_default_css=False)


def explaining(view: Callable[Arguments, Markup]) -> Callable[Arguments, str]:
    """Show a user's mistake in place of the view."""

    @functools.wraps(view)
    def guarded(*arguments: Arguments.args, **named: Arguments.kwargs) -> str:
        try:
            if any(isinstance(argument, str) and len(argument) > LONGEST_TEXT for argument in arguments):
                raise UserError(
                    f"The page takes {LONGEST_TEXT:,} characters at most. The command line has no such limit."
                )
            return str(view(*arguments, **named))
        except (UserError, TokenizerError) as error:
            return str(Markup('<p role="alert">{}</p>').format(error))

    return guarded


def live(triggers: Sequence[Any], view: Callable[..., Markup], inputs: Sequence[Any], shown: gr.HTML) -> None:
    """Redraw `shown` when an input changes. Keystrokes that come during a redraw count as one."""
    events = [*triggers, *(component.change for component in inputs)]
    gr.on(events, explaining(view), list(inputs), shown, trigger_mode="always_last", show_progress="minimal")
