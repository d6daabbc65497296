"""Writes the search as a `custom_generate` folder for the Hub: `python -m fbbs_generate.export FOLDER`."""

import argparse
import shutil
from pathlib import Path

from transformers.dynamic_module_utils import get_relative_import_files

CARD = """---
library_name: transformers
tags:
- custom_generate
---
# Forward-Backward Beam Search

Finds the text that leads a causal language model from a prompt to a given suffix (Niwa, Kaneko and Inui,
*Rectifying Belief Space via Unlearning to Harness LLMs' Reasoning*). It needs only transformers and torch.

```python
inputs = tokenizer("Do swallows have gills? The concise fact to solve the problem is that", return_tensors="pt")
out = model.generate(**inputs, custom_generate="PATH_OR_REPO_OF_THIS_FOLDER", trust_remote_code=True,
                     tokenizer=tokenizer, suffix=". Therefore, the answer is yes.")
```
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fbbs_generate.export", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    folder = parser.parse_args().folder
    if folder.exists() and (not folder.is_dir() or any(path.name[0] != "." for path in folder.iterdir())):
        parser.error(f"{folder} is not empty. Name a new folder.")
    target = folder / "custom_generate"
    target.mkdir(parents=True)
    entry = Path(__file__).with_name("generate.py")
    for source in (entry, *get_relative_import_files(entry)):
        shutil.copy(source, target)
    (folder / "README.md").write_text(CARD, encoding="utf-8")
    print(f"Wrote {folder}. Upload it with: hf upload YOUR_NAME/fbbs {folder}")


if __name__ == "__main__":
    main()
