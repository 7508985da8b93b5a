"""`lmlab export`"""

from pathlib import Path

from lmlab.configs.system import shell_command

from .options import Json, Model
from .terminal import explain, say, show_json


def export(model: Model, /, *, gguf: Path, json: Json = False) -> None:
    """Write a model for llama.cpp and Ollama.

    Parameters
    ----------
    gguf
        The file to write. A Modelfile for Ollama goes beside it.
    """
    from lmlab.recipes import export as recipe
    from lmlab.recipes.corpus.corpus import short_name

    files = recipe.export(model, gguf=gguf)
    if json:
        return show_json(files)
    say(f"Wrote {files.gguf} and {files.modelfile}.")
    explain(
        f"The model reads {files.context_tokens} tokens at most, prompt included. llama.cpp stops with an error past "
        "that, so keep -n small. The Modelfile tells Ollama the limit."
    )
    mode = ["--jinja", "-st", "-p", "Hello"] if files.has_chat_template else ["-p", "A"]
    mode += ["-n", str(files.context_tokens // 2)]
    say(f"llama.cpp: {shell_command(['llama-completion', '-m', files.gguf, *mode])}")
    return say(f"Ollama:    {shell_command(['ollama', 'create', short_name(files.gguf), '-f', files.modelfile])}")
