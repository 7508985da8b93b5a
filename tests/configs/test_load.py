import pytest
from accelerate.commands.config.config_args import load_config_from_file

from lmlab.configs.errors import UserError
from lmlab.configs.load import PRESETS, load_settings, preset_names
from lmlab.recipes.runs.folder import write_settings


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_valid_and_survives_being_written(name, tmp_path):
    settings = load_settings(name, {"prompt": "null", "set": None})
    write_settings(tmp_path / "config.yaml", settings)
    assert settings.preset == name
    assert load_settings(tmp_path / "config.yaml") == settings


@pytest.mark.parametrize("name", ["one-machine", "several-machines"])
def test_accelerate_accepts_the_launch_files(name):
    config = load_config_from_file(str(PRESETS.with_name("accelerate") / f"{name}.yaml"))
    assert (config.distributed_type, config.mixed_precision) == ("MULTI_GPU", "no")


def test_all_problems_are_named_at_once():
    with pytest.raises(UserError, match=r"(?s)Did you mean train\.lr\?.*3 heads do not divide.*train\.steps"):
        load_settings("tiny", {"model.lr": 1, "model.heads": 3, "steps": 0})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(encoding, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "model:\r\ntrain:\r\n  lr: 1e-3\r\n  steps: 010\r\nsample.prompt: no\r\n", encoding
    )
    settings = load_settings(tmp_path / "c.yaml")
    assert (settings.train.lr, settings.train.steps, settings.sample.prompt) == (0.001, 10, "no")


@pytest.mark.parametrize(
    ("text", "cause"), [("train: {lr: 1}\ntrain: {}", "line 2.*twice"), ("a: [", "YAML"), ("- 1", "keys")]
)
def test_a_broken_file_is_explained(text, cause, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_settings(tmp_path / "c.yaml")


def test_a_new_budget_replaces_the_files(tmp_path):
    (tmp_path / "c.yaml").write_text("train: {steps: 5}")
    train = load_settings(tmp_path / "c.yaml", {"minutes": 2}).train
    assert (train.steps, train.minutes) == (None, 2)


def test_a_preset_named_in_a_file_or_an_option_is_loaded(tmp_path):
    (tmp_path / "c.yaml").write_text("preset: tiny\nmodel: {layers: 5}")
    assert load_settings(tmp_path / "c.yaml") == load_settings("tiny", {"model.layers": 5})
    assert load_settings("default", {"preset": "tiny"}) == load_settings("tiny")
    with pytest.raises(UserError, match="No preset is called mine"):
        load_settings("default", {"preset": "mine"})
