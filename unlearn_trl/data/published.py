"""What is particular to well-known data sets and logs."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import regex

from .cells import BadRow, as_literal, as_text, as_texts
from .chats import nested_feedback, with_chat_on_top
from .columns import NAMES, Column
from .feedback import verdict
from .tables import Row

# Names that have these roles only beside the others of their data set.
_DIALECTS = (
    ("src alt", {"question": "src", "answer": "alt", "locality": "loc"}),  # zsRE
    ("src answers", {"question": "src", "locality": "loc"}),
    ("text labels concept", {"question": "text", "answer": "labels"}),  # KnowEdit's WikiBio
    ("targetnew caseid", {"id": "caseid"}),  # CounterFact
)
_SCORED_CHOICES = ("mc1_targets", "target_scores")  # of TruthfulQA and BIG-bench


def dialect(columns: Sequence[Column]) -> dict[str, str]:
    """Return the names that this source has for some roles."""
    keys = {column.key for column in columns}
    roles = next((roles for signs, roles in _DIALECTS if keys >= set(signs.split())), {})
    return {} if "question" in roles and not keys.isdisjoint(NAMES["question"].split()) else roles


def flattened(row: Row) -> Iterator[Row]:
    """Turn a nested record into one plain row for each question."""
    cells = row.cells
    try:
        if isinstance(cells.get("requested_rewrite"), dict | list):
            yield from [Row(row.place, rewrite) for rewrite in _rewrites(cells)]
        elif isinstance(cells.get("success"), list) and isinstance(cells.get("locality"), list):
            yield from _sanitation(cells["success"], cells["locality"])
        elif scored := next((name for name in _SCORED_CHOICES if isinstance(cells.get(name), dict)), None):
            others = {name: cell for name, cell in cells.items() if name != scored}
            yield Row(row.place, others | _scored_choices(cells[scored]))
        elif "supporting_facts" in cells and isinstance(cells.get("context"), list | dict | None):
            found = _supporting_sentences(cells["supporting_facts"], cells.get("context"))
            others = {name: cell for name, cell in cells.items() if name != "supporting_facts"}
            yield Row(row.place, others | {"context": None, "supporting sentences": found})
        else:
            cells = with_chat_on_top(cells)
            yield row._replace(cells=cells | nested_feedback(cells))
    except BadRow as problem:
        yield Row(row.place, {}, str(problem))


def _rewrites(cells: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Return CounterFact's edit. MQuAKE lists several, beside a question of its own that follows from them."""
    others = {name: cell for name, cell in cells.items() if name != "requested_rewrite"}
    rewrites = cells["requested_rewrite"]
    for rewrite in rewrites if isinstance(rewrites, list) else [rewrites]:
        if not isinstance(rewrite, dict):
            raise BadRow("its `requested_rewrite` is not in CounterFact's layout")
        prompt = as_text(rewrite.get("prompt")).replace("{}", as_text(rewrite.get("subject")))
        yield ({} if isinstance(rewrites, list) else others) | rewrite | {"prompt": prompt}


def _sanitation(edits: list[Any], locality: list[Any]) -> Iterator[Row]:
    """Return the edits of KnowEdit's Sanitation, with the file's locality questions dealt out among them."""
    for i, edit in enumerate(edits):
        cells = edit if isinstance(edit, dict) else {}
        yield Row(f"item {i + 1}", cells | {"locality": locality[i :: len(edits)]})


def _scored_choices(scores: dict[str, Any]) -> dict[str, Any]:
    """Return the choices and the right ones, from a score for each. TruthfulQA lists the right one first."""
    if isinstance(scores.get("choices"), list) and isinstance(scores.get("labels"), list):  # as on the Hub
        scores = dict(zip(map(as_text, scores["choices"]), scores["labels"], strict=False))
    right = [text for text, score in scores.items() if verdict(score)]
    return {"correct answer": right, "distractors": [text for text in scores if text not in right]}


def _supporting_sentences(facts: Any, context: Any) -> list[str]:
    """Return HotpotQA's evidence. Its `context` is the pool that the facts point into, and no part of the prompt."""
    try:
        pages = dict(
            zip(context["title"], context["sentences"], strict=True) if isinstance(context, dict) else context or []
        )
        pairs = zip(facts["title"], facts["sent_id"], strict=True) if isinstance(facts, dict) else facts or []
        return [as_text(pages[title][int(i)]) for title, i in pairs if int(i) < len(pages.get(title, []))]
    except (KeyError, TypeError, ValueError):
        raise BadRow("its `supporting_facts` and `context` are not in HotpotQA's layout") from None


def prompts(value: Any, separator: str | None) -> list[str]:
    """Return a list's texts. Editing benchmarks group them by kind, and give each beside its answer."""
    if isinstance(value, str) and separator is not None and re.match(r"""\s*(\[\s*)?\{\s*['"]""", value):
        value = as_literal(value) or value
    if isinstance(value, dict):
        value = value.get("prompt", value.get("question", list(value.values())))
        separator = None
    if isinstance(value, list | tuple):
        return [text for item in value for text in prompts(item, None)]
    return [text.removeprefix("nq question: ") for text in as_texts(value, separator)]  # zsRE's mark of their source


def final_answer(solution: str) -> str | None:
    """Return the result of a worked solution, as GSM8K and MATH mark it."""
    marked = re.findall(r"\S\s*####[ \t]*(-?\$?\d[\d,./]*)[ \t]*$", solution, re.MULTILINE)
    boxed = regex.findall(r"\\boxed(\{(?:[^{}]++|(?1))*+\})", solution)
    results = marked or [braced[1:-1].strip() for braced in boxed]
    return results[-1] if results else None


def working(solution: str) -> str:
    """Return a worked solution without GSM8K's marks."""
    return re.sub(r"<<[^<>]*>>|####.*", "", solution).strip()
