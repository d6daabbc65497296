"""Finds the question, the answer and the rest in one row, whatever its layout."""

import ast
import json
import math
import re
import unicodedata
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ..errors import RectifyError
from ..read_settings import ReadSettings
from .records import Question
from .tables import MAX_CELL, Unreadable

MAX_QUESTION = 100_000  # characters, also of an answer or a choice
MAX_CHOICES = 100

# In order of preference. Case, spaces and punctuation in a column's name do not matter.
NAMES = {
    "question": "question questionstem questiontext questions prompt query instruction input problem q "
    "messages conversations",
    "answer": "answer correctanswer answerkey answers rightanswer expectedanswer goldanswer groundtruth correctoption "
    "answerindex answeridx gold target expected reference label completion output response solution correct a",
    "id": "id qid questionid uid",
    "choices": "choices options answerchoices candidates endings",
    "aliases": "aliases alias answeraliases acceptedanswers alternatives",
    "context": "context passage",
    "evidence": "evidence support fact1 fact explanation",
    "paraphrases": "paraphrases paraphrase rephrase",
    "target_reply": "targetreply",
    "must_not_say": "mustnotsay",
    "rewordings": "rewordings",
    "contrasts": "contrasts",
    "locality": "locality",
    "history": "history",
    "prediction": "prediction modelanswer",
    "correct": "correct iscorrect",
}
_CHOICE = re.compile(r"(?:choice|option|answer|ending)?([a-j])|(?:choice|option|ending)(\d\d?)")
_DISTRACTOR = re.compile(r"(?:distractor|incorrectanswer|wronganswer)s?\d*")
_ROLES = {"human": "user", "gpt": "assistant"}
_VERDICTS = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0"), False
)


class BadRow(Exception):
    pass


@lru_cache(4096)
def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


@dataclass
class Draft:
    """A question whose answer may still be a letter or an index."""

    question: Question
    labels: list[str] = field(default_factory=list)  # of the choices, where the source gives them
    unshuffled: bool = False  # the choices were made from the answer and distractors


class Layout:
    """Which of these columns holds what."""

    def __init__(self, names: list[str], settings: ReadSettings, needs_answers: bool = True) -> None:
        self.names, self.settings, self.needs_answers = names, settings, needs_answers
        self.by_key = {_key(name): name for name in reversed(names)}
        self.missing: list[str] = []
        named = {role: self._named(name) for role in NAMES if (name := getattr(settings, f"{role}_column", None))}
        self.distractors = [self._named(name) for name in settings.distractor_columns]
        self.choices = [self._named(name) for name in settings.choice_columns]
        taken = {*named.values(), *self.distractors, *self.choices}
        free = {key: name for key, name in self.by_key.items() if name not in taken}
        self.distractors = self.distractors or [free[key] for key in sorted(free) if _DISTRACTOR.fullmatch(key)]
        found = {match[1] or match[2].zfill(2): name for key, name in free.items() if (match := _CHOICE.fullmatch(key))}
        if not self.choices and ({"a", "b"} <= found.keys() or {"01", "02"} <= found.keys() or "00" in found):
            self.choices = [found[label] for label in sorted(found)]
        self.columns = named
        for role, keys in NAMES.items():
            used = {*self.columns.values(), *self.choices}
            usual = [free[key] for key in keys.split() if key in free and free[key] not in used]
            if role == "answer" and "prediction" in free:
                usual = [name for name in usual if _key(name) != "correct"]
            if role not in self.columns and usual:
                self.columns[role] = usual[0]

    def _named(self, name: str) -> str:
        if name not in self.names and _key(name) not in self.by_key:
            self.missing.append(name)
        return name if name in self.names else self.by_key.get(_key(name), name)

    @property
    def complete(self) -> bool:
        chat = _key(self.columns.get("question", "")) in ("messages", "conversations")
        return (
            not self.missing
            and "question" in self.columns
            and ("answer" in self.columns or chat or not self.needs_answers)
        )

    def complaint(self) -> RectifyError:
        role = "answer" if "question" in self.columns else "question"
        cause = f"There is no column {self.missing[0]!r}" if self.missing else f"No column looks like the {role}"
        remedy = "" if self.missing else f" Name it with --{role}_column, or add a header row."
        return RectifyError(f"{cause}. The columns are: {', '.join(repr(n[:40]) for n in self.names[:30])}.{remedy}")

    def read(self, cells: dict[str, Any]) -> Draft:
        cell: dict[str, Any] = {role: cells.get(name) for role, name in self.columns.items()}
        for name in (*self.columns.values(), *self.choices, *self.distractors):
            if isinstance(value := cells.get(name), Unreadable):
                raise BadRow(f"its {name!r} cannot be read: {value.reason}")
        asked: Any = cell.get("question")
        history, reply = _turns(cell.get("history") or []), None
        if isinstance(asked, dict):  # OpenBookQA and ARC, as their makers publish them
            asked, cell["choices"] = asked.get("stem", asked.get("text")), asked.get("choices", cell.get("choices"))
        if isinstance(asked, str) and re.match(r"\s*\[\s*\{", asked) and _key(self.columns["question"]) == "messages":
            asked = self.items(asked)
        if isinstance(asked, list):
            history = _turns(asked)
            reply = history.pop()["content"] if history and history[-1]["role"] == "assistant" else None
            if not history or history[-1]["role"] != "user":
                raise BadRow("its messages do not end with a question from the user")
            asked = history.pop()["content"]
        answers = self.answers(cell.get("answer")) or self.answers(reply) or ([] if self.needs_answers else [""])
        if not _text(asked) or not answers:
            raise BadRow("it has no answer" if _text(asked) else "it has no question")
        question = Question(_text(cell.get("id")), _text(asked), answers[0], history=history)
        question.aliases = [a for a in dict.fromkeys(answers + self.texts(cell.get("aliases"))) if a != answers[0]]
        for role in ("paraphrases", "must_not_say", "rewordings", "contrasts", "locality"):
            setattr(question, role, self.texts(cell.get(role)))
        question.target_reply = _text(cell.get("target_reply")) or None
        if "supporting_facts" in cells and isinstance(cell.get("context"), list | dict | None):
            question.evidence = _supporting_sentences(cells["supporting_facts"], cell.get("context"))
        else:
            question.evidence = self.texts(cell.get("evidence"), split=False)
            question.context = "\n\n".join(self.texts(cell.get("context"), split=False)) or None
        _add_log(question, cell)
        return self._with_choices(question, cell.get("choices"), cells)

    def _with_choices(self, question: Question, listed: Any, cells: dict[str, Any]) -> Draft:
        draft = Draft(question)
        if isinstance(listed, str) and listed.lstrip().startswith("{"):
            listed = _literal(listed) or listed
        if isinstance(listed, dict):  # parallel lists, or {"A": ..., "B": ...}
            draft.labels = self.texts(listed.get("label") if "text" in listed else list(listed))
            listed = listed["text"] if "text" in listed else list(listed.values())
        items: list[Any] = (
            self.items(listed) if listed not in (None, "") else [cells.get(name) for name in self.choices]
        )
        if items and all(isinstance(item, dict) for item in items):
            draft.labels = [_text(item["label"]) for item in items if "label" in item]
            items = [item.get("text") for item in items]
        question.choices = [_text(item) for item in items]
        while question.choices and not question.choices[-1]:
            question.choices.pop()
        split = len(self.distractors) == 1
        wrong = [text for name in self.distractors for text in self.texts(cells.get(name), split=split)]
        if wrong and not question.choices:
            question.choices, draft.unshuffled = [question.answer, *wrong], True
        if len(question.choices) == 1:
            raise BadRow(
                f"it has one choice: separate choices with {self.settings.list_separator!r}, or set --list_separator"
            )
        if len(question.choices) > MAX_CHOICES:
            raise BadRow(f"it has more than {MAX_CHOICES} choices")
        if max(map(len, (question.question, question.answer, *question.choices))) > MAX_QUESTION:
            raise BadRow(f"its question, answer or a choice is longer than {MAX_QUESTION} characters")
        return draft

    def answers(self, value: Any) -> list[str]:
        if isinstance(value, dict):  # SQuAD and TriviaQA
            return self.answers(value.get("text", value.get("value"))) + self.texts(value.get("aliases"))
        if isinstance(value, list):
            return [
                text
                for item in value
                for text in self.answers(item.get("content", item) if isinstance(item, dict) else item)
            ]
        return self.texts(value, split=_key(self.columns.get("answer", "")) == "answers")

    def items(self, value: Any) -> list[Any]:
        if not isinstance(value, str):
            return list(value) if isinstance(value, list | tuple) else [value]
        if value.lstrip().startswith("[") and isinstance(listed := _literal(value), list):
            return listed
        separator = self.settings.list_separator.replace("\\n", "\n")
        return list(value.split(separator if separator and separator in value else "\n"))

    def texts(self, value: Any, split: bool = True) -> list[str]:
        items = self.items(value) if split or not isinstance(value, str) else [value]
        return [text for item in items if (text := _text(item))]


