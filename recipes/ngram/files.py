"""A count model on disk. It is stored as its token stream, which is far smaller than its counts and as quick to use."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from lmlab.configs.schema import NgramSettings
from lmlab.tokenizer.load import load_tokenizer

from ..base.storage import read_json, write_json
from ..corpus.tokens import Stream
from .model import NgramModel, Training

FORMAT = 1
DESCRIPTION = "ngram.json"
_STREAM = "stream.safetensors"


def save_ngram(model: NgramModel, folder: Path) -> None:
    training = model.training
    training.tokenizer.save(folder)
    safetensors.numpy.save_file({"ids": np.ascontiguousarray(training.stream.ids)}, folder / _STREAM)
    description = {
        "format": FORMAT,
        "settings": model.settings.model_dump(),
        "open_vocabulary": training.open_vocabulary,
        "documents": list(training.names),
    }
    write_json(folder / DESCRIPTION, description)


def load_ngram(folder: Path) -> NgramModel:
    description, tokenizer = read_json(folder / DESCRIPTION, FORMAT), load_tokenizer(folder)
    ids = safetensors.numpy.load_file(folder / _STREAM)["ids"]
    stream = Stream(ids, np.flatnonzero(ids == tokenizer.end_id))
    training = Training(tokenizer, stream, description["documents"], description["open_vocabulary"])
    return NgramModel(training, NgramSettings(**description["settings"]))
