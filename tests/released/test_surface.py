"""Every released option, name and argument still works, unless it is listed here as removed."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest

from unlearn_trl import BeliefUnlearningConfig
from unlearn_trl.cli.main import COMMANDS, parse
from unlearn_trl.run.options import resolve
from unlearn_trl.settings import Settings, build, option_names

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text())
CHANGELOG = (HERE.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
REMOVED = {
    "add_evidence", "contrast", "filter_beliefs", "guard_max_perplexity", "guard_min_kept", "mask_shared",
    "mask_template", "npo_beta", "premises", "scope_judge", "simnpo_beta", "skip_near_matches", "train_answers",
}  # fmt: skip
OPTIONS = [(command, *option) for command, options in SURFACE["options"].items() for option in options.items()]


def test_each_removed_option_is_gone_and_has_its_upgrade_step():
    assert REMOVED.isdisjoint(option_names(Settings))
    assert not {name for name in REMOVED if f"`--{name}`" not in CHANGELOG}


def test_each_option_takes_its_released_value():
    for command, name, value in OPTIONS:
        group, file = COMMANDS[command][0], ["file"] * (command in ("study", "sheet"))
        if name in REMOVED and (command, name) != ("explain", "premises"):
            continue
        assert getattr(build(group, {name: value}), name) == value
        for word in [] if value is None else value if isinstance(value, list) else [value]:
            for flag in (name, name.replace("_", "-")):
                assert getattr(build(group, {name: parse([command, *file, f"--{flag}={word}"])[1][name]}), name) in (
                    word,
                    [word],
                )


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_each_name_takes_its_arguments(name):
    released, found = SURFACE["signatures"][name], pkgutil.resolve_name(name.replace(".", ":", 1))
    arguments = list(inspect.signature(found).parameters) if released else []
    if name.endswith("Config"):
        assert set(released) - set(arguments) <= REMOVED
    else:
        released = [argument for argument in released if argument != "kwargs" or argument not in arguments]
        assert callable(found) and arguments[: len(released)] == released


def test_changing_a_configs_list_leaves_the_recipe_alone():
    for made in (BeliefUnlearningConfig.paper(), resolve({"recipe": "paper"})):
        made.hints.append("Mine: {answer}")
    assert resolve({"recipe": "paper"}).hints == []


def test_naming_a_recipe_keeps_a_folders_own_lead_and_template():
    settings = resolve({"recipe": "paper"}, {"answer_lead": "It is", "learning_rate": 0.5})
    assert (settings.answer_lead, settings.learning_rate) == ("It is", 5e-5)
