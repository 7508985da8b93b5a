"""The life cycle of every run, whatever its kind of model: open, fit, evaluate, save, report, push."""

from dataclasses import replace
from pathlib import Path

from ..load import existing_tokenizer, require_whole
from ..progress import listener
from ..report.pages import write_run_report
from ..runs.folder import is_finished, open_run, read_run, stored_settings
from ..runs.migration import run_folder, saved_tokenizer
from ..runs.results import RunResult
from ..runs.spec import RunSpec
from .evaluate import evaluate
from .push import push_run
from .save import save


def run_spec(spec: RunSpec, out: str | Path | None, push: bool) -> RunResult:
    """Start the run, go on with it, or report it if it is finished."""
    folder = run_folder(out, spec.name)
    spec = _as_begun(spec, folder)
    with open_run(folder, spec.identity, spec.data.corpus.files) as run:
        if is_finished(folder):
            require_whole(run.model)
            listener().note(f"{folder} is finished, and this is its result. To start afresh, give another --out.")
        else:
            fitted = spec.kind.fit(spec, run)
            result, scored = evaluate(spec, fitted)
            save(run, spec.data, fitted, result, scored)
            write_run_report(result.but(folder=str(folder)))
            run.finish(result)
            fitted.tidy()
        if push and spec.data.corpus.summary.holds_keys:
            listener().note("The model is not pushed: corpus.rules=1 reads files that hold keys or passwords.")
        elif push and spec.kind.is_neural:
            push_run(run)
        return read_run(folder)


def _as_begun(spec: RunSpec, folder: Path) -> RunSpec:
    """An earlier release's run goes on with the tokenizer that it began with."""
    saved = saved_tokenizer(folder)
    if not saved or spec.settings.train.init_from:
        return spec
    is_same = stored_settings(folder / "config.yaml").tokenizer == spec.settings.tokenizer
    return replace(spec, data=replace(spec.data, tokenizer=existing_tokenizer(str(saved)))) if is_same else spec