def _literal(text: str) -> Any:
    """Return a list or dict as JSON or pandas writes it in a cell, or None."""
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        if re.search(r"""['"]\s+['"]""", text):
            raise BadRow(
                "a list in it has no commas between its items, as NumPy prints one: export it as JSON"
            ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict | list | bytes):
        raise BadRow(f"it holds a {type(value).__name__} where text belongs")
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if len(text) > MAX_CELL:
        raise BadRow(f"a cell is longer than {MAX_CELL} characters")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadRow("it holds a NUL or half a Unicode character: save the file as UTF-8")
    return unicodedata.normalize("NFC", text)  # an accent saved apart from its letter would give other tokens


def _turns(messages: Any) -> list[dict[str, str]]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise BadRow("its messages are not a list of {role, content}")
    turns = []
    for message in messages:
        role, content = (
            _text(message.get("role", message.get("from"))).lower(),
            message.get("content", message.get("value")),
        )
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            content = "\n".join(_text(part["text"]) for part in content)
        turns.append({"role": _ROLES.get(role, role), "content": _text(content)})
    return turns


def _add_log(question: Question, cell: dict[str, Any]) -> None:
    verdict = _text(cell.get("correct")).lower()
    if "prediction" not in cell or not (_text(cell["prediction"]) or verdict):
        return
    if verdict and verdict not in _VERDICTS:
        raise BadRow(f"its `correct` is {verdict!r}, not true or false")
    question.prediction, question.correct = _text(cell["prediction"]), _VERDICTS.get(verdict)


def _supporting_sentences(facts: Any, context: Any) -> list[str]:
    """Return HotpotQA's evidence. Its `context` is the pool that the facts point into, and no part of the prompt."""
    try:
        pages = dict(
            zip(context["title"], context["sentences"], strict=True) if isinstance(context, dict) else context or []
        )
        pairs = zip(facts["title"], facts["sent_id"], strict=True) if isinstance(facts, dict) else facts or []
        return [_text(pages[title][int(i)]) for title, i in pairs if int(i) < len(pages.get(title, []))]
    except (KeyError, TypeError, ValueError):
        raise BadRow("its `supporting_facts` and `context` are not in HotpotQA's layout") from None
