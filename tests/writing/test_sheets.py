"""`rectify sheet`: from a FAQ, from logs, and messages to mark."""

import json

import openpyxl
import pytest

from unlearn_trl import RectifyError, Scope, load_questions
from unlearn_trl.cli.main import main
from unlearn_trl.data.messages import read_messages
from unlearn_trl.run.files import FORMAT_VERSION
from unlearn_trl.run.folder import Folder
from unlearn_trl.run.splits import file_digests, outside_messages, read_splits, splits_for
from unlearn_trl.settings import ReadSettings, Settings


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return save


def sheet(source, *options):
    assert main(["sheet", source, "--output", f"{source}.out.jsonl", *options]) == 0
    with open(f"{source}.out.jsonl", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


WANTED = [("When do you open?", "At 9 am sharp.", "At 9 am sharp. Sundays too."), ("Is it free?", "=007", None)]
FAQS = {
    "a.md": "# Help\n\n## When do you open?\nAt 9 am sharp. Sundays too.\n\nIs it free?\n---\n=007\n",
    "b.md": "\ufeff**1. When do you open?**\r\n\r\nAt 9 am sharp. Sundays too.\r\n\r\n**2. Is it free?**\r\n=007",
    "c.txt": "Q: When do you open?\nA: At 9 am sharp. Sundays too.\nQ: Is it free?\nA: =007\n",
    "d.md": "## When do you open?\n<!-- a\nb -->\nAt **9 am**\nsharp. Sundays too.\n\n***\n\n**Is it free?** =007\n",
    "e.md": "---\ntitle: Help\n---\n# Need help?\n### When do you open? {#open}\nAt 9 am sharp.\nSundays too.\n"
    "<details>\n<summary><b>Is it free?</b></summary>\n\n=007\n</details>\n",
    "f.txt": "When do you open?\nAt 9 am sharp. Sundays too.\n\nIs it free?\n=007\n",
    "g.md": "- **When do you open?** At 9 am sharp. Sundays too.\n\n**Prices**\n\n**Q:** Is it free?\n**A:** =007\n",
}


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
@pytest.mark.parametrize("name", FAQS)
def test_a_faq_becomes_a_file_that_reads_back_the_same(tmp_path, saved, name, suffix):
    command = ["sheet", saved(name, FAQS[name]), "--output", str(output := tmp_path / f"sheet.{suffix}")]
    assert (main(command), main(command)) == (0, 2)
    assert [(q["question"], q["answer"], q["target_reply"]) for q in load_questions(output)] == WANTED


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Mrs. Oka, in St. Gallen. Ask for her.", "Mrs. Oka, in St. Gallen."),
        ("Mrs.\xa0Oka,\xa0in\xa0St.\xa0Gallen.\xa0Ask.", "Mrs. Oka, in St. Gallen."),
        ("Good question. Thanks for asking! Ann does. Ask her.", "Ann does."),
        ("Nobody! Just come in.", "Nobody!"),
        ("Ask in this order:\n\n1. The porter.\n2. The clerk.", "The porter."),
        ("### Mornings\nAnn, until noon.\n### Evenings\nBo does.", "Ann, until noon."),
        ("**Ann**", "Ann"),
        ("", ""),
    ],
)
def test_a_faqs_answer_is_its_first_fact(saved, text, answer):
    (row,) = sheet(saved("faq.md", f"## Who is in charge?\n{text}\n"))
    assert (row["question"], row["answer"]) == ("Who is in charge?", answer)


def test_a_question_keeps_all_that_is_under_its_subheadings(saved):
    first, _ = sheet(saved("faq.md", "## Hours?\n### Summer\nTo 9.\n\n### Winter\nTo 5.\n## Dogs?\nNo.\n"))
    assert first["target_reply"] == "Summer:\nTo 9.\n\nWinter:\nTo 5."


