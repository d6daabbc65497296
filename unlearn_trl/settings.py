"""Every option, declared once for the command line, Python and the trainer's config. Nothing here loads torch."""

import copy
import json
import os
import re
from collections.abc import Iterable
from dataclasses import MISSING, Field, dataclass, field, fields
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

import pydantic
import yaml

from .errors import RectifyError, suggestion

T = TypeVar("T")
Options = dict[str, Any]  # by name, as the user gave them or a folder stored them
Attribution = Literal["grad_dot", "grad_cos", "hif", "untrac", "untrac_inv"]
BeliefSearch = Literal["own", "fbbs", "forward", "backward", "post_hoc"]
METHODS = ("belief", "answer", "knowledge", "sft", "control")
DEFAULT_WRITER = "HuggingFaceTB/SmolLM3-3B"
NO_WRITER = "none"
FULL_LEARNING_RATE = 5e-5  # where whole weights are trained, which LoRA's rate would wreck

Sources = str | list[str] | None  # a lone one is stored as text

# Each recipe lists the options in which it differs from the defaults.
RECIPES: dict[str, Options] = {
    "default": {},
    "paper": {
        "answer_mode": "generate", "grader": "exact", "belief_search": "fbbs", "hints": [], "max_belief_tokens": 32,
        "num_candidates": 8, "forward_score": "token", "fast": False, "verify": False,
        "suppress_loss": "gradient_ascent", "suppress_weight": 1.0, "enhance_weight": 0.5, "retain_weight": 0.0,
        "rank_weight": 0.0, "anchor_weight": 0.0, "replay": 0.0,
        "rounds": 1, "min_steps": 0, "guard": "warn", "learning_rate": 5e-5, "lr_scheduler_type": "constant",
        "num_train_epochs": 3.0, "batch_size": 8, "max_grad_norm": 0.0, "lora_rank": 16,
        "lora_layers": 1.0, "optim": "adamw_torch",
    },
    "patch-1": {
        "learning_rate": 1e-3, "anchor_weight": 2.0,
        "rounds": 4, "min_steps": 0, "batch_size": 4, "lr_scheduler_type": "constant", "max_grad_norm": 0.0,
    },
}  # fmt: skip


def option(default: Any, text: str, **limits: float) -> Any:
    """Declare an option with its help text. `limits` are pydantic's, such as `ge` and `le`."""
    metadata = {"help": text, "limits": limits}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(kw_only=True)
class ReadSettings:
    question_column: str | None = option(None, "The column of questions, or of chat messages.")
    answer_column: str | None = option(None, "The column of right answers.")
    id_column: str | None = option(None, "The column of ids.")
    choices_column: str | None = option(None, "The column that lists each question's choices.")
    choice_columns: list[str] = option([], "The columns that hold one choice each.")
    distractor_columns: list[str] = option([], "The columns of wrong choices.")
    aliases_column: str | None = option(None, "The column of other accepted answers.")
    context_column: str | None = option(None, "The column of text to put in the prompt.")
    evidence_column: str | None = option(None, "The column of evidence, which never enters the prompt.")
    paraphrases_column: str | None = option(None, "The column of paraphrases, which are never trained on.")
    list_separator: str = option("|", "What separates the items of a list inside a cell.")
    answer_format: Literal["auto", "text", "letter", "index0", "index1"] = option(
        "auto", "How an answer names one of the choices. index0 counts from 0, and index1 from 1."
    )
    sheet: str | None = option(None, "The sheet to read in an xlsx file.")
    skip_bad_rows: bool = option(False, "Name rows that cannot be used and go on, instead of stopping.")


@dataclass(kw_only=True)
class CheckSettings(ReadSettings):
    eval_data: str | None = option(None, "Held-out questions, to look for in the file too.")
    json: bool = option(False, "Print one question a line, as JSON.")


@dataclass(kw_only=True)
class AnswerSettings:
    answer_mode: Literal["auto", "generate"] = option(
        "auto", "auto ranks a question's choices if it has any. generate always writes a reply."
    )
    grader: str = option("contains", "contains, exact, judge:MODEL, contains+judge:MODEL or module:function.")
    chat: Literal["auto", "yes", "no"] = option("auto", "Whether to use the model's chat template.")
    list_choices: Literal["auto", "yes", "no"] = option("auto", "Show the choices. auto: only when generating.")
    answer_lead: str = option(
        "The answer is", "The words before a ranked choice, or a chat answer taught without a sentence."
    )
    system_prompt: str | None = option(None, "The system prompt of your deployment.")
    question_template: str | None = option(None, "A prompt with {question}, and optionally {choices} and {context}.")
    chat_template_kwargs: str | None = option(None, 'JSON for the chat template, such as {"enable_thinking": true}.')
    template_date: str | None = option(None, "The day that a chat template tells, as 2026-01-31. Default: the run's.")
    max_answer_tokens: int = option(64, "The longest reply. A model that reasons gets 4096 tokens more.", ge=1)


