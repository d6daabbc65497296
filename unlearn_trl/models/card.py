"""The model card of a saved or uploaded correction."""

from huggingface_hub import ModelCard, ModelCardData

CARD = """# {title}

{what} of {base}, trained with belief-rectify's `{method}` method to correct questions that the model got wrong.
belief-rectify implements *Rectifying Belief Space via Unlearning to Harness LLMs' Reasoning* (Niwa, Kaneko and Inui).

## Measured results

{verdict}{results}
{prompt}
## How to load it

```python
{load}
```

{serve}{published}
"""
UNPUBLISHED = (
    "The questions and beliefs that it was trained on are not published here. The weights can still reveal them."
)
SERVE = """Or serve it behind OpenAI's chat API:

```text
rectify serve --model {repo}{force}
```

"""
WITH_SCOPE = (
    "`CorrectedModel` and `rectify serve` switch the adapter on only for the messages in its scope. peft loads the "
    "adapter alone, which is then always on. `scope.json` holds its author's wordings as text: the corrected "
    "questions, their rewordings, and generated wordings that may give the answers. Other messages are there only as "
    "embeddings and digests."
)
ADVICE = {"ship with its scope": " Always on, it did not pass: use it as shown below, and do not merge it."}
GREEDY = "It was given on greedy replies, so serve the model at temperature 0 and with no repetition penalty."
PROMPT = "It was corrected under this one, and should be served with it.\n\n"
HIDDEN_PROMPT = "It was corrected under one that is not published here, and should be served with it.\n"
LOAD_SCOPED = """from unlearn_trl import CorrectedModel

corrected = CorrectedModel.from_pretrained("{repo}")
print(corrected.chat([[{{"role": "user", "content": "Hello!"}}]]))"""
LOAD_ADAPTER = """from peft import PeftModel
from transformers import {auto}

model = PeftModel.from_pretrained({auto}.from_pretrained("{base}"), "{repo}")"""
LOAD_PATCH = "from unlearn_trl import PatchConfig  # lets peft load a patch\n" + LOAD_ADAPTER
KINDS = {"adapter": ("An adapter", LOAD_ADAPTER), "patch": ("A patch", LOAD_PATCH)}
LOAD_MODEL = """from transformers import {auto}

model = {auto}.from_pretrained("{repo}")"""


def model_card(
    repo: str, base: str | None, kind: str, method: str, results: dict[str, str] | str,
    system_prompt: str | None = None, multimodal: bool = False, scoped: bool = False, verdict: str | None = None,
    hides_prompt: bool = False,
) -> str:  # fmt: skip
    """Write the card. `kind` is "adapter", "patch" or "model", and `results` a table or a sentence.

    `verdict` is the decision, which `rectify serve` reads from the metadata. With `hides_prompt`, the card says only
    that there was a system prompt.
    """
    what, load = KINDS.get(kind, ("A fine-tuned copy", LOAD_MODEL))
    data = ModelCardData(
        base_model=base,
        library_name="peft" if kind in KINDS else "transformers",
        pipeline_tag="text-generation",
        tags=["belief-rectify", "unlearning", "trl"],
        belief_rectify_verdict=verdict,
    )
    if isinstance(results, dict) and results:
        results = "\n".join(["| Measure | Value |", "|---|---|", *(f"| {k} | {v} |" for k, v in results.items())])
    auto = "AutoModelForImageTextToText" if multimodal else "AutoModelForCausalLM"
    quoted = "".join(f"    {line}\n" for line in (system_prompt or "").splitlines())
    text = CARD.format(
        title=repo.rpartition("/")[2],
        what=what,
        base=f"[{base}](https://huggingface.co/{base})" if base else "a base model that is not on the Hub",
        method=method,
        results=results or "Nothing was measured.",
        prompt=quoted and "\n## The system prompt\n\n" + (HIDDEN_PROMPT if hides_prompt else PROMPT + quoted),
        verdict=f"The verdict is **{verdict}**.{ADVICE.get(verdict, '')} {GREEDY}\n\n" if verdict else "",
        serve=SERVE.format(repo=repo, force=" --force" * (verdict == "don't ship")) if verdict else "",
        published=WITH_SCOPE if scoped else UNPUBLISHED,
        load=(LOAD_SCOPED if scoped else load).format(base=base or "YOUR_BASE_MODEL", repo=repo, auto=auto),
    )
    return str(ModelCard(f"---\n{data.to_yaml()}\n---\n{text}"))


def notes_card(label: str, verdict: str | None) -> str:
    """Write the card of a variant that has no weights."""
    data = ModelCardData(tags=["belief-rectify"], belief_rectify_verdict=verdict)
    text = f"# {label}\n\nCorrections that `rectify serve` and `CorrectedModel` put in the model's prompt as notes.\n"
    return str(ModelCard(f"---\n{data.to_yaml()}\n---\n{text}"))
