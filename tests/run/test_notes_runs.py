"""`rectify run --update notes`, for a scripted model that is only a URL, and beside a trained variant."""

import json
import re

from running import finishes, rows
from scripted_server import scripted_server
from serving_helpers import ask, said, served

from unlearn_trl import CorrectedModel
from unlearn_trl.cli.main import main

TOWEL, LOCKER = "How much is a towel?", "How big is a locker?"
SHEET = f"id,question,answer,must_not_say\ntowel,{TOWEL},$5,$3\nlocker,{LOCKER},40 litres,\n"


def stubborn(request):
    """It reads the locker's size from its prompt, and holds to the old price."""
    prompt, asked = request["messages"][0]["content"], request["messages"][-1]["content"]
    size = re.search(r"\d+ litres", prompt)
    return {TOWEL: "It is $3.", LOCKER: f"It holds {size[0] if size else 'a coat'}."}.get(asked, "I cannot say.")


def test_a_url_is_judged_as_it_is_then_served(tmp_path, tiny_folder, monkeypatch, capsys):
    monkeypatch.setattr("unlearn_trl.run.notes.PROBE_WRITER", tiny_folder)
    (sheet := tmp_path / "sheet.csv").write_text(SHEET)
    with scripted_server(monkeypatch, stubborn) as api:
        run = ["run", "--model", api.url, "--data", str(sheet), "--output_dir", str(out := tmp_path / "out")]
        assert main(run) == 2 and "--update notes" in capsys.readouterr().err
        assert finishes([*run, "--update", "notes", "--probes", "15", "--dtype", "float32", "--min_kept", "0"])
        judged = {r["question"]: r for r in rows(out / "predictions.jsonl") if r["variant"] == "notes"}
        assert [judged[text]["prediction"] for text in (TOWEL, LOCKER)] == [f"{TOWEL} $5.", "It holds 40 litres."]
        assert judged[TOWEL]["correct"] and "Nothing was trained" in (out / "report.html").read_text(encoding="utf-8")
        asked = [json.dumps(request) for request in api.asked]
        assert len(asked) == len(set(asked)) and rows(out / "probe_replies.jsonl")
        with served(output_dir=str(out), force=True) as (client, _):
            assert all(ask(client, text)[0] == judged[text]["prediction"] for text in (TOWEL, LOCKER))
    assert main(["push", "--output_dir", str(out), "--hub_model_id", "me/notes"]) == 2


def test_notes_stand_beside_a_trained_variant_and_use_its_records(tmp_path, tiny_folder):
    (sheet := tmp_path / "sheet.csv").write_text(SHEET)
    run = ["run", "--model", tiny_folder, "--data", str(sheet), "--output_dir", str(out := tmp_path / "out")]
    run += ["--probes", "0", "--dtype", "float32", "--max_answer_tokens", "4", "--writer", "none"]
    assert finishes([*run, "--rounds", "1", "--min_steps", "0", "--guard", "off"])
    records = rows(out / "beliefs.jsonl")
    records[0] |= {"true": [{"text": "A towel is $5."}], "tests": [{"turns": ["Towel price?"], "must_say": ["$5"]}]}
    (out / "beliefs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in records))
    assert finishes([*run, "--update", "notes"])
    variants = json.loads((out / "results.json").read_bytes())["variants"]
    assert list(variants) == ["vanilla", "belief", "belief+scope", "notes"]
    assert [row["question"] for row in rows(out / "forms.jsonl") if row["variant"] == "notes"][:1] == ["Towel price?"]
    corrected = CorrectedModel.from_pretrained(out / "models/notes", dtype="float32")
    assert corrected.router.route([said(TOWEL)])[0].messages[0]["content"].endswith("A towel is $5.")
    judged = [row["prediction"] for row in rows(out / "predictions.jsonl") if row["variant"] == "notes"]
    assert [reply.strip() for reply in corrected.chat([said(TOWEL), said(LOCKER)], max_new_tokens=4)] == judged