@dataclass(kw_only=True)
class WriterSettings:
    writer: str | None = option(
        None,
        "A chat model or an OpenAI-compatible URL that writes each correction's record, or none for your words alone. "
        f"By default the model itself from 3B parameters, and else {DEFAULT_WRITER}.",
    )


@dataclass(kw_only=True)
class SearchSettings:
    belief_template: str = option(
        "The concise fact to solve the problem is that {belief}. Therefore, the answer is {answer}.",
        "The text around a belief, with {belief} and then {answer}.",
    )
    belief_search: BeliefSearch = option(
        "own",
        "Where beliefs come from. own takes the model's reply and the writer's statement, fbbs searches for them, "
        "forward and backward search by one score, and post_hoc explains a given answer.",
    )
    hints: list[str] = option(
        ["Fact: the answer to the next question is {answer}."],
        "Texts with {answer}, each shown before the question to propose more beliefs. '' for none.",
    )
    max_belief_tokens: int = option(24, "The longest belief (T).", ge=1)
    num_beams: int = option(4, "Beams, and beliefs from each search (m).", ge=1)
    num_candidates: int = option(4, "Candidates at each step (n).", ge=1)
    alpha: float = option(0.3, "How fast the exact search moves weight from forward to backward scores.")
    forward_score: Literal["sequence", "token"] = option("sequence", "What the forward score covers.")
    fast: bool = option(True, "Use the fast search instead of the exact one.")
    verify: bool = option(True, "Score each answer against its rival, drop unfit beliefs, and choose by the effect.")
    max_cache_bytes: int | None = option(None, "The search's memory budget. By default, from the device.", ge=1)


@dataclass(kw_only=True)
class KnowledgeSettings:
    attribution: Attribution = option("untrac_inv", "How the method knowledge finds the evidence to blame.")
    facts: str | None = option(None, "A text file with one fact a line, as the pool. By default, the data's evidence.")
    shortlist: int | None = option(None, "Attribute only to so many texts a question, chosen by BM25.", ge=1)
    attribution_layers: float = option(0.25, "The share of layers to attribute to, from the top.", ge=1e-6, le=1)


@dataclass(kw_only=True)
class UnlearningSettings:
    suppress_loss: Literal["npo", "gradient_ascent"] = option("npo", "The loss on what is suppressed.")
    suppress_weight: float = option(0.1, "The weight of that loss.", ge=0)
    enhance_weight: float = option(3.0, "The weight of what is enhanced (beta).", ge=0)
    retain_weight: float = option(0.5, "The weight of replayed right answers.", ge=0)
    rank_weight: float = option(1.0, "The weight of ranking the right choice first.", ge=0)
    anchor_weight: float = option(8.0, "The weight of the KL anchor to the original.", ge=0)
    num_beliefs: int = option(1, "Beliefs to train on, for each side of a question.", ge=1)
    replay: float = option(1.0, "Right questions to replay for each wrong one.", ge=0)
    rounds: int = option(5, "Rounds at most. Later ones train on what is wrong by then.", ge=1)
    min_steps: int = option(24, "Repeat a few questions until the first round has this many steps.", ge=0)
    guard: Literal["stop", "warn", "off"] = option("stop", "What to do when training destroys the model.")


@dataclass(kw_only=True)
class TrainerSettings(UnlearningSettings, SearchSettings, WriterSettings, AnswerSettings):
    """Those that a run and the trainer's config have in common."""

    if TYPE_CHECKING:
        seed: int = 0  # `RunSettings` and `TrainingArguments` each declare it

        @property
        def recipe_name(self) -> str: ...

    @property
    def is_paper(self) -> bool:
        """The paper trains on beliefs without the bare answers, and suppresses every token of the spurious one."""
        return self.recipe_name == "paper"


