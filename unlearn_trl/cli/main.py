"""The `rectify` command: it parses and calls. Each command imports what it needs, so that help is instant."""

import argparse
import errno
import os
import shutil
import sys
import traceback
from collections.abc import Sequence
from dataclasses import fields
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, get_args, get_origin

from ..errors import RectifyError, finite, suggestion
from ..settings import (
    AffectedSettings,
    ChatSettings,
    CheckSettings,
    ExplainSettings,
    ExportSettings,
    Options,
    PushSettings,
    ServeSettings,
    Settings,
    SheetSettings,
    StudySettings,
    build,
    option_names,
    read_yaml,
)
from ..terminal import inert, is_main

Chatting = TypeVar("Chatting", bound=ChatSettings)
COMMANDS: dict[str, tuple[type, str]] = {
    "demo": (Settings, "the whole job on bundled questions"),
    "run": (Settings, "answer, find beliefs, train, answer again and report"),
    "mine": (Settings, "answer, and write beliefs.jsonl for you to review"),
    "train": (Settings, "train on beliefs.jsonl as it stands"),
    "eval": (Settings, "evaluate a run's variants, or a --candidate, and report"),
    "report": (Settings, "write report.html again, and apply the gates"),
    "affected": (AffectedSettings, "say which corrections each prompt opens"),
    "chat": (ChatSettings, "try a corrected model in the terminal, beside the original"),
    "serve": (ServeSettings, "serve a corrected model with OpenAI's chat API"),
    "push": (PushSettings, "upload a variant to the Hub"),
    "export": (ExportSettings, "write a variant as GGUF files, for llama.cpp and Ollama"),
    "explain": (ExplainSettings, "show the beliefs behind the model's answer to one question, or to each in a file"),
    "check": (CheckSettings, "show what is read from a file, with no model"),
    "sheet": (
        SheetSettings,
        "make a sheet of corrections from a FAQ, a changelog, docs or logs, or of messages to mark",
    ),
    "study": (StudySettings, "run models x data sets x methods x seeds, and write the paper's tables and figures"),
}
DEMO = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "output_dir": "runs/demo"}
DEMO_FILES = {"data": "demo.jsonl", "records": "demo_records.jsonl"}
MOST_USED = (
    "model", "data", "output_dir", "system_prompt", "outside", "previous", "writer", "tests", "eval_data",
    "retain_data", "scope", "merge", "min_kept",
)  # fmt: skip


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RectifyError(f"{message}. See `{self.prog} --help`.")


def _add_options(parser: argparse.ArgumentParser, kind: type) -> None:
    """Add a flag for each setting, grouped by the class that declares it. Flags that are not typed stay unset."""
    common, added = parser.add_argument_group("most used"), set[str]()
    for owner in reversed(kind.__mro__[:-1]):
        group = parser.add_argument_group(owner.__name__.removesuffix("Settings").lower())
        names = vars(owner).get("__annotations__", {}).keys() - added  # a subclass may declare one again
        added |= names
        for setting in (f for f in fields(kind) if f.name in names):
            origin, parts, default = get_origin(setting.type), get_args(setting.type), getattr(kind(), setting.name)
            options: dict[str, Any] = {"type": parts[0] if parts else setting.type, "metavar": "X"}
            if bool in (setting.type, *parts):
                options = {"type": _truth, "nargs": "?", "const": True, "metavar": "true|false"}
            elif list[str] in parts:
                options |= {"nargs": "+", "action": "extend"}
            elif origin is Literal:
                options = {"choices": parts}
            elif origin is list:
                options |= {"nargs": "+", "action": "extend"}
            text = setting.metadata["help"]
            text += f" Default: {default}" if default not in (None, []) else ""
            flags = dict.fromkeys((f"--{setting.name}", f"--{setting.name.replace('_', '-')}"))
            action = (common if kind is Settings and setting.name in MOST_USED else group).add_argument(
                *flags, help=text.replace("%", "%%"), **options
            )
            action.option_strings = action.option_strings[:1]  # the dashed spelling works, and stays out of the help


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return text.lower() == "true"