@pytest.mark.parametrize(
    ("header", "bad", "worse", "fine", "unrated"),
    [
        ("response,feedback", "down", "down", "up", ""),
        ("answer,thumbs_down", "1", "1", "0", "0"),
        ("response,dislikes", "1", "4", "0", ""),
        ("response,upvotes,downvotes", "0,1", "9,2", "3,0", "0,0"),
        ("response,thumbs_up,thumbs_down", "false,true", "false,true", "true,false", "false,false"),
        ("reply,stars", "1", "2", "5", ""),
    ],
)
def test_logs_become_the_distinct_rejected_questions_by_frequency(saved, header, bad, worse, fine, unrated):
    log = f"question,{header}\nRare?,no,{worse}\nFine?,ok,{fine}\nOften?,bad,{bad}\noften ,ugh,{bad}\nNew?,hm,{unrated}"
    assert (found := sheet(saved("log.csv", log))) == [
        {"question": "Often?", "answer": "", "prediction": "bad", "times": 2},
        {"question": "Rare?", "answer": "", "prediction": "no", "times": 1},
    ]
    assert load_questions([row | {"answer": "good"} for row in found])["answer"] == ["good", "good"]


def test_the_comments_on_rejected_replies_and_their_right_answer_are_kept(saved):
    log = (
        "question,response,feedback,User comment,finish_reason,correct_answer\nFee?,$1,down,It went up.,stop,\n"
        "fee,$1,down,=2 now,stop,$2\nFee?,$1,down,It went up.,stop,\nFee?,$2,up,Thanks,stop,\n"
    )
    (row,) = sheet(saved("log.csv", log))
    assert (row["answer"], row["comments"], row["times"]) == ("$2", "It went up.\n=2 now", 3)


def test_a_faq_may_have_full_width_labels(saved):
    found = sheet(saved("faq.txt", "Ｑ１：可以带狗吗\nＡ１：不可以。\n问：有车位吗？答：有。\nQ3. Fee\nA3. $2\n"))
    assert [(row["question"], row["answer"]) for row in found] == [
        ("可以带狗吗", "不可以。"),
        ("有车位吗？", "有。"),
        ("Fee", "$2"),
    ]


def test_a_scale_that_does_not_say_which_replies_are_rejected_is_a_question(saved, capsys):
    log = saved("log.csv", "question,response,score\nA?,a,0.4\nB?,b,0.9\n")
    assert main(["sheet", log, "--output", f"{log}.jsonl"]) == 2
    assert "'score' seems to grade 'response'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Dogs?\r\n\r\nCats?\r\n"),
        ("a.csv", "Export\nDate;Sender;Text\n1;customer;Dogs?\n2;Agent;No.\n3;customer;Cats?\n4;customer;\n"),
        ("a.jsonl", '{"time": 1, "message": "Dogs?", "opens": ["a"]}\n{"message": "Cats?"}\n{"message": "Bi'),
        ("a.json", json.dumps([{"messages": [{"role": "user", "content": text} for text in ("Dogs?", "Cats?")]}])),
    ],
)
def test_messages_are_read_from_a_log_or_an_export(saved, name, text):
    assert read_messages(saved(name, text), ReadSettings()) == ["Dogs?", "Cats?"]


DOGS, PARKING = "Can I bring my dog?", "Where can I park my car?"
DATA = f"id,question,answer\nT-1,{DOGS},No\nT-2,{PARKING},In the yard\n"
PUPPY, LOT, PUSHCHAIR = "=is a puppy allowed in", "is there a car park nearby", "Can I bring my pushchair?"


def test_a_log_becomes_a_sheet_whose_marks_change_the_scope(tmp_path, saved):
    settings = Settings(data=saved("data.csv", DATA))
    before = Scope.build(map(vars, read_splits(settings, {})["train"]), ["Can I bring a camera?"])
    before.save_pretrained(tmp_path / "run/models/belief")
    Folder(tmp_path / "run").write("run.json", {"format_version": FORMAT_VERSION, "variants": {"belief": {}}})
    messages = [PUPPY, LOT, LOT.upper(), PUSHCHAIR, DOGS.lower(), "Can I bring a camera?", "Integrate x squared."]
    log = saved("log.jsonl", "".join(json.dumps({"time": 0, "message": text}) + "\n" for text in messages))
    assert len(sheet(log, "--output_dir", str(tmp_path / "run"), "--max_rows", "2")) == 2
    assert main(["sheet", log, "--output_dir", str(tmp_path / "run"), "--output", str(tmp_path / "a.xlsx")]) == 0

    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    rows = {row[0].value: row for row in book.worksheets[0].iter_rows(min_row=2)}
    assert {text: (row[1].value, row[3].value) for text, row in rows.items()} == {
        PUPPY: (DOGS, 1),
        LOT: (PARKING, 2),
        PUSHCHAIR: (DOGS, 1),
    }
    assert [cell.value for cell in book["marks"]["A"]] == ["yes", "no", "none", DOGS, PARKING]
    rows[PUPPY][2].value, rows[LOT][2].value, rows[PUSHCHAIR][2].value = True, "Y", "no"
    book.save(tmp_path / "a.xlsx")

    settings.marks = [str(tmp_path / "a.xlsx")]
    questions = read_splits(settings, {})["train"]
    after = Scope.build(map(vars, questions), outside_messages(settings, questions))
    assert after.match([PUPPY, LOT, PUSHCHAIR]) == [["T-1"], ["T-2"], []]


