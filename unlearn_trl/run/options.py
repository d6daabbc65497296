"""From what the user gave and what the folder holds to a run's checked settings."""

from pathlib import Path

from ..answering.served import is_url
from ..errors import RectifyError
from ..settings import (
    FULL_LEARNING_RATE,
    METHODS,
    Options,
    Settings,
    build,
    check_name,
    only,
    option_names,
    recipe_settings,
    switch_recipe,
)
from .splits import SOURCES

MOMENTARY = ("candidate", "served_original")  # these belong to one command, and a later stage does not inherit them
SCOPE_OPTIONS = ("outside", "marks", "scope_model")
PATHS = (
    "model",
    "adapter",
    "candidate",
    "facts",
    "previous",
    "writer",
    "records",
    "judge",
    "tests",
    *SCOPE_OPTIONS,
    *SOURCES,
)


def _recipe_of(update: str) -> str:
    return "patch-1" if update == "patch" else "default"


def _learning_rate(recipe: str, update: str) -> float:
    return FULL_LEARNING_RATE if update == "full" else float(recipe_settings(recipe)["learning_rate"])


def resolve(given: Options, stored: Options | None = None) -> Settings:
    """Take each setting from what was given, or a recipe that was named, or a run's stored ones, or the defaults."""
    earlier = only(stored or {}, option_names(Settings))
    before = build(Settings, earlier)
    settings = build(Settings, earlier | (recipe_settings(given["recipe"]) if "recipe" in given else {}) | given)
    old, new = _recipe_of(before.update), _recipe_of(settings.update)
    if "recipe" not in given and settings.recipe == old != new:  # another update brings its own recipe
        settings = build(Settings, switch_recipe(earlier, old, new) | {"recipe": new} | given)
    rate_was_chosen = "recipe" not in given and before.learning_rate != _learning_rate(before.recipe, before.update)
    if "learning_rate" not in given and not rate_was_chosen:
        settings.learning_rate = _learning_rate(settings.recipe, settings.update)
    _check(settings, given)
    return settings


def _check(settings: Settings, given: Options) -> None:
    if unknown := [name for name in settings.method if ":" not in name and name not in METHODS]:
        raise RectifyError(f"There is no method {unknown[0]!r}. Choose from {', '.join(METHODS)}.")
    if settings.eval_data and settings.eval_share is not None:
        raise RectifyError("Give `eval_data` or `eval_share`, not both.")
    if settings.scope == "on" and (settings.adapter or settings.update == "full"):
        raise RectifyError(
            "A scope gives the original model's reply by switching the adapter off, so it cannot be used with "
            "`adapter` or the update `full`. Leave `scope` out."
        )
    if settings.update == "notes" and (settings.merge or settings.adapter or not settings.uses_scope):
        raise RectifyError(
            "Notes need a scope and change no weights. Leave out `merge`, `adapter`, `scope` and `recipe`."
        )
    if is_url(settings.model or "") and (settings.update != "notes" or settings.served_original):
        raise RectifyError(
            "A model that is a URL cannot be trained, and is its own original. Use --update notes alone."
        )
    if settings.answer_server and not is_url(settings.answer_server):
        raise RectifyError("`answer_server` is the URL of the original model, such as http://127.0.0.1:8080/v1.")
    if not settings.uses_scope and (unused := [name for name in SCOPE_OPTIONS if given.get(name)]):
        raise RectifyError(f"`{unused[0]}` is for the scope, which this run does not have. Add --scope on.")
    if settings.label and len(settings.method) != 1:
        raise RectifyError("`label` names one variant, so give one `method` with it.")
    for label in settings.labels:
        check_name(label, "The `label`")
    if len(settings.labels) < len(set(settings.method)) and settings.update != "notes":
        raise RectifyError("Two of the methods have the same name. Run one at a time, each with a `label`.")


def _absolute(name: str) -> str:
    """Make a local path absolute, so that later stages find it from any folder."""
    path = Path(name).expanduser()
    return str(path.resolve()) if name and path.exists() else name


def run_settings(given: Options, stored: Options | None = None) -> Settings:
    """Resolve the settings against those of a folder, with local paths made absolute."""
    stored = {name: value for name, value in (stored or {}).items() if name not in MOMENTARY}
    if "method" in given:
        stored.pop("label", None)
    settings = resolve(given, stored)
    for name in PATHS:
        if value := getattr(settings, name):
            setattr(settings, name, list(map(_absolute, value)) if isinstance(value, list) else _absolute(value))
    named = [item.partition("=") for item in settings.more_eval_data]
    settings.more_eval_data = [name + sign + _absolute(source) for name, sign, source in named]
    return settings
