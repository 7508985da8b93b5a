"""`lmlab ui`"""

import importlib.util
from pathlib import Path

from lmlab.configs.errors import UserError

from .options import Device, Port, Reading
from .terminal import say


def ui(reading: Reading = Reading(), *, port: Port = 7860, runs: Path = Path("runs"), device: Device = "auto") -> None:
    """Serve a web page for playing with tokenizers and models, to this machine only.

    Parameters
    ----------
    port
        Default: 7860.
    runs
        Where to look for runs and comparisons. Default: runs.
    """
    if not importlib.util.find_spec("gradio"):
        raise UserError('The page needs Gradio. Run `make ui`, or in lmlab\'s folder: pip install ".[ui]"')
    from lmlab.recipes.intake import read_corpus

    from .page.app import serve

    page = serve(read_corpus(reading.corpus, **reading.options()), runs, port, device)
    say(f"Open {page.local_url} in a browser. Ctrl-C stops the page.")
    page.block_thread()
