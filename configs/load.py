"""A preset or a file, plus overrides, becomes validated settings."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from .errors import UserError
from .schema import Settings

PRESETS = Path(__file__).parent / "presets"

# Options that commands and recipes take by a short name.
SHORT_NAMES = {"tokenizer": "tokenizer", "preset": "preset"} | {
    name: f"{section}.{name}"
    for section, names in {
        "corpus": ("documents", "text_field", "files", "ignore", "group_by", "encoding", "limit", "split", "held_out"),
        "model": ("context_bytes",),
        "train": ("steps", "minutes", "flops", "seed", "init_from", "pairs", "device"),
        "score": ("reference", "stride"),
        "sample": ("prompt",),
        "ngram": ("order", "smoothing", "k"),
        "compare": ("match",),
    }.items()
    for name in names
}
_BUDGETS = ("train.steps", "train.minutes", "train.flops")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_settings(
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Settings:
    """`overrides` has short names (`steps`) or dotted keys (`train.lr`). A short name set to None is left out.

    They lie over the file, which lies over the preset that it names, which lies over `defaults`.
    """
    given = {
        SHORT_NAMES.get(key, key): value for key, value in (overrides or {}).items() if value is not None or "." in key
    }
    if given.get("train.steps") and given.get("train.minutes"):
        raise UserError("Give the budget in steps or in minutes, not both.")
    if (overrides or {}).get("flops") and (given.get("train.steps") or given.get("train.minutes")):
        raise UserError("Give the budget in FLOPs, steps or minutes: one of them.")
    own = {"preset": config} if config in preset_names() else read_config(Path(config).expanduser())
    preset = given.get("preset") or (defaults or {}).get("preset") or own.get("preset") or "default"
    if preset not in preset_names():
        raise UserError(f"No preset is called {preset}. The presets are {', '.join(preset_names())}.")
    if config in preset_names() and config not in ("default", preset):
        raise UserError(f"Two presets are named, {config} and {preset}. Give one.")
    settings = Settings()
    for values in (defaults or {}, read_config(PRESETS / f"{preset}.yaml"), own | {"preset": preset}, given):
        settings = changed(settings, values)
    return settings


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"{path} is neither a file nor a preset. The presets are {', '.join(preset_names())}.")
    tree = read_yaml(path) or {}
    if not isinstance(tree, dict):
        raise UserError(f"{path} must hold keys and values, such as `train: {{steps: 500}}`.")
    return flatten(tree)


def changed(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """Return `settings` with new values at dotted keys. All problems are reported at once."""
    tree = settings.model_dump()
    keys = flatten(tree)
    if any(values.get(key) for key in _BUDGETS):  # a new budget replaces the old one, whatever its unit
        tree["train"].update(steps=None, minutes=None)
    problems = [_unknown(key, list(keys)) for key in values if key not in keys]
    for key in values.keys() & keys:
        section, _, name = key.rpartition(".")
        (tree[section] if section else tree)[name] = str(values[key]) if isinstance(values[key], Path) else values[key]
    try:
        result = Settings.model_validate(tree)
    except ValidationError as error:
        problems += explain(error)
    if problems:
        raise UserError("\n".join(problems))
    return result


def filled(settings: Settings, values: Mapping[str, object]) -> Settings:
    """`changed`, but what is set already stands."""
    own = flatten(settings.model_dump())
    return changed(settings, {key: value for key, value in values.items() if own[key] is None})


def explain(error: ValidationError) -> list[str]:
    return [
        f"{'.'.join(map(str, problem['loc'])) or 'The top level'}: {problem['msg'].removeprefix('Value error, ')}."
        for problem in error.errors()
    ]


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None or prefix or key not in Settings.model_fields:  # an empty section says nothing
            flat[f"{prefix}{key}"] = value
    return flat


def differences(old: Settings, new: Settings) -> dict[str, object]:
    """The new values."""
    before, after = flatten(old.model_dump()), flatten(new.model_dump())
    return {key: after[key] for key in before if before[key] != after[key]}


class _TextLoader(yaml.BaseLoader):
    """Leaves scalars as typed (`no`, `007`) for the schema to convert, and refuses a key that stands twice."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _unknown(key: str, keys: list[str]) -> str:
    same_name = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
    near = same_name or difflib.get_close_matches(key, [*keys, *SHORT_NAMES], n=1, cutoff=0.5)
    return f"Unknown setting {key}. " + (f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(keys)}.")