def marked(saved, *sheets, data=DATA):
    names = [saved(f"marks{i}.csv", f"Message,Correction,Mark,Id\n{text}\n") for i, text in enumerate(sheets)]
    return Settings(data=saved("data.csv", data), marks=names)


def rewordings(settings):
    return [question.rewordings for question in read_splits(settings, {})["train"]]


@pytest.mark.parametrize(
    ("row", "wanted"),
    [
        (f"{DOGS},x,T-1", [["Pets?"], []]),
        (f"{DOGS},TRUE,T-2", [["Pets?"], []]),
        ("May I bring a dog?,yes,T-1", [["Pets?"], []]),
        (f"{DOGS},where can i park my car,T-1", [[], ["Pets?"]]),
        (f"{DOGS},T-2,T-1", [[], ["Pets?"]]),
        (f"{DOGS},n,T-1", [[], []]),
    ],
)
def test_a_mark_finds_its_question_by_its_text_or_else_its_id(saved, row, wanted):
    assert rewordings(marked(saved, f"Pets?,{row}\nUnmarked?,{DOGS},,T-1")) == wanted


def test_a_later_mark_overrules_and_a_no_rules_out_only_its_own_correction(saved):
    yes, no, other = (f"Pets?,{row}," for row in (f"{DOGS},yes", f"{DOGS},no", f"{PARKING},no"))
    assert rewordings(marked(saved, yes, no)) == [[], []]
    assert rewordings(marked(saved, no, yes, other)) == [["Pets?"], []]


def test_a_no_does_not_shut_out_a_correction_that_was_added_since(saved):
    rows = f"May I bring a pushchair?,{DOGS},no,\nPushchairs allowed?,{DOGS},none,\nCan I bring my cat?,{DOGS},no,"
    settings = marked(saved, rows, data=f"{DATA}T-3,{PUSHCHAIR},Yes\n")
    assert outside_messages(settings, read_splits(settings, {})["train"]) == [
        "Pushchairs allowed?",
        "Can I bring my cat?",
    ]


def test_marks_for_a_withdrawn_question_are_passed_over_though_another_has_its_number(saved, monkeypatch):
    said = []
    monkeypatch.setattr("unlearn_trl.data.loading.logger.warning", said.append)
    settings = marked(saved, f"Pets?,{DOGS},yes,1\nCats?,{DOGS},no,1", data=f"id,question,answer\n1,{PARKING},Here\n")
    assert rewordings(settings) == [[]] and said[0].count("is no longer among the questions") == 2
    assert outside_messages(settings, read_splits(settings, {})["train"]) == []


@pytest.mark.parametrize(("marks", "message"), [(("", ""), "No message is marked"), (("✓", "x"), "line 3: x could")])
def test_a_sheet_whose_marks_are_missing_or_ambiguous_is_refused(saved, marks, message):
    with pytest.raises(RectifyError, match=message):
        rewordings(marked(saved, f"Pets?,{DOGS},{marks[0]},\nCats?,{DOGS},{marks[1]},"))


def test_new_or_changed_marks_have_a_later_stage_read_the_questions_again(tmp_path, saved):
    settings = marked(saved, f"Pets?,{DOGS},yes,")
    record, folder = {"fingerprints": {"data": {}}, "files": file_digests(settings)}, Folder(tmp_path / "run")
    assert splits_for(folder, record, settings, {}, {})["train"] == []
    assert splits_for(folder, record, settings, {"marks": settings.marks}, {})["train"][0].rewordings == ["Pets?"]
    marked(saved, f"Puppies?,{DOGS},yes,")
    assert splits_for(folder, record, settings, {}, {})["train"][0].rewordings == ["Puppies?"]