def parser() -> Parser:
    top = Parser(
        prog="rectify", description="See why a model gets questions wrong, fix it, and measure what else changed."
    )
    top.add_argument("--version", action="version", version=f"belief-rectify {version('belief-rectify')}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (kind, text) in COMMANDS.items():
        usage = "%(prog)s [--model X] [--data X] [--output_dir X] [options]" if kind is Settings else None
        command = commands.add_parser(
            name, help=text, description=text, usage=usage, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        if name == "check":
            command.add_argument("files", nargs="*", help="files, or Hub data sets. By default, the config's `data`.")
        if name == "sheet":
            command.add_argument("file", help="a FAQ, a changelog or docs in Markdown or text, or logs")
        if name == "study":
            command.add_argument("file", help="the study, as YAML")
        else:
            command.add_argument("--config", metavar="FILE", help="A YAML file of these options. Flags override it.")
        _add_options(command, kind)
    return top


def parse(argv: Sequence[str]) -> tuple[str, Options]:
    """Return the command, and only the settings that the user gave."""
    argv = [f"{w}=true" if w in ("--json", "--dry_run", "--dry-run") else w for w in argv]  # the file may follow
    typed, unknown = parser().parse_known_args(argv)
    given = {name: value for name, value in vars(typed).items() if value != []}
    kind = COMMANDS[command := given.pop("command")][0]
    if unknown:
        word = unknown[0].partition("=")[0]
        close = suggestion(word, (f"--{setting.name}" for setting in fields(kind)))
        raise RectifyError(f"`rectify {command}` has no option {word}.{close or f' See `rectify {command} --help`.'}")
    configured = _configured(command, given.pop("config")) if "config" in given else {}
    if command == "explain" and "question" in given:
        configured.pop("data", None)
    return command, configured | given


def _configured(command: str, path: str) -> Options:
    """Read a config. A run's config serves every command, and each takes the options that it has."""
    options, known = read_yaml(path), option_names(COMMANDS[command][0])
    if command == "check" and "data" in options:
        options["files"] = [options["data"]] if isinstance(options["data"], str) else options["data"]
    if command in ("chat", "serve") and "data" in options and "output_dir" in options:
        # A run's model is the original, not the corrected one, and its data may hold more than corrections.
        options = {name: value for name, value in options.items() if name not in ("model", "data")}
    unused = set(option_names(Settings)) - set(known)
    return {name: value for name, value in options.items() if name not in unused}


def _stage(command: str, given: Options) -> int:
    from ..evaluation.verdict import decide
    from ..run.api import perform
    from .display import show, show_outcome
    from .explain import show_beliefs

    if command == "demo":
        bundled = {option: str(files("unlearn_trl.resources") / name) for option, name in DEMO_FILES.items()}
        command, given = "run", DEMO | bundled | given
    done = perform(command, given)
    path = done.folder.path
    if not is_main():
        return 0
    if command == "train":
        show(f"Saved in {path / 'models'}. Next: rectify eval --output_dir {path}")
        return 0
    show_beliefs(list(done.beliefs.values()))
    if done.outcome is None:
        show(f"Read and edit the records in {path / 'beliefs.jsonl'}. Next: rectify train --output_dir {path}")
        return 0
    show_outcome(done.outcome, verdict := decide(done.outcome))
    show(f"Report: {path / 'report.html'}")
    if verdict.gated and not verdict.passes_gate:
        show(f"Gate failed: the verdict is “{verdict.decision}”.")
    return 0 if verdict.passes_gate else 1


def _study(given: Options) -> int:
    from ..study.plan import read_plan
    from .display import show

    source = given.pop("file")
    settings = build(StudySettings, given)
    plan = read_plan(source, settings.output_dir)
    if settings.dry_run:
        show("\n".join(plan.listing()))
        return 0
    from ..study.runner import conduct  # loads torch

    main_table = conduct(plan)
    if is_main():
        show(f"{main_table}\nTables, figures and the sheet to rate: {plan.output_dir}")
    return 0


def _check(given: Options) -> int:
    from .check import check

    return check(given)


def _sheet(given: Options) -> int:
    from .sheet import sheet

    return sheet(given.pop("file"), build(SheetSettings, given))


def _affected(given: Options) -> int:
    from ..run.affected import affected
    from .display import show_affected

    settings = build(AffectedSettings, given)
    show_affected(affected(settings), settings.json)
    return 0


def _chat(given: Options) -> int:
    from .chat import chat

    chat(_checked_for_upstream(build(ChatSettings, given), given))
    return 0


def _checked_for_upstream(settings: Chatting, given: Options) -> Chatting:
    if settings.upstream and "max_tokens" in given:
        raise RectifyError("With --upstream, that server sets the longest reply. Leave --max_tokens out.")
    if settings.upstream_adapter and not settings.upstream:
        raise RectifyError("--upstream_adapter names an adapter of the server in --upstream, so give that too.")
    return settings


def _serve(given: Options) -> int:
    settings = _checked_for_upstream(build(ServeSettings, given), given)
    from ..serving.server import serve

    serve(settings)
    return 0


def _push(given: Options) -> int:
    from ..run.push import push

    print(f"Uploaded to {push(build(PushSettings, given))}")
    return 0


def _export(given: Options) -> int:
    from ..run.export import export
    from .display import show

    show(export(build(ExportSettings, given)))
    return 0


def _explain(given: Options) -> int:
    from ..run.explain import explain_file, explain_one
    from .explain import show_causes, show_explanation, show_wrong_answer

    if given.get("data"):
        show_causes(explain_file(build(ExplainSettings, given), show_wrong_answer))
    else:
        show_explanation(explain_one(given.pop("model", None), None, given), given.get("answer"))
    return 0


def _dispatch(command: str, given: Options) -> int:
    others = {
        "check": _check,
        "study": _study,
        "sheet": _sheet,
        "affected": _affected,
        "chat": _chat,
        "serve": _serve,
        "push": _push,
        "export": _export,
        "explain": _explain,
    }
    return others[command](given) if command in others else _stage(command, given)


def _disk_is_full(error: Exception, given: Options) -> bool:
    """Say whether a write failed for lack of space, which torch and safetensors report in errors of their own."""
    folder = Path(given.get("output_dir") or ".")
    named = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in str(error)
    return named or (folder.is_dir() and shutil.disk_usage(folder).free < 2**16)


def main(argv: Sequence[str] | None = None) -> int:
    for name, value in (
        ("HF_HUB_DISABLE_TELEMETRY", "1"),
        ("TRANSFORMERS_VERBOSITY", "error"),
        ("HF_HUB_VERBOSITY", "error"),
    ):
        os.environ.setdefault(name, value)
    given: Options = {}
    try:
        command, given = parse(sys.argv[1:] if argv is None else argv)
        with finite():
            return _dispatch(command, given)
    except KeyboardInterrupt:
        message, status = "Interrupted. The same command carries on from here.", 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if isinstance(error, RectifyError):
            message = str(error)
        elif _disk_is_full(error, given):
            message = "The disk is full. Free some space, and the same command carries on from here."
        elif isinstance(error, OSError) and error.filename:
            message = f"{error.strerror}: {error.filename}"
        else:  # Python's own status for this would be 1, which says that a gate failed
            traceback.print_exc()
            return 3
        status = 2
    print(f"rectify: {inert(message)}", file=sys.stderr)
    return status