@dataclass(kw_only=True)
class ModelSettings:
    model: str | None = option(None, "A causal language model: a Hub id or a folder.")
    adapter: str | None = option(None, "A PEFT adapter to start from. For explain, the one to compare with.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = option("auto", "The number type.")
    load_in_4bit: bool = option(False, "Load the model in 4 bits. Needs the 4bit extra.")


@dataclass(kw_only=True)
class FitSettings:
    update: Literal["lora", "patch", "full", "notes"] = option(
        "lora", "Which weights hold the correction. notes trains nothing, and puts it in the prompt."
    )
    optim: Literal["muon", "adamw_torch"] = option(
        "muon", "The optimizer. Where more than LoRA is trained, muon is AdamW."
    )
    learning_rate: float = option(0.005, "The peak learning rate.", ge=0)
    lr_scheduler_type: Literal["constant", "linear", "cosine"] = option("linear", "Its schedule.")
    num_train_epochs: float = option(1.0, "Epochs in each round.", ge=1e-6)
    batch_size: int = option(6, "Questions in each step, over all processes.", ge=1)
    max_grad_norm: float = option(1.0, "The gradient's clipping norm, or 0.", ge=0)
    lora_rank: int = option(32, "LoRA's rank.", ge=1)
    lora_layers: float = option(0.75, "The share of layers, from the top.", ge=1e-6, le=1)


@dataclass(kw_only=True)
class RunSettings:
    data: Sources = option(
        None,
        "The questions: files, or Hub data sets as NAME[:CONFIG][:SPLIT]. A later one's answer to a question wins.",
    )
    output_dir: str | None = option(None, "The run folder.")
    previous: str | None = option(None, "Last time's run folder, whose options and unchanged work are taken over.")
    records: str | None = option(None, "Records that are already written, in the format of beliefs.jsonl.")
    answer_server: str | None = option(
        None, "An OpenAI-compatible URL of the original model, which then answers the training questions."
    )
    eval_data: str | None = option(None, "Held-out questions.")
    eval_share: float | None = option(None, "Hold out this share of the questions at random.", ge=0, le=0.9)
    more_eval_data: list[str] = option([], "Further held-out sets, each as NAME=SOURCE.")
    retain_data: str | None = option(None, "Questions that must stay right.")
    tests: list[str] = option(
        [], "Your own conversations, with an answer, must_say or must_not_say. If one fails, nothing ships."
    )
    judge: str | None = option(
        None, "A capable model or an OpenAI-compatible URL that decides the verdict's grades, forms and damage."
    )
    outside: str | None = option(None, "Messages that no correction is about, for the scope. They need no answers.")
    marks: list[str] = option([], "Sheets of messages that you have marked, from `rectify sheet --output_dir`.")
    scope: Literal["auto", "on", "off"] = option(
        "auto",
        "Whether the adapter gets a scope, and is judged with it too. auto is off with merge, adapter, the recipe "
        "paper, and the updates patch and full.",
    )
    scope_model: str | None = option(None, "The scope's sentence encoder. By default, one for the questions' language.")
    max_questions: int | None = option(None, "Use only the first so many questions.", ge=1)
    max_eval_questions: int | None = option(None, "Use only the first so many of each held-out set.", ge=1)
    method: list[str] = option(["belief"], f"One or more of {', '.join(METHODS)}, or your own as module:function.")
    label: str | None = option(None, "The variant's name, to keep two settings of one method side by side.")
    recipe: str = option("default", f"A named set of settings: {', '.join(RECIPES)}.")
    seed: int = option(0, "The seed of splits and training.", ge=0, le=2**32 - 1)
    merge: bool = option(False, "Also write each adapter merged into the model, and evaluate that.")
    candidate: list[str] = option([], "Models or adapters that another tool edited, or servers' URLs, to evaluate.")
    served_original: str | None = option(
        None, "With a URL as `candidate`: the original model, served the same way. By default, its local replies."
    )
    probes: int = option(300, "Questions that the run asks by itself, to find damage. With 0, nothing ships.", ge=0)
    min_fixed: float | None = option(
        None, "The share to fix, in place of 0.5. The exit status then follows the verdict.", ge=0, le=1
    )
    min_held: float | None = option(
        None, "The share of tests in other forms to pass, in place of 0.7. The exit status then follows the verdict.",
        ge=0, le=1,
    )  # fmt: skip
    min_kept: float | None = option(
        None, "The share to keep right, in place of 0.98. The exit status then follows the verdict.", ge=0, le=1
    )


@dataclass(kw_only=True)
class Settings(FitSettings, KnowledgeSettings, TrainerSettings, ReadSettings, ModelSettings, RunSettings):
    """All those of a run."""

    @property
    def recipe_name(self) -> str:
        return self.recipe

    @property
    def uses_scope(self) -> bool:
        is_plain = self.update in ("lora", "notes") and not (self.merge or self.adapter)
        return self.scope == "on" or (self.scope == "auto" and is_plain and not self.is_paper)

    @property
    def labels(self) -> dict[str, str]:
        """Map each variant's name to its method."""
        if self.update == "notes":
            return {self.label or "notes": "notes"}
        return {self.label or method.rpartition(":")[2]: method for method in self.method}


@dataclass(kw_only=True)
class ExplainSettings(SearchSettings, WriterSettings, AnswerSettings, ModelSettings):
    premises: bool = option(True, "Also search for the premise behind the answer, which takes longer.")
    data: str | None = option(None, "In place of one question: a file, whose wrong answers are grouped by premise.")
    question: str | None = option(None, "The question.")
    answer: str | None = option(None, "The right answer.")
    choices: list[str] = option([], "Choices to rank, instead of writing a reply.")


@dataclass(kw_only=True)
class AffectedSettings(ReadSettings):
    output_dir: str | None = option(None, "The run folder.")
    data: str | None = option(None, "The prompts. They need no answers.")
    variant: str | None = option(None, "The variant, if the run has several.")
    model: str | None = option(None, "A patch's base model, if the run was given a loaded one or it has moved.")
    json: bool = option(False, "Print one prompt a line, as JSON.")


@dataclass(kw_only=True)
class SheetSettings(ReadSettings):
    output: str | None = option(None, "The new file, ending in .xlsx or .jsonl.")
    writer: str | None = option(
        None,
        f"A model or an OpenAI-compatible URL that reads passages that have no question. By default, {DEFAULT_WRITER}.",
    )
    output_dir: str | None = option(None, "A run with a scope. The sheet then lists the messages that it is unsure of.")
    variant: str | None = option(None, "The run's variant, if it has several.")
    max_rows: int = option(100, "The most messages to list for marking.", ge=1)


@dataclass(kw_only=True)
class PushSettings:
    output_dir: str | None = option(None, "The run folder.")
    hub_model_id: str | None = option(None, "The repository, as OWNER/NAME.")
    variant: str | None = option(None, "What to upload. By default the only variant, or belief.")
    private: bool | None = option(
        None, "Make a new repository private. With a scope that is the default, and false allows a public one."
    )
    force: bool = option(False, 'Upload even if the verdict is "don\'t ship".')


@dataclass(kw_only=True)
class ExportSettings:
    output_dir: str | None = option(None, "The run folder.")
    variant: str | None = option(None, "What to export. By default the only variant, or belief.")
    format: Literal["gguf"] = option("gguf", "The format of llama.cpp and Ollama.")
    output: str | None = option(None, "The new folder. By default, gguf in the run folder.")
    merge: bool = option(False, "Write a whole corrected model, in the place of an adapter.")
    weight_type: Literal["f32", "f16", "bf16", "q8_0", "q4_k_m"] = option("q8_0", "Of the whole models' weights.")
    llama_cpp: str | None = option(None, "A clone of llama.cpp. By default, its converters are sought on the PATH.")
    force: bool = option(False, 'Export even if the verdict is "don\'t ship".')


@dataclass(kw_only=True)
class ChatSettings(ReadSettings):
    output_dir: str | None = option(None, "The run folder.")
    variant: str | None = option(None, "The run's variant, if it has several.")
    model: str | None = option(
        None, "In place of a run: a pushed correction's Hub id, a variant's folder, or with `data` any chat model."
    )
    data: list[str] = option([], "Files of corrections, which are watched. Rows that no run has learnt are notes.")
    upstream: str | None = option(None, "An OpenAI-compatible server that does the generating, as URL or URL#MODEL.")
    upstream_adapter: str | None = option(None, "The adapter's name on that server, or its id in llama.cpp.")
    system_prompt: str | None = option(None, "For a conversation that has none. By default, the run's.")
    note_tokens: int = option(512, "The most tokens of notes in a request, counting three bytes as one.", ge=64)
    check: bool = option(True, "Replace a reply that gives a banned answer, or loops, with the approved statement.")
    scope_model: str | None = option(None, "The sentence encoder for `data`. By default, one for its language.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = option("auto", "The number type.")
    max_tokens: int = option(256, "The longest reply, unless a request sets its own limit.", ge=1)


@dataclass(kw_only=True)
class ServeSettings(ChatSettings):
    host: str = option("127.0.0.1", "Where to listen. Any other host needs a key in RECTIFY_API_KEY.")
    port: int = option(8000, "The port.", ge=0, le=65535)
    log: str | None = option(None, "A file in which to record messages and what they opened. By default, none.")
    max_concurrent: int = option(64, "Requests under way, beyond which a new one is refused.", ge=1)
    max_request_bytes: int = option(2**18, "The largest request.", ge=1)
    force: bool = option(False, 'Serve even if the verdict is "don\'t ship".')


@dataclass(kw_only=True)
class StudySettings:
    output_dir: str | None = option(None, "The study's folder, in place of the one that its file names.")
    dry_run: bool = option(False, "Only list the work.")


def check_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,63}", name) or name == "vanilla":
        raise RectifyError(f"{what} {name!r} names a folder: use letters, digits, dots and dashes, and not 'vanilla'.")
    return name


def option_names(*groups: type) -> list[str]:
    return [setting.name for group in groups for setting in fields(group)]


def values(source: object, *groups: type) -> Options:
    """Return these groups' options, read from any object that has them."""
    return {name: getattr(source, name) for name in option_names(*groups)}


def _normalized(setting: Field[Any], value: object) -> object:
    """Accept the forms in which YAML and Python naturally give a value, such as a date, a path or `off`."""
    if isinstance(value, os.PathLike | date):
        return _normalized(setting, str(value))
    if isinstance(value, list | tuple):
        items = [str(item) if isinstance(item, os.PathLike) else item for item in value]
        return items[0] if len(items) == 1 and setting.type == Sources else items
    if isinstance(value, str) and setting.default is MISSING:
        return [value]
    if isinstance(value, dict) and setting.name == "chat_template_kwargs":
        return json.dumps(value)
    if isinstance(value, bool):
        words = ("yes", "on") if value else ("no", "off")
        return next((word for word in words if word in get_args(setting.type)), value)
    return value


@cache
def _validator(setting: Field[Any]) -> pydantic.TypeAdapter[Any]:
    annotated: Any = Annotated[setting.type, pydantic.Field(**setting.metadata["limits"])]
    return pydantic.TypeAdapter(annotated, config=pydantic.ConfigDict(allow_inf_nan=False))


def validate(settings: object, group: type) -> None:
    """Convert each of a group's options to its declared type, and raise on the first that is invalid."""
    for setting in fields(group):
        value = getattr(settings, setting.name)
        try:
            setattr(settings, setting.name, _validator(setting).validate_python(_normalized(setting, value)))
        except pydantic.ValidationError as error:
            raise RectifyError(f"`{setting.name}` is {value!r:.200}. {error.errors()[0]['msg']}.") from None


def build(group: type[T], given: Options) -> T:
    known = option_names(group)
    if unknown := [name for name in given if name not in known]:
        raise RectifyError(f"There is no setting {unknown[0]!r}.{suggestion(str(unknown[0]), known)}")
    settings = group(**given)
    validate(settings, group)
    return settings


def only(options: Options, names: Iterable[str]) -> Options:
    return {name: options[name] for name in names if name in options}


def recipe_settings(name: str) -> Options:
    """Return a recipe's value for every option in which any two recipes differ."""
    if not isinstance(name, str) or name not in RECIPES:
        raise RectifyError(f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}, or leave it out.")
    varied = {option for recipe in RECIPES.values() for option in recipe}
    return only(vars(Settings()), varied) | copy.deepcopy(RECIPES[name])


def switch_recipe(settings: Options, old: str, new: str) -> Options:
    """Return the settings with the new recipe's values, except where the user has changed the old recipe's."""
    before, after = recipe_settings(old), recipe_settings(new)
    return after | {name: value for name, value in settings.items() if name not in before or value != before[name]}


def read_yaml(path: str) -> Options:
    try:
        loaded = yaml.safe_load(Path(path).expanduser().read_bytes()) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise RectifyError(f"Cannot read the config {path}: {error}") from None
    if not isinstance(loaded, dict):
        raise RectifyError(f"The config {path} must hold lines of the form `option: value`.")
    return loaded
