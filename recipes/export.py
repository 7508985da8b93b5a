"""The recipe that takes a model to llama.cpp and Ollama."""

import os
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.record import Record

from .base.storage import atomic, write_text
from .load import ModelArgument, load_model, locate
from .runs.origins import Origin


class Export(Record):
    gguf: str
    modelfile: str
    has_chat_template: bool
    context_tokens: int


def export(model: ModelArgument, *, gguf: str | Path) -> Export:
    """Write a GPT-2 as a GGUF file, with a Modelfile beside it. What llama.cpp would compute otherwise is refused.

    Args:
        model: A result, a run folder, a model folder, a local hub id or a Hugging Face id.
        gguf: The file to write.
    """
    path = Path(gguf).expanduser()
    recipes = (path.with_name("Modelfile"), path.with_name(f"{path.name}.Modelfile"))
    modelfile_path = recipes[recipes[0].exists() or recipes[0] == path]
    if taken := next(filter(Path.exists, (path, modelfile_path)), None):
        raise UserError(f"{taken} exists. Choose another name, or delete it.")
    if not path.name.isprintable() or '"' in path.name:
        raise UserError("A Modelfile cannot name this file. Choose a name with no quotes or line breaks.")
    origin = Origin.of(locate(model))
    if origin and not origin.result.steps:
        raise UserError(f"{os.fspath(model)} is a count model. For KenLM, make it with `lmlab ngram --arpa FILE`.")
    if origin and origin.result.is_edited:
        raise UserError("This model was trained through edited code, which llama.cpp does not have.")

    from .causal.model import CausalModel  # these import torch
    from .llama_cpp.files import modelfile, require_same_in_llama_cpp, write_gguf

    loaded = load_model(model, "cpu")
    assert isinstance(loaded, CausalModel)
    require_same_in_llama_cpp(loaded)
    with atomic(path) as draft:
        write_gguf(loaded, draft, path.stem)
    write_text(modelfile_path, modelfile(loaded, path.name))
    return Export(
        gguf=str(path),
        modelfile=str(modelfile_path),
        has_chat_template=bool(loaded.tokenizer.chat),
        context_tokens=loaded.window,
    )
