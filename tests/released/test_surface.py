"""Every released option, name and argument stays, and so does every released recipe's content."""

import inspect
import json
import pkgutil
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import pytest

from unlearn_trl import BeliefUnlearningConfig
from unlearn_trl.cli import COMMANDS, parse
from unlearn_trl.keys import digest
from unlearn_trl.recipes import RECIPES
from unlearn_trl.run.options import resolve
from unlearn_trl.settings import build

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text())


@pytest.mark.parametrize("command", SURFACE["options"])
def test_each_option_parses_and_keeps_its_default(command):
    released, file = SURFACE["options"][command], ["file"] * (command in ("check", "study"))
    assert released.items() <= asdict(build(COMMANDS[command][0], {})).items()
    for name, default in released.items():
        words = [str(word) for word in (default if isinstance(default, list) else [default]) if word is not None]
        for flag in (name, name.replace("_", "-")):
            assert name in parse([command, *file, f"--{flag}={(words or ['1'])[0]}"])[1]


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_each_name_takes_its_arguments(name):
    released, found = SURFACE["signatures"][name], pkgutil.resolve_name(name.replace(".", ":"))
    if name.endswith("Config"):
        assert set(released) <= set(inspect.signature(found).parameters)
    elif released:
        assert list(inspect.signature(found).parameters)[: len(released)] == released


@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("recipes/*")))
def test_a_recipe_keeps_its_numbers_and_its_text(name):
    recipe, released = RECIPES[name], json.loads((HERE / "recipes" / name / "values.json").read_text())
    now = recipe.fallbacks | recipe.settings | asdict(recipe.constants)
    for file in (recipe.constants.passages_file, recipe.constants.prompts_file):
        now[file] = digest(files("unlearn_trl").joinpath("data", file).read_text(encoding="utf-8"))
    assert released.items() <= json.loads(json.dumps(now)).items()


def test_changing_a_configs_list_leaves_the_recipe_alone():
    before = list(RECIPES["anchored-1"].settings["hints"])
    for made in (BeliefUnlearningConfig.recipe("anchored-1"), resolve({"recipe": "anchored-1"}), resolve({})):
        made.hints.append("Mine: {answer}")
    assert RECIPES["anchored-1"].settings["hints"] == resolve({}).hints == before


def test_naming_a_recipe_keeps_a_folders_own_lead_and_template():
    settings = resolve({"recipe": "paper"}, {"answer_lead": "It is", "learning_rate": 0.5})
    assert (settings.answer_lead, settings.learning_rate) == ("It is", 5e-5)
