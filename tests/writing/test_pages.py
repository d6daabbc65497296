"""`rectify sheet` on a changelog or a page of docs, with a scripted writer."""

import json

import pytest

from unlearn_trl import RectifyError, load_questions
from unlearn_trl.cli.main import main
from unlearn_trl.settings import DEFAULT_WRITER
from unlearn_trl.writing.faq import passages
from unlearn_trl.writing.sheet import page_rows


@pytest.fixture
def script(monkeypatch):
    """Return a function that sets the default writer's question, answer and old answer for each sentence."""

    def set_replies(replies):
        def reply(text):
            if "Sentence: " in text:
                return replies[text.partition("Sentence: ")[2]][0]
            if "Question: " not in text:
                return "Change" if any(sentence in text and own[2] for sentence, own in replies.items()) else "fact"
            _, answer, old = next(own for sentence, own in replies.items() if sentence in text and own[0] in text)
            return old if text.endswith("Before:") else answer

        def writer(chats, limit):
            return [reply(chat[-1]["content"]) for chat in chats]

        monkeypatch.setattr("unlearn_trl.writing.sheet.writer_named", {DEFAULT_WRITER: writer}.__getitem__)

    return set_replies


PAGE = """# Releases
## 2.0
- **Prices:** A ticket costs £12, and no
  longer £9.
- Visits went from 15 to 30 minutes. The lift holds 8.

## Can I bring a dog?
No.

## 1.5
* Tickets went up to £9 (was £7).
* Codes are split by `;` in place of `|`.

[2.0]: https://example.org/2.0
"""
REPLIES = {
    "Prices: A ticket costs £12, and no longer £9.": ("What is a ticket?", "£12", "£9"),
    "Visits went from 15 to 30 minutes.": ("How long is a visit?", "30 minutes.", "15 minutes"),
    "The lift holds 8.": ("How many fit in the lift?", "8", ""),
    "Tickets went up to £9 (was £7).": ("What is a ticket?", "£9", "£7"),
    "Codes are split by `;` in place of `|`.": ("What splits codes?", "`;`", "`|`"),
}


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_a_changelog_becomes_todays_values_with_the_old_ones_banned(tmp_path, script, suffix):
    script(REPLIES)
    (tmp_path / "changes.md").write_text(PAGE, encoding="utf-8")
    assert main(["sheet", str(tmp_path / "changes.md"), "--output", str(output := tmp_path / f"a.{suffix}")]) == 0
    assert [(q["question"], q["answer"], q["must_not_say"], q["target_reply"]) for q in load_questions(output)] == [
        ("What is a ticket?", "£12", ["£9", "£7"], None),
        ("How long is a visit?", "30 minutes", ["15"], None),
        ("How many fit in the lift?", "8", [], "The lift holds 8."),
        ("Can I bring a dog?", "No.", [], None),
        ("What splits codes?", ";", ["|"], None),
    ]


SENTENCE = "The Plus plan has 15 seats (was 2.5)."


@pytest.mark.parametrize(
    ("replies", "answer", "note"),
    [
        (("Here is a question", "15", "2.5"), SENTENCE, "wrote no question"),
        (("How many?", "5 seats", "2.5"), SENTENCE, "answer '5 seats' is not in the source"),
        (("How many?", "15", "2"), "15", "no old value to ban"),
        (("Which plan?", "Plus plan", "plan"), "Plus plan", "no old value to ban"),
        (("Are there 15?", "15", ""), "15", "question names the answer"),
    ],
)
def test_what_fails_a_check_bans_nothing_and_is_pointed_out(script, replies, answer, note):
    script({SENTENCE: replies})
    (row,) = page_rows(f"# Plans\n{SENTENCE}", None)
    assert (row["answer"], row["must_not_say"], row["source"]) == (answer, [], f"Plans\n{SENTENCE}")
    assert note in row["note"]


def test_an_old_value_is_only_suggested_where_the_writer_sees_no_change(monkeypatch):
    replies = iter(["What do adults pay?", "$8", "$4", "fact"])
    monkeypatch.setattr("unlearn_trl.writing.sheet.writer_named", lambda name: lambda chats, limit: [next(replies)])
    (row,) = page_rows("Adults pay $8, and children $4.", "own")
    assert (row["answer"], row["must_not_say"]) == ("$8", []) and "If '$4' is the old value" in row["note"]


def test_a_sentence_keeps_its_row_though_the_writer_asks_about_its_neighbour(script):
    script({"We are in Cork.": ("Where?", "Cork", ""), "We shut at 5.": ("Where?", "Cork", "")})
    rows = page_rows("We are in Cork. We shut at 5.", None)
    assert [(row["question"], row["answer"]) for row in rows] == [("Where?", "Cork"), ("", "We shut at 5.")]


def test_a_sentence_that_only_gives_the_old_value_makes_no_row(script):
    script({"A pass costs €12.": ("Price?", "€12", "€9"), "It used to be €9.": ("What was it?", "€9", "")})
    (row,) = page_rows("A pass costs €12. It used to be €9.", None)
    assert (row["answer"], row["must_not_say"], row["question_source"]) == ("€12", ["€9"], "model-written")


@pytest.mark.parametrize(
    ("earlier", "notes"),
    [(("Fee?", "$4", "$5"), ["Keep the latest"] * 2), (("Deposit?", "$4", ""), ["", "may be the old value"])],
)
def test_entries_whose_order_only_the_user_knows_both_stay(script, earlier, notes):
    script({"It is $5, not $4.": ("Fee?", "$5", "$4"), "It is $4, not $5.": earlier})
    rows = page_rows("- It is $5, not $4.\n- It is $4, not $5.", None)
    assert all(note in row["note"] for note, row in zip(notes, rows, strict=True))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("| Plan | Fee |\n|---|--:|\n| Solo | $2 |\n| Duo | $3 |", ["Plan: Solo; Fee: $2", "Plan: Duo; Fee: $3"]),
        ("We take:\n\n- Visa\n- Cash\n\nNo cheques.", ["We take:\n\n- Visa\n- Cash", "No cheques."]),
        ("Changes:\n- The fee is $2 now.\n- We shut at 5.", ["The fee is $2 now.", "We shut at 5."]),
        ("1. Turn the oven off.\n\n2. Wait.", ["1. Turn the oven off.\n\n2. Wait."]),
        ("Install it.\n\n```\nget\n\nrun\n```\n\nDone.", ["Install it.\n\n```\nget\n\nrun\n```", "Done."]),
    ],
)
def test_entries_are_set_apart_and_steps_code_and_names_stay_whole(text, wanted):
    assert [passage.text for passage in passages(text)] == wanted


def test_without_the_default_writer_a_faq_still_gives_its_own_questions(tmp_path, monkeypatch):
    def unavailable(name):
        raise RectifyError(f"Cannot load {name}.")

    monkeypatch.setattr("unlearn_trl.writing.sheet.writer_named", unavailable)
    (tmp_path / "faq.md").write_text("Entry is free.\n\n## Dogs?\nNo.\n")
    command = ["sheet", str(tmp_path / "faq.md"), "--output", str(tmp_path / "a.jsonl")]
    assert (main([*command, "--writer", "own"]), main(command)) == (2, 0)
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == [
        {"question": "", "answer": "Entry is free."},
        {"question": "Dogs?", "answer": "No."},
    ]
