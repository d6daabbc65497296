"""Several files of corrections, each laid over the earlier ones, and rows that are withdrawn."""

import pytest

from unlearn_trl import RectifyError, load_questions
from unlearn_trl.cli.main import main
from unlearn_trl.run.splits import read_splits
from unlearn_trl.settings import Settings

FIRST = (
    "id,question,answer,rewordings,paraphrases\n"
    "T-1,What's a day pass?,$6,Price for one day?,\n"
    "T-2,When do you shut?,5 pm,Closing time?|Until when?,How late can I stay?\n"
)


@pytest.fixture
def files(tmp_path):
    def save(*texts):
        for week, text in enumerate(texts, 1):
            (tmp_path / f"week{week}.csv").write_text(text, encoding="utf-8")
        return [str(tmp_path / f"week{week}.csv") for week in range(1, len(texts) + 1)]

    return save


def train(names, **options):
    return read_splits(Settings(data=names, **options), {})["train"]


def test_a_later_row_replaces_one_that_is_typed_differently_and_bans_its_answers(files):
    weeks = files(FIRST, *(f"question,answer\nwhat’s a day  pass,{price}\n" for price in ("$7", "$8", "$6")))
    for count, answer, banned in ((2, "$7", ["$6"]), (3, "$8", ["$7", "$6"]), (4, "$6", ["$8", "$7"])):
        _, row = train(weeks[:count])
        assert (row.answer, row.must_not_say, row.rewordings) == (answer, banned, ["Price for one day?"])


@pytest.mark.parametrize("answer", ["$6", "$6 a head", "6"])
def test_an_old_answer_that_is_still_right_is_not_banned(files, answer):
    _, row = train(files(FIRST, f"question,answer\nWhat's a day pass?,{answer}\n"))
    assert (row.answer, row.must_not_say) == (answer, [])


def test_a_later_question_is_taken_from_an_earlier_rows_lists_and_the_clash_is_named(files, capsys):
    weeks = files(FIRST, "question,answer,rewordings\nHow late can I stay,7 pm,closing time\n")
    _, earlier, later = train(weeks)
    assert (earlier.rewordings, earlier.paraphrases, later.rewordings) == (["Until when?"], [], ["closing time"])
    assert main(["check", *weeks]) == 0
    out = capsys.readouterr().out
    assert "'Closing time?', which is no longer a rewording" in out and "no longer a paraphrase" in out


def test_a_later_rewording_replaces_the_row_that_asked_it(files):
    _, row = train(files(FIRST, "question,answer,rewordings\nLast entry?,7 pm,When do you shut?\n"))
    assert (row.question, row.rewordings, row.must_not_say) == ("Last entry?", ["When do you shut?"], ["5 pm"])


def test_a_limit_on_the_questions_does_not_hide_a_later_files_row(files):
    rows = train(files(FIRST, "question,answer\nDogs?,No\nWhat's a day pass?,$7\n"), max_questions=1)
    assert [row.answer for row in rows] == ["5 pm"]


@pytest.mark.parametrize(
    "later",
    [
        "question,withdrawn\nwhen do you shut,yes\n",
        "Question;Answer;Withdraw\nWhen do you shut?;;x\nWhat's a day pass?;$6;no\n",
        "id,withdrawn\nT-2,TRUE\n",
        "id,withdrawn\nt-2,TRUE\n",
        "question,withdrawn\nclosing time,yes\n",
        "question,withdrawn\nHow late can I stay?,yes\n",
        "id,question,withdrawn\nT-2,Opening hours,yes\n",
        "question,withdrawn,remove\nWhen do you shut?,,x\n",
        "question,answer,withdrawn\nWhen do you shut?,7 pm,\nWhen do you shut?,,yes\n",
    ],
)
def test_a_later_file_withdraws_a_row(files, later):
    assert [row.answer for row in train(files(FIRST, later))] == ["$6"]
    assert main(["check", *files(FIRST, later)]) == 0


