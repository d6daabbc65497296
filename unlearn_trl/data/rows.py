"""Reads the question, the answer and the rest from one row, once the columns have their roles."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .cells import BadRow, as_items, as_literal, as_text, as_texts, as_turns
from .chats import is_chat
from .columns import LISTS, NAMES, Column, holder, name_key
from .feedback import ticked, verdict
from .published import final_answer, prompts, working
from .records import Question
from .roles import Roles
from .typed_lists import labelled_choices, listed_values, may_be_list
from .withdrawals import Withdrawal

MAX_QUESTION = 100_000  # characters, also of an answer or a choice
MAX_CHOICES = 100


@dataclass
class Draft:
    """A question whose answer may still be a letter or an index."""

    question: Question
    labels: list[str] = field(default_factory=list)  # of the choices, where the source gives them
    unshuffled: bool = False  # the choices were made from the answer and distractors
    form: str | None = None  # how its answer names a choice, where the row itself shows that
    doubts: list[str] = field(default_factory=list)
    must_say: list[str] = field(default_factory=list)  # of a test


def _is_withdrawn(column: Column, row: int) -> bool:
    mark = as_text(column.at(row))
    withdrawn = bool(mark) and (name_key(mark) in NAMES["withdrawn"].split() or ticked(mark))
    if withdrawn is None:
        raise BadRow(f"its {column.name!r} is {mark[:80]!r}, not yes or no")
    return withdrawn


def read_withdrawal(roles: Roles, row: int) -> Withdrawal | None:
    if not any(_is_withdrawn(column, row) for column in roles.of["withdrawn"]):
        return None
    with suppress(BadRow):  # a whole row is read as it was before it was withdrawn
        whole = read_row(roles, row).question
        return Withdrawal(whole.question, whole.id, whole.context, "" if whole.choices else whole.answer)
    asked, more, name, context = (holder(roles.of[r], row).at(row) for r in ("question", "input", "id", "context"))
    if is_chat(holder(roles.of["question"], row), asked):
        asked, _ = _last_question(as_turns(asked))
    if not (as_text(asked) or as_text(name)):
        raise BadRow("it is withdrawn, but has neither a question nor an id")
    return Withdrawal(_with_input(asked, more), as_text(name), "\n\n".join(as_texts(context)) or None)


def _with_input(asked: Any, more: Any) -> str:
    return "\n\n".join(as_texts(as_text(asked)) + as_texts(as_text(more)))


def read_row(roles: Roles, row: int) -> Draft:
    separator = roles.separator
    cell = {role: holder(roles.of[role], row).at(row) for role in (*NAMES, "input", "correct")}
    asked: Any = cell["question"]
    history = as_turns(cell["history"] or [])
    if isinstance(asked, dict):  # OpenBookQA and ARC, as their makers publish them
        asked, cell["choices"] = asked.get("stem", asked.get("text")), asked.get("choices", cell["choices"])
    if is_chat(holder(roles.of["question"], row), asked):
        asked, history = _last_question(as_turns(asked))
    if not (asked := _with_input(asked, cell["input"])):
        raise BadRow("it has no question")
    if flag := next((column for column in roles.follow_up_flags if ticked(column.at(row))), None):
        raise BadRow(f"its {flag.name!r} says that {asked[:80]!r} is only a follow-up, and no question by itself")
    answer, *aliases = _answers(roles, row)
    question = Question(as_text(cell["id"]), asked, answer, history=history, evidence=as_texts(cell["evidence"]))
    question.aliases = [a for a in dict.fromkeys(aliases + as_texts(cell["aliases"], separator)) if a != answer]
    question.context = "\n\n".join(as_texts(cell["context"])) or None
    question.target_reply = as_text(cell["target_reply"]) or None
    for role in LISTS:
        setattr(question, role, [text for column in roles.of[role] for text in prompts(column.at(row), separator)])
    if row in holder(roles.of["prediction"], row).cells:
        _add_log(question, as_text(cell["prediction"]), as_text(cell["correct"]))
    if not roles.needs_answers and (rejected := roles.answers.rejected(row)) is not None:
        question.prediction, question.correct = rejected, False
    draft = _with_choices(question, cell["choices"], roles, row, separator)
    if not question.choices:
        _take_choices_from_question(draft, numbered=holder(roles.of["answer"], row).key == "answerkey")
    if not question.choices and roles.answers_are_labels:
        raise BadRow(f"its answer {answer[:80]!r} names a choice, but it has none")
    draft.must_say = [text for column in roles.of["must_say"] for text in as_texts(column.at(row), separator)]
    _split_typed_lists(draft, roles, row)
    if not question.choices and (result := final_answer(answer)):
        question.answer, question.evidence = result, question.evidence or [working(answer)]
    _check_limits(question, separator)
    if re.search(r"\w\\n[A-Z\d*-]", f"{answer} {question.target_reply}"):
        draft.doubts.append(
            "it holds \\n, which is taught as those two characters. If it means a new line, put one there"
        )
    return draft


def read_comments(roles: Roles, row: int) -> list[str]:
    """Return what people wrote about a logged reply."""
    cells = (column.cells.get(row) for column in roles.comments)
    return [text for cell in cells if isinstance(cell, str) and (text := cell.encode(errors="ignore").decode().strip())]


def _last_question(turns: list[dict[str, str]]) -> tuple[str, list[dict[str, str]]]:
    """Return the user's last turn, and the turns before it."""
    turns = turns[:-1] if turns and turns[-1]["role"] == "assistant" else turns
    if not turns or turns[-1]["role"] != "user":
        raise BadRow("its messages do not end with a question from the user")
    return turns[-1]["content"], turns[:-1]


