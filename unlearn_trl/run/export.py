"""Writes one variant of a run as GGUF files for llama.cpp, with Modelfiles for Ollama."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from ..answering.prompting import Prompter
from ..errors import RectifyError
from ..evaluation.outcome import WITH_SCOPE
from ..evaluation.verdict import SHIP, variant_decision
from ..models import hub
from ..models.families import merged
from ..models.gguf import LlamaCpp
from ..models.loading import identity, kind_of, load_model, load_tokenizer, local_folder
from ..models.modelfile import CONVERSATION, SYSTEM, ChatFormat, modelfile
from ..models.saving import keep_original_files
from ..scope.notes import for_template, with_system_prompt
from ..settings import ExportSettings, Settings
from .folder import Folder
from .options import run_settings
from .results import read_outcome, variant_to_release

ORIGINAL, ADAPTER, MERGED = "original.gguf", "adapter.gguf", "merged.gguf"
MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.model", "*.txt")  # which the converter reads


def chat_format(tokenizer: PreTrainedTokenizerBase, settings: Settings) -> ChatFormat:
    prompter, start = Prompter(tokenizer, settings), tokenizer.bos_token or ""
    engine_adds_start = tokenizer.encode("a")[0] == tokenizer.bos_token_id

    def prompt(system: str | None) -> str:
        turns = for_template(tokenizer, with_system_prompt(CONVERSATION, system))
        return prompter.conversation(list(map(dict, turns)), thinking=True).text.removeprefix(start * engine_adds_start)

    return ChatFormat.of(prompt(settings.system_prompt), prompt(SYSTEM))


def _original(settings: Settings, fingerprint: str) -> Path:
    """Return the folder of the very weights that the variant was trained on."""
    name = settings.model or ""
    if name and not Path(name).is_dir() and hub.is_commit(fingerprint):
        return local_folder(name, *MODEL_FILES, revision=fingerprint)
    if not (name and Path(name).is_dir()) or identity(name) != fingerprint:
        raise RectifyError("The run's original model was given from Python, or has changed or moved since.")
    return Path(name)


def _save_merged(original: Path, adapter: Path, folder: Path, settings: Settings) -> Path:
    loaded = replace(settings, model=str(original), adapter=str(adapter), load_in_4bit=False)
    merged(load_model(loaded, on_host=True)).save_pretrained(folder)
    load_tokenizer(str(original), str(adapter)).save_pretrained(folder)
    keep_original_files(str(original), folder)
    return folder


def _write(tools: LlamaCpp, variant: Path, original: Path, merge: bool, run: Settings, folder: Path) -> None:
    tokenizer, kind = load_tokenizer(str(original)), kind_of(variant)
    chat = chat_format(tokenizer, run) if tokenizer.chat_template else None
    tools.convert_model(original, folder / ORIGINAL)
    if kind == "adapter" and not merge:
        tools.convert_adapter(variant, original, folder / ADAPTER)
    else:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            whole = variant if kind == "model" else _save_merged(original, variant, Path(scratch), run)
            tools.convert_model(whole, folder / MERGED)
    if chat:
        corrected = modelfile(chat, ORIGINAL, ADAPTER) if (folder / ADAPTER).exists() else modelfile(chat, MERGED)
        (folder / "Modelfile").write_text(corrected, encoding="utf-8")
        (folder / "Modelfile.original").write_text(modelfile(chat, ORIGINAL), encoding="utf-8")


def _how_to_serve(output: Path, run: Path, label: str, needs_scope: bool) -> str:
    def at(name: str) -> str:
        return shlex.quote(str(output / name))

    serve = f"rectify serve --output_dir {shlex.quote(str(run))} --variant {label} --upstream"
    ollama = [f"ollama create corrected -f {at('Modelfile')}"]
    llama = [f"llama-server -m {at(MERGED)}"] * (not needs_scope)
    if (output / ADAPTER).exists():
        llama = [f"llama-server -m {at(ORIGINAL)} --lora {at(ADAPTER)}"]
        llama += [f"{serve} http://127.0.0.1:8080/v1"] * needs_scope
    if needs_scope:
        ollama.append(f"ollama create original -f {at('Modelfile.original')}")
        ollama.append(f"{serve} 'http://127.0.0.1:11434/v1#original' --upstream_adapter corrected")
    ways = {"llama.cpp": llama, "Ollama": ollama if (output / "Modelfile").exists() else []}
    lines = [f"With {name}:\n  " + "\n  ".join(commands) for name, commands in ways.items() if commands]
    caution = "The verdict does not allow it always on, so let `rectify serve` switch it by its scope."
    return "\n".join([f"Written to {output}. {caution * needs_scope}".rstrip(), *lines])


def export(settings: ExportSettings) -> str:
    """Write the files into a new folder, which appears whole or not at all. Return how to serve them."""
    folder = Folder(settings.output_dir)
    outcome = read_outcome(folder)
    label = variant_to_release(outcome, settings.variant, settings.force, "export")
    output = Path(settings.output).expanduser() if settings.output else folder.path / "gguf"
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise RectifyError(f"{output} is there already. Name a new folder with --output.")
    tools, run = LlamaCpp(settings.llama_cpp, settings.weight_type), run_settings({}, outcome.record["settings"])
    original = _original(run, outcome.entry(label)["model"])
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as scratch:
        (new := Path(scratch, "new")).mkdir()
        _write(tools, folder.path / "models" / label, original, settings.merge, run, new)
        new.replace(output)
    needs_scope = label + WITH_SCOPE in outcome.variants and variant_decision(outcome, label) != SHIP
    return _how_to_serve(output, folder.path, label, needs_scope)
