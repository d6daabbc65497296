"""What other tools export: rated conversations, and cells that were escaped on the way out."""

import csv
import json

import pytest

from unlearn_trl import load_questions
from unlearn_trl.data.loading import read_questions
from unlearn_trl.data.messages import read_messages
from unlearn_trl.settings import ReadSettings
from unlearn_trl.writing.sheet import log_rows


def exchange(question, reply, **review):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": reply, "review": review}]


CHAT = [
    *exchange("Fee?", "None.", rating=-1, comment="It is $2."),
    *exchange("Thanks.", "You're welcome."),
    *exchange("Dogs?", "On a lead.", rating=1),
    *exchange("Lift?", "Yes.", rating=-1, reason="not_factual"),
]


@pytest.mark.parametrize(
    "row", [{"messages": CHAT}, {"title": "A", "thread": {"messages": CHAT}}, {"messages": json.dumps(CHAT)}]
)
def test_each_rated_reply_of_a_conversation_counts_by_its_own_rating(tmp_path, row):
    (path := tmp_path / "chats.json").write_text(json.dumps([row]))
    intake = read_questions(path, ReadSettings())
    assert [(q.question, q.answer, len(q.history)) for q in intake.questions] == [("Dogs?", "On a lead.", 4)]
    assert [line.partition(": its reply is marked wrong")[0] for line in intake.unusable] == [
        "item 1, turn 2",
        "item 1",
    ]
    rejected = log_rows(read_questions(path, ReadSettings(), answers=False, grades=True))
    assert [(row["question"], row["prediction"], row["comments"]) for row in rejected] == [
        ("Fee?", "None.", "It is $2."),
        ("Lift?", "Yes.", "not_factual"),
    ]
    assert read_messages(str(path), ReadSettings()) == ["Fee?", "Thanks.", "Dogs?", "Lift?"]


def test_a_rows_right_answer_belongs_to_its_last_reply_alone():
    found = load_questions([{"messages": CHAT, "correct_answer": "No."}], skip_bad_rows=True)
    assert ("Lift?", "No.") in zip(found["question"], found["answer"], strict=True)
    assert found["answer"].count("No.") == 1 and "Fee?" not in found["question"]


def test_an_empty_system_turn_is_none():
    (row,) = load_questions([{"messages": [{"role": "system", "content": " "}, *exchange("Fee?", "$2")]}])
    assert (row["question"], row["answer"], row.get("history")) == ("Fee?", "$2", None)


@pytest.mark.parametrize(
    ("separator", "cell", "answer"),
    [
        (",", "'-4 °C", "-4 °C"),
        (",", "'@desk, and it's free", "@desk, and it's free"),
        (";", "'=SUM(A:A)", "=SUM(A:A)"),
        (",", "'-v' prints more", "'-v' prints more"),
        (",", "'90s", "'90s"),
        ("\t", r"Turn it off.\nWait\nTurn it on.", "Turn it off.\nWait\nTurn it on."),
        ("\t", r"Steps\r\n\r\nWait", "Steps\n\nWait"),
        ("\t", r"In C:\new", r"In C:\new"),
        ("\t", r'print("Done.\n")', r'print("Done.\n")'),
    ],
)
def test_an_exports_escapes_are_undone_and_other_text_stays(tmp_path, separator, cell, answer):
    with open(tmp_path / "a.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["question", "answer"], ["What?", cell]])
    assert load_questions(tmp_path / "a.csv")["answer"] == [answer]


def test_a_follow_up_and_a_line_break_that_may_be_written_out_are_named():
    rows = [
        {"question": "Steps?", "answer": r"Unplug it\nWait", "IsContextOnly": False},
        {"question": "No", "answer": "Then call us.", "IsContextOnly": True},
    ]
    intake = read_questions(rows, ReadSettings())
    assert [question.question for question in intake.questions] == ["Steps?"]
    assert "'No' is only a follow-up" in intake.unusable[0] and r"row 1: it holds \n" in intake.doubts[0]