def _answers(roles: Roles, row: int) -> list[str]:
    if roles.of_tests:
        return roles.answers.read(row) or [""]
    if not roles.needs_answers:
        with suppress(BadRow):
            return roles.answers.read(row) or [""]
        return [""]
    if answers := roles.answers.read(row):
        return answers
    names = " or ".join(repr(column.name) for column in roles.of["answer"])
    raise BadRow(f"it has no answer in {names}" if names else "it has no answer, and is not withdrawn")


def _add_log(question: Question, prediction: str, grade: str) -> None:
    if grade and verdict(grade) is None:
        raise BadRow(f"its `correct` is {grade.lower()[:80]!r}, not true or false")
    if prediction or grade:
        question.prediction, question.correct = prediction, verdict(grade)


def _with_choices(question: Question, listed: Any, roles: Roles, row: int, separator: str) -> Draft:
    draft = Draft(question)
    if isinstance(listed, str) and listed.lstrip().startswith("{"):
        listed = as_literal(listed) or listed
    if isinstance(listed, dict):  # parallel lists, or {"A": ..., "B": ...}
        draft.labels = as_texts(listed.get("label") if "text" in listed else list(listed), separator)
        listed = listed["text"] if "text" in listed else list(listed.values())
    apart, distractors = ([c.at(row) for c in roles.of[role] if row in c.cells] for role in ("choice", "distractors"))
    items = apart if listed in (None, "") else as_items(listed, separator)
    if listed in (None, "") and re.search(r"\d", question.answer):
        draft.labels = roles.choice_numbers
    if items and all(isinstance(item, dict) for item in items):
        draft.labels = [as_text(item["label"]) for item in items if "label" in item]
        items = [item.get("text") for item in items]
    question.choices = [as_text(item) for item in items]
    while question.choices and not question.choices[-1]:
        question.choices.pop()
    wrong = [text for cell in distractors for text in as_texts(cell, separator if len(distractors) == 1 else None)]
    if wrong and not question.choices:
        question.choices, draft.unshuffled = [question.answer, *wrong], True
    return draft


def _take_choices_from_question(draft: Draft, numbered: bool) -> None:
    """Read the choices that end a question, if the answer is the label of one. Digits count only if `numbered`."""
    question = draft.question
    label = re.fullmatch(r"\(?([A-Za-z]|\d)[).]?", question.answer)
    if label and (numbered or not label[1].isdigit()):
        stem, choices = labelled_choices(question.question, digits=label[1].isdigit())
        if label[1].upper() in choices:
            question.question, question.choices = stem, list(choices.values())
            draft.labels, draft.form = list(choices), "letter"
        elif choices or question.answer.startswith("("):
            draft.doubts.append(f"its answer {question.answer!r} looks like a label, but no choice has that label")


def _split_typed_lists(draft: Draft, roles: Roles, row: int) -> None:
    """Split old answers that are typed as `$35, $40`, and ask about other cells that may be lists."""
    question, separator = draft.question, roles.separator
    for role in ("aliases", *LISTS):
        cells = [column.at(row) for column in roles.of[role]]
        typed = [as_text(cell) for cell in cells if isinstance(cell, str) and separator not in cell]
        for text in (text for text in typed if text in getattr(question, role)):
            if role == "must_not_say" and (values := listed_values(text, question.accepted)):
                question.must_not_say = [v for old in question.must_not_say for v in (values if old == text else [old])]
            elif may_be_list(text, question.answer, of_questions=role not in ("aliases", "must_not_say")):
                draft.doubts.append(
                    f"its `{role}` {text[:80]!r} is read as one text. If it is several, put {separator} between them, "
                    f"and if it is one, put {separator} after it"
                )


def _check_limits(question: Question, separator: str) -> None:
    if len(question.choices) == 1:
        raise BadRow(f"it has one choice: separate choices with {separator!r}, or set --list_separator")
    if len(question.choices) > MAX_CHOICES:
        raise BadRow(f"it has more than {MAX_CHOICES} choices")
    if max(map(len, (question.question, question.answer, *question.choices))) > MAX_QUESTION:
        raise BadRow(f"its question, answer or a choice is longer than {MAX_QUESTION} characters")
