"""The `lmlab` command. Commands import their recipes only when run, so that help is instant."""

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from lmlab.configs import system
from lmlab.configs.errors import UserError
from lmlab.recipes.progress import Listener, listening

from . import compare, data, export, generate, hub, next_token, ngram, pretrain, probe, score, search, tokenizer, ui
from .terminal import TerminalListener, say, stderr

# The libraries' own logs and bars would cut across ours, and none of them needs to call home.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}

app = App(
    name="lmlab",
    help="Train small language models from scratch, and compare tokenizations on one scale.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., None]] = [
    pretrain.pretrain,
    compare.compare,
    search.search,
    ngram.ngram,
    data.data,
    score.score,
    generate.generate,
    export.export,
    next_token.next_,
    probe.probe,
    ui.ui,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, name=command.__name__.rstrip("_"), sort_key=place)
app.command(tokenizer.app)
app.command(hub.app)


@app.command(name="help", show=False)
def _help(*command: str) -> None:
    app.help_print(command)


def run(arguments: Sequence[str]) -> int:
    """Return the exit status."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    try:
        with listening(TerminalListener() if os.environ.get("RANK", "0") == "0" else Listener()):
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UnusedCliTokensError as error:
        extra = " ".join(error.unused_tokens or ())
        say(f"Error: One argument too many: {extra}. Put quotes around text with spaces, or see --help.", "red", stderr)
        return 2
    except (UserError, CycloptsError, OSError) as error:
        say(f"Error: {error}", "red", stderr)
        return 2 if isinstance(error, CycloptsError) else 1
    except MemoryError:
        say("Error: Out of memory. Read less text with --limit, or choose a smaller model.", "red", stderr)
        return 1
    except KeyboardInterrupt as stop:
        say(str(stop) or "Stopped.", console=stderr)
        return 130
    return 0


def main() -> None:
    if system.IS_WINDOWS and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a console has UTF-8 already, but a file or a pipe a code page
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the text's characters
    gc.set_threshold(200_000)  # the libraries make millions of objects on import, and none is garbage
    status = run(sys.argv[1:])
    gc.freeze()  # which spares the exit a last look at them all
    sys.exit(status)
