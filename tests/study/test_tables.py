"""The metric, the rubric's sheets and the tables' arithmetic and escaping."""

import csv
import io
import socket

import openpyxl
import pytest
from markdown_it import MarkdownIt
from scipy.stats import binomtest
from tiny import tiny_lm

from unlearn_trl import RectifyError
from unlearn_trl.answering.decoding import plain_score
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.settings import AnswerSettings
from unlearn_trl.study import rubric
from unlearn_trl.study.accuracies import compared
from unlearn_trl.study.tables import Score, Table

NASTY = "=1+1 | <b>a</b> *b* _c_ [d](e) `f` \\input{g} 50% & $h$ #i ~j^"
ROWS = [
    {"question": f"Q{i}?", "answer": "-5", "prediction": "It is 4. Or so."}
    | {side: [{"text": f"={mark}{i}"}] for side, mark in (("spurious", "x"), ("true", "y"))}
    for i in range(9)
]


def test_exact_match_is_a_metric_that_needs_no_network(monkeypatch):
    from unlearn_trl import ExactMatch

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it reached for the network"))
    said = ["The Moon.", "5", "it is Paris", "cats"]
    assert ExactMatch().compute(predictions=said, references=["moon", "-5", "Paris", "cats"]) == {"exact_match": 0.5}
    metric = ExactMatch()
    metric.add_batch(predictions=said, references=[["moon"], ["five", "5"], ["Paris"], ["dogs", "cats"]])
    assert metric.compute() == {"exact_match": 0.75}


def test_only_a_clear_lead_over_the_runner_up_is_marked():
    ours, near, far = ([1.0] * right + [0.0] * (100 - right) for right in (80, 75, 60))
    _, best, missing = compared([far, ours, []])
    assert best.significant and missing is None
    assert [best.low, best.high] == pytest.approx([100 * b for b in binomtest(80, 100).proportion_ci(method="wilson")])
    assert [(s.best, s.significant) for s in compared([far, ours, near])] == [(0, 0), (1, 0), (0, 0)]
    assert [(s.best, s.significant) for s in compared([ours, ours, far])] == [(1, 0), (1, 0), (0, 0)]


def test_text_stays_text_in_each_format():
    table = Table(
        "t", "T", ["Text", "Eval"], [[NASTY + "\n\x1b", Score(80, 71.2, 86.7, 100, True, 0.001, True)]], [], range(1, 2)
    )
    html = MarkdownIt("js-default").render(table.markdown())
    escaped = NASTY.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert f"<td>{escaped} \\x1b</td>\n<td><strong>80.0</strong>† (71 to 87)</td>" in html
    assert r"\textbackslash{}input\{g\} 50\% \& \$h\$ \#i \textasciitilde{}j" in table.latex()
    assert r" & \underline{\textbf{80.0}} (71 to 87) \\" in table.latex()
    (row,) = csv.DictReader(io.StringIO(table.csv()))
    assert row.pop("Text").startswith("'=1+1")
    assert row == {"Eval": "80", "Eval low": "71.2", "Eval high": "86.7", "Eval n": "100", "Eval p": "0.001"}


def test_latex_wraps_prose_and_shrinks_to_the_line():
    latex = Table("t", "T", ["Data", "Belief", "n"], [["SciQ", "a long belief " * 5, 3]]).latex()
    assert r"\begin{tabular}{lp{12em}l}" in latex
    assert latex.index(r"\resizebox") < latex.index(r"\begin{tabular}") and latex.count("{") == latex.count("}")


def test_the_sheet_is_blind_and_holds_no_formula():
    items = rubric.sample(ROWS, 5)
    assert [item.side for item in items] == ["spurious"] * 5 + ["true"] * 5
    sheet = rubric.blind_sheet(items)
    rows = list(csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff"))))
    assert {row["answer"] for row in rows} == {"'-5", "It is 4."} and "spurious" not in sheet
    marks = "".join(row["belief"][:3] for row in rows)
    assert marks.count("'=x") == marks.count("'=y") == 5 and "'=x" * 5 not in marks


HEADER = ["Item", "belief", *map(str.capitalize, rubric.CRITERIA)]


@pytest.mark.parametrize("saved", ["comma", "semicolon", "xlsx"])
def test_ratings_are_read_as_people_save_them(tmp_path, saved):
    rows = [HEADER, ["item-a", "b", 3, " 0", "", "2,0" if saved == "semicolon" else 2.0], ["item-b", "b", *[""] * 4]]
    path = tmp_path / ("r.xlsx" if saved == "xlsx" else "r.csv")
    if saved == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter="," if saved == "comma" else ";").writerows(rows)
    assert rubric.read_ratings(path) == {"item-a": {"consistency": 3, "correctness": 0, "completeness": 2}}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("item-a,b,4,,,", "line 2: consistency is '4'"),
        ("item-a,b,1,,,\nitem-a,b,2,,,", "line 3: item-a is rated twice"),
    ],
)
def test_a_bad_rating_is_named(tmp_path, lines, message):
    (tmp_path / "r.csv").write_text(",".join(HEADER) + "\n" + lines)
    with pytest.raises(RectifyError, match=f"r.csv: {message}"):
        rubric.read_ratings(tmp_path / "r.csv")


def test_a_judge_gives_the_rating_that_it_finds_likeliest():
    (model, tokenizer), items, asked = tiny_lm(initializer_range=0.5), rubric.sample(ROWS, 1), []

    class Recording(Prompter):
        def choices(self, question):
            asked.append(super().choices(question))
            return asked[-1]

    found = dict(rubric.judged(model, Recording(tokenizer, AnswerSettings()), items))
    plain = [[plain_score(model, span) for span in spans] for spans in asked]
    assert [mark for i in (0, 1) for mark in found[i].values()] == [scores.index(max(scores)) for scores in plain]