@pytest.mark.parametrize(
    ("rows", "left"),
    [
        ("Door code?,4711,,\ndoor code,,,yes", []),
        ("Door code?,4711,,\nDoor code?,4711,,yes", []),
        ("Door code?,4711,How do I get in?,\nHow do I get in?,,,yes", []),
        ("Door code?,4711,,yes\nDoor code?,1234,,", ["1234"]),
        ("Door code?,4711,,\nDoor code?,,,yes\nDoor code?,1234,,", ["1234"]),
        ("Door code?,4711,,\nDoor code?,4711,,yes\nDoor code?,1234,,\nDoor code?,1234,,yes", []),
        ("Door code 1?,4711,,yes\nDoor code 2?,1234,,", ["1234"]),
    ],
)
def test_a_file_withdraws_its_own_rows(files, rows, left):
    (name,) = files(f"question,answer,rewordings,withdrawn\n{rows}\nDogs?,No,,\n")
    assert [row.answer for row in train([name])] == load_questions(name)["answer"] == [*left, "No"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Door code?,,yes\nDoor code?,4711,", "line 3: line 2 withdraws its question"),
        ("Door code?,1234,\nDoor code?,4711,yes", "line 2: line 3 withdraws its question"),
        ("Door code?,4711,\nDoor cod?,,yes", "line 3: .* If you mean 'Door code\\?'"),
        ("When do you shutt?,,yes", "line 2: .* If you mean 'When do you shut\\?'"),
        ("When do you shutt?,5 pm,yes", "line 2: .* If you mean 'When do you shut\\?'"),
        ("When do you shut?,,soon", "'soon', not yes or no"),
    ],
)
def test_a_withdrawal_that_is_unclear_or_nearly_names_a_row_stops_the_run(files, rows, message):
    weeks = files(FIRST, f"question,answer,withdrawn\n{rows}\n")
    with pytest.raises(RectifyError, match=message):
        train(weeks)
    assert main(["check", *weeks]) == 2


def test_a_withdrawal_that_takes_nothing_back_is_pointed_out_unless_it_is_a_repeat(files, capsys):
    later = "question,withdrawn\nWhen do you shut?,yes\n"
    assert main(["check", *files(FIRST, later, f"{later}Dogs?,yes\n", "question,answer,retired\nCats?,No,x\n")]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert out.count("in no other row") == 1 and "'Dogs?', which is in no other row" in out
    assert "'retired': it is not read. To withdraw" in out


def test_a_withdrawal_that_gives_a_marked_message_names_its_correction(files):
    *weeks, marks = files(
        FIRST, "question,withdrawn\nStill open?,yes\n", "message,correction,mark\nStill open?,When do you shut?,yes\n"
    )
    with pytest.raises(RectifyError, match="marked as 'When do you shut"):
        train(weeks, marks=[marks])


def test_a_row_keeps_the_id_of_the_one_that_it_replaces_unless_it_has_its_own(files):
    weeks = files(FIRST, "id,question,answer\n,what's a day pass,$7\nT-9,When do you shut?,6 pm\n")
    assert [(row.id, row.answer) for row in train(weeks)] == [("T-1", "$7"), ("T-9", "6 pm")]


@pytest.mark.parametrize("texts", [["question,answer\n"], [FIRST, "id,withdrawn\nT-1,yes\nT-2,yes\n"]])
def test_the_last_correction_can_be_withdrawn_from_a_previous_run(files, texts):
    assert train(files(*texts), previous="runs/week1") == []
    with pytest.raises(RectifyError, match="--previous"):
        train(files(*texts))


@pytest.mark.parametrize("text", ["Dogs?,No\n", "question,answer\nDogs?,\n"])
def test_a_file_that_is_misread_withdraws_nothing(files, text):
    with pytest.raises(RectifyError):
        train(files(text), previous="runs/week1", skip_bad_rows=True)
