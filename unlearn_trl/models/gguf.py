"""Runs llama.cpp's own converters and its quantiser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ..errors import RectifyError
from ..terminal import step

MODEL_CONVERTER, ADAPTER_CONVERTER, QUANTISER = "convert_hf_to_gguf.py", "convert_lora_to_gguf.py", "llama-quantize"
CONVERTED_TYPES = ("f32", "f16", "bf16", "q8_0")  # which the converter writes by itself
SHOWN_LINES = 8  # of a program's output, if it fails


class LlamaCpp:
    def __init__(self, folder: str | None, weight_type: str) -> None:
        """The programs are in `folder`, a clone of llama.cpp, or on the PATH. A missing one is refused at once."""
        own = [Path(folder).expanduser() / part for part in ("", "build/bin")] if folder else []
        path = os.pathsep.join([*map(str, own), os.environ.get("PATH", "")])
        needed = [MODEL_CONVERTER, ADAPTER_CONVERTER, *[QUANTISER] * (weight_type not in CONVERTED_TYPES)]
        self.weight_type, self.programs = weight_type, dict[str, str]()
        for name in needed:
            if not (found := shutil.which(name, os.F_OK, path)):
                raise RectifyError(
                    f"llama.cpp's {name} was not found. Clone https://github.com/ggml-org/llama.cpp and name that "
                    f"folder with --llama_cpp. For fewer than 8 bits, also build {QUANTISER} or put it on the PATH."
                )
            self.programs[name] = found

    def _run(self, name: str, *arguments: str | Path) -> None:
        command = [*[sys.executable] * name.endswith(".py"), self.programs[name], *map(str, arguments)]
        with step(f"Running {name}"):
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        if done.returncode:
            raise RectifyError(f"llama.cpp's {name} failed:\n" + "\n".join(done.stdout.splitlines()[-SHOWN_LINES:]))

    def convert_model(self, folder: Path, file: Path) -> None:
        if self.weight_type in CONVERTED_TYPES:
            self._run(MODEL_CONVERTER, folder, "--outfile", file, "--outtype", self.weight_type)
            return
        self._run(MODEL_CONVERTER, folder, "--outfile", whole := file.with_suffix(".whole"), "--outtype", "bf16")
        self._run(QUANTISER, whole, file, self.weight_type)
        whole.unlink()

    def convert_adapter(self, folder: Path, original: Path, file: Path) -> None:
        """An adapter is small, so it keeps 16 bits."""
        self._run(ADAPTER_CONVERTER, folder, "--base", original, "--outfile", file, "--outtype", "f16")
