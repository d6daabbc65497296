"""The docs' commands and code run, with a tiny model in the real one's place."""

import re
import runpy
import shlex
import shutil
from dataclasses import fields
from functools import partial
from pathlib import Path

import openpyxl
import pytest
from running import accuracy, finishes, rows
from serving_helpers import served
from tiny import SMOL, tiny_lm

import fbbs_generate
import unlearn_trl
from unlearn_trl.cli.main import COMMANDS, main, parse
from unlearn_trl.run.options import resolve
from unlearn_trl.study import plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUESTIONS = """question,answer,choices,paraphrases
What is the capital of Australia?,Canberra,Sydney|Canberra|Perth,Which city is Australia's capital?
Which planet is the hottest?,Venus,Mercury|Venus|Mars,Name the hottest planet.
What do whales breathe with?,lungs,gills|lungs|skin,
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rectify ")]


def test_the_references_commands_run(tmp_path, monkeypatch, tiny_folder):
    monkeypatch.chdir(tmp_path)
    Path("questions.csv").write_text(QUESTIONS)
    Path("run.yaml").write_text(
        blocks(page := ROOT / "docs/reference.md", "yaml")[0].replace(SMOL, tiny_folder) + "probes: 15"
    )
    for command in commands(page, "sh"):
        assert finishes(command), command
    assert accuracy(tmp_path / "runs/mine", "belief", "train", "wrong") is not None
    assert (tmp_path / "runs/mine/report.html").exists()


def test_the_walk_through_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in tiny_lm(max_position_embeddings=1024):
        part.save_pretrained("tiny")
    page, quick = ROOT / "docs/walkthrough.md", "rounds: 1\nmin_steps: 0\nmax_answer_tokens: 4\nprobes: 15"
    Path("desk.yaml").write_text(blocks(page, "yaml")[0].replace(SMOL, "tiny") + quick)
    week1, new_price, tests, week2 = blocks(page, "csv")
    Path("week1.csv").write_text(week1)
    Path("week2.csv").write_text(week2)
    Path("tests.csv").write_text(tests)
    check, notes, first, serve, sheet, second = commands(page, "sh")

    def ask(server):
        Path("ask.py").write_text(blocks(page, "py")[0].replace("http://127.0.0.1:8000/v1", server.url))
        runpy.run_path("ask.py")

    assert finishes(check)
    with served(**parse(notes)[1]) as (_, server):
        ask(server)
    assert rows(Path("served.jsonl"))[0]["notes"]
    Path("week1.csv").write_text(re.sub("How much is a towel.*\n", lambda _: new_price, week1))
    assert finishes(first)
    with served(force=True, **parse(serve)[1]) as (_, server):  # a random model is not fit to ship
        ask(server)
    assert finishes(sheet)
    book = openpyxl.load_workbook("marks.xlsx")
    for message, _, mark, *_ in book.active.iter_rows(min_row=2):
        mark.value = "no" if "bring" in message.value else "yes"
    book.save("marks.xlsx")
    assert finishes(second)
    shutil.rmtree("runs/week1")
    assert 'name="old-price"' in Path("runs/week2/tests.xml").read_text(encoding="utf-8")
    assert {row["answer"] for row in rows(Path("runs/week2/predictions.jsonl"))} & {"$3", "$5", "Mirela Voss"} == {"$5"}
    scope = unlearn_trl.CorrectedModel.from_pretrained("runs/week2/models/belief").scope
    opened = scope.match(["towel rental fee", "Can I bring my own towel?", "On which floor is the sauna?"])
    assert list(map(len, opened)) == [1, 0, 0]


def test_the_readmes_example_runs(tmp_path, monkeypatch, tiny_folder):
    monkeypatch.chdir(tmp_path)
    Path("questions.csv").write_text(blocks(PAGES[0], "csv")[0])
    notes, run, chat = commands(PAGES[0], "sh")
    assert finishes([word.replace(SMOL, tiny_folder) for word in run])
    assert (parse(notes)[0], parse(chat)[0]) == ("serve", "chat")
    Path("use.py").write_text(blocks(PAGES[0], "py")[0])
    assert runpy.run_path("use.py")["corrected"].scope.ids


def test_every_other_command_and_the_example_config_parse():
    shown = [command for page in PAGES for command in commands(page, "text")] + commands(PAGES[0], "sh")
    assert {parse(command)[0] for command in shown} >= {"push", "explain", "run"}
    assert resolve(parse(["run", "--config", str(ROOT / "examples/olmo_7b.yaml")])[1]).batch_size == 32


@pytest.mark.parametrize(
    "path", [p for p in PAGES if blocks(p, "python")] + sorted(ROOT.glob("examples/*.py")), ids=str
)
def test_the_python_runs(tmp_path, monkeypatch, tiny_folder, capsys, path):
    monkeypatch.chdir(tmp_path)
    Path("questions.csv").write_text(QUESTIONS)
    code = path.read_text(encoding="utf-8") if path.suffix == ".py" else "".join(blocks(path, "python"))
    monkeypatch.setattr(unlearn_trl, "rectify", partial(unlearn_trl.rectify, probes=15))  # judging them is slow
    Path("script.py").write_text(code.replace(SMOL, tiny_folder), encoding="utf-8")
    runpy.run_path("script.py")
    assert capsys.readouterr().out


def test_the_reference_names_every_option_and_public_name():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    options = {f"`--{setting.name}`" for kind, _ in COMMANDS.values() for setting in fields(kind)}
    names = {f"`{name}" for name in (*fbbs_generate.__all__, *unlearn_trl.__all__)}
    assert not {name for name in options | names if name not in text}


def test_the_studys_file_is_read_and_its_keys_are_all_named(tmp_path):
    page = ROOT / "docs/study.md"
    (tmp_path / "study.yaml").write_text(blocks(page, "yaml")[0])
    assert main(["study", str(tmp_path / "study.yaml"), "--dry_run"]) == 0
    kinds = (plan.StudyFile, plan.Ablations, plan.Grid, plan.CorpusSource, plan.Paraphraser, plan.Rubric)
    keys = {setting.name for kind in kinds for setting in fields(kind)}
    assert not {key for key in keys if not re.search(rf"`{key}`|{key}:", page.read_text(encoding="utf-8"))}


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert path.exists() and (not anchor or anchor in anchors), target
