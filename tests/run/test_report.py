import random
import shutil

import pytest
from scipy.stats import bootstrap

from unlearn_trl.analysis.significance import interval, paired
from unlearn_trl.questions.records import Prediction
from unlearn_trl.run.folder import Folder
from unlearn_trl.run.report import write_report
from unlearn_trl.run.results import summarise
from unlearn_trl.run.verdict import Outcome

MARKUP = '</script><img src=x onerror="window.broken=1"><b>bold</b> & {{ 7 * 7 }}'


def outcome_of(perplexity=10.0, **marks):
    """Each variant's marks are a string of 0s and 1s for `train`, and one for `eval`."""
    answers = {
        label: {
            name: [Prediction(str(i), "x", m == "1") for i, m in enumerate(text)]
            for name, text in zip(("train", "eval"), texts, strict=True)
        }
        for label, texts in marks.items()
    }
    extras = {label: {"perplexity": 10.0 if label == "vanilla" else perplexity} for label in marks}
    log = [{"step": step, "round": 1 + step // 3, "loss": 1 / step, "rank_loss": 2 / step} for step in range(1, 6)]
    record = {
        "settings": {"model": MARKUP, "data": None},
        "variants": {label: {"method": label, "log": log} for label in marks},
    }
    return Outcome(record, summarise(answers, extras)["variants"])


def test_intervals_agree_with_a_closed_form_and_with_scipy():
    assert interval(0, 10) == pytest.approx([0, 1.96**2 / (10 + 1.96**2)], abs=1e-3)
    rng = random.Random(0)
    ours, theirs = [rng.random() < 0.7 for _ in range(400)], [rng.random() < 0.6 for _ in range(400)]
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    truth = bootstrap([gaps], lambda x, axis: x.mean(axis), method="percentile", rng=0).confidence_interval
    assert paired(ours, theirs)["interval"] == pytest.approx(list(truth), abs=0.006)
    assert (
        paired(ours, ours)["p"] == 1
        and paired([1] * 3, [0] * 3)["p"] == 0.25
        and paired([1] * 30, [0] * 30)["p"] < 0.01
    )


BEFORE = ("0000" + "1" * 20, "0" * 50 + "1" * 50)


@pytest.mark.parametrize(
    ("after", "perplexity", "advice"),
    [
        (("1" * 24, BEFORE[1]), 10.2, "Ship belief."),
        (("1000" + "1" * 20, BEFORE[1]), 10, "Ship none. belief: it fixed fewer than half."),
        (("1" * 20 + "0000", BEFORE[1]), 10, "Ship none. belief: it broke 4 of 20 right answers in `train`."),
        (("1" * 24, "0" * 65 + "1" * 35), 10, "Ship none. belief: it is worse on `eval`."),
        (("1" * 24, BEFORE[1]), 13, "Ship none. belief: its perplexity rose 30%."),
    ],
)
def test_advice(after, perplexity, advice):
    assert outcome_of(perplexity, vanilla=BEFORE, belief=after).advice() == advice


def test_a_gain_that_the_control_matches_is_not_credited():
    gain = ("1" * 24, "0" * 30 + "1" * 69 + "0")
    outcome = outcome_of(vanilla=BEFORE, belief=gain, control=(gain[0], "0" * 30 + "1" * 70))
    said = outcome.account("belief")
    assert "fixed 4 of 4" in said and "broke 1 of 50 right answers held out" in said and "+19.0 points" in said
    assert (
        "more than noise" in said and "no clear difference from control" in said and outcome.advice() == "Ship belief."
    )
    outcome.min_kept = 0.99
    assert outcome.gate_failures("belief") == ["kept 98.0% (49/50) on `eval`, and --min_kept is 0.99"]


def test_the_page_works_offline_on_a_phone_with_10000_questions_and_markup(tmp_path):
    from playwright.sync_api import sync_playwright

    if not (
        browser_path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    ):
        pytest.skip("needs Chromium on the PATH")
    folder, marks = Folder(tmp_path), {"vanilla": "0011" * 2500, "belief": "0101" * 2500}
    rows = [
        {"variant": label, "split": "train", "id": str(i), "question": f"{MARKUP} #{i}; {'w' * 90}", "answer": MARKUP}
        | {"prediction": f"{MARKUP} from {label}", "correct": mark == "1"}
        for label, text in marks.items()
        for i, mark in enumerate(text)
    ]
    folder.write_rows("predictions.jsonl", rows)
    folder.write_rows("beliefs.jsonl", [{"id": "9001", "spurious": [{"text": f"Moon cheese {MARKUP}", "effect": 1.5}]}])
    write_report(folder, outcome_of(**{label: (text, "01") for label, text in marks.items()}))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(viewport={"width": 360, "height": 700})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("#verdict").startswith("Ship none") and page.locator("#chart circle").count() == 8
        page.click("#more")
        assert page.locator("#rows tr").count() == 200
        for status, first in (("still wrong", 0), ("broken", 2), ("fixed", 1)):
            page.select_option("#status", status)
            assert page.inner_text("#count") == "2500 of 10000 questions"
            assert f"{MARKUP} #{first};" in page.locator("#rows tr").first.inner_text()
        before, after = (page.locator(f"#rows td[data-title={title}]").first for title in ("Before", "After"))
        assert (before.inner_text(), after.inner_text()) == (f"✗ {MARKUP} from vanilla", f"✓ {MARKUP} from belief")
        page.fill("#search", "moon CHEESE")
        assert page.inner_text("#count") == "1 of 10000 questions" and "#9001;" in page.inner_text("#rows")
        assert page.evaluate("[window.broken, document.images.length, document.documentElement.scrollWidth]") == [
            None,
            0,
            360,
        ]
        assert len(requests) == 1 and not errors
