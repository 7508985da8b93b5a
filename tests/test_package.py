"""`import lmlab`, at Python's prompt and in a notebook."""

import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
import tokenizers
from support import HOSTILE, documents
from transformers import AutoTokenizer

import lmlab
from lmlab.recipes.runs.folder import read_run
from lmlab.recipes.runs.results import RunResult


def test_importing_loads_nothing_else():
    code = "import sys, lmlab; print([name for name in sys.modules if name.startswith(('lmlab.', 'numpy'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("name", lmlab.__all__)
def test_every_function_names_its_arguments(name):
    function = getattr(lmlab, name)
    assert function.__doc__
    assert inspect.Parameter.VAR_KEYWORD not in {each.kind for each in inspect.signature(function).parameters.values()}


def test_a_result_is_typed_and_still_json(trained):
    result = read_run(trained)
    assert result.test.nll == result["test"]["nll"] > 0
    assert RunResult.of(json.loads(json.dumps(result))).checks[-1].evidence.longest_copy.words >= 0
    assert pickle.loads(pickle.dumps(result)).test == result.test
    assert result.order is result["order"] is None
    with pytest.raises(KeyError):
        result["odrer"]
    assert repr(result).splitlines()[-1].startswith("Report: ")


def test_a_tokenizer_object_stands_for_its_name():
    ours = lmlab.train_tokenizer("bpe:300", documents(), out="mine")
    stock = [tokenizers.Tokenizer.from_file("mine/tokenizer.json"), AutoTokenizer.from_pretrained("mine")]
    results = [lmlab.count(documents(), tokenizer=each, order=2) for each in ("bpe:300", ours, *stock)]
    assert len({result.test.nll for result in results}) == 1
    with pytest.raises(ValueError, match="no tokenizer of"):
        lmlab.count(documents(), tokenizer=object())


def test_coloured_cuts_keep_text_as_text():
    assert "<img" not in lmlab.show_tokens(HOSTILE, "byte", corpus=documents())._repr_html_()


def test_the_notebook_runs_and_draws():
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/notebook.ipynb", 4)
    messages = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            messages.append(str(message["content"]))
            return super().process_message(message, *rest)

    Client(notebook).execute()
    cuts, run, comparison = (
        output.data["text/html"]
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if output.output_type == "execute_result"
    )
    assert 'class="shade-1"' in cuts
    assert all(part in run for part in ("GPT-2 needs", "<table", "data:image/png"))
    assert "among count models" in comparison or "No winner" in comparison
    plain, edited = re.search(r"([\d.]+) with attention, ([\d.]+) without", " ".join(messages)).groups()
    assert float(plain) < float(edited) - 0.1
    assert any("Training <progress value=" in message for message in messages)
