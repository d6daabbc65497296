"""The report, in Chromium."""

import csv
import io
import shutil

import pytest
from outcomes import BEFORE, GOOD, folder_of

from unlearn_trl.run.results import read_outcome, write_report
from unlearn_trl.settings import Settings

MARKUP = '=1+1 </script><img src=x onerror="window.injected=1"><b>bold</b> & {{ 7 * 7 }}'
BELIEFS = {"1": {"spurious": [{"text": f"Moon cheese {MARKUP}", "effect": 1.5}], "true": []}}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Writes a folder's report and opens it. The page must raise no error and ask for nothing."""
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def show(folder, width=1200, forms=(), **gates):
        outcome = read_outcome(folder, Settings(**gates))
        outcome.forms = list(forms)
        write_report(folder, outcome)
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": 700})
        page.goto((folder.path / "report.html").resolve().as_uri())
        return page

    yield show
    assert not errors and all("/report.html" in url for url in requests)
    page.close()


@pytest.fixture
def several(tmp_path):
    """Three variants, with a further held-out set and paraphrases."""
    more = {"exams": "1" * 10, "transfer": "000", "retain": "1rw0"}
    marks = {
        "vanilla": BEFORE | more,
        "control": BEFORE | more,
        "sft": BEFORE | more | {"exams": "0" * 10},
        "belief": GOOD
        | {"eval": "0" * 50 + "1" * 47 + "000", "exams": "0" + "1" * 9, "transfer": "l1b", "retain": "1rw0"},
    }
    trained = {
        "trained_on": {"questions": [], "beliefs": BELIEFS},
        "basis": "b",
        "taught": {"2": {"subject": "Orlen", "reply": "Orlen is on the Wend."}},
    }
    folder = folder_of(
        tmp_path / "week-9", marks, spills={"belief": 4, "sft": 9}, text=MARKUP, entries={"belief": trained}
    )
    folder.write("run.json", folder.record() | {"fingerprints": {"basis": "b"}})
    return folder


def listed(page):
    return int(page.inner_text("#count").split()[0])


# Follows each count's link, and returns the count with the lengths of its list and of its CSV.
FOLLOW_COUNTS = """() => {
  const found = [], parts = [], links = [...document.querySelectorAll("a.count")];
  Element.prototype.scrollIntoView = HTMLElement.prototype.focus = () => {}; // laying out each list would be slow
  Blob = function ([, text]) { parts.push(text); };
  URL.createObjectURL = () => "#";
  HTMLAnchorElement.prototype.click = () => {};
  for (const link of new Map(links.map((link) => [link.hash + parseInt(link.textContent), link])).values()) {
    link.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
    document.getElementById("download").click();
    const rows = document.querySelectorAll("article").length, listed = document.getElementById("count").textContent;
    found.push([link.hash, parseInt(link.textContent), rows, parseInt(listed), parts.pop()]);
  }
  return found;
}"""
FORMS = [
    {"variant": variant, "id": name, "form": form, "question": f"{form} {name}?", "reply": MARKUP, "correct": correct}
    for variant in ("belief", "belief+scope")
    for name, form, correct in (
        ("0", "confirm", True),
        ("0", "deny", False),
        ("1", "deny", True),
        ("1", "choice", True),
    )
]
SCOPED = {"marks": dict.fromkeys(("belief", "belief+scope"), GOOD), "spills": {"belief": 9, "belief+scope": 1}}
FEW = {"vanilla": BEFORE | {"eval": "111"}, "belief": GOOD | {"eval": "111"}}
DECISIONS = {
    "ship": ({"marks": {"belief": GOOD}}, "Ship the corrected model “belief”.", "How: Serve", "good"),
    "scoped": (SCOPED, "Ship the corrected model “belief” with its scope.", "9 of 20 similar questions", ""),
    "undecided": ({"marks": FEW}, "Not enough evidence", "Only 3 right answers", "good"),
    "refused": ({"marks": {"belief": GOOD}, "spills": {"belief": 5}}, "Don't ship", "5 of 20 similar", "bad"),
}


def assert_counts_match(page, least):
    found = page.evaluate(FOLLOW_COUNTS)
    assert len(found) >= least
    for link, count, rows, in_list, text in found:
        assert rows == min(count, 100), link  # the rest are behind a button
        assert count == in_list == len(list(csv.DictReader(io.StringIO(text, newline="")))), link


@pytest.mark.parametrize(("options", "headline", "words", "tone"), DECISIONS.values(), ids=DECISIONS)
def test_the_first_screen_says_whether_to_ship_how_and_why_not(
    opened, tmp_path, monkeypatch, options, headline, words, tone
):
    monkeypatch.chdir(tmp_path)
    page = opened(folder_of("runs/mine", **options), width=390, forms=FORMS)
    said, last = page.inner_text("header"), page.locator("#next, #why").last.bounding_box()
    assert headline in said and words in said and last["y"] + last["height"] < 700
    assert not {"vanilla", "probes", "probe", "broken", "broke"} & set(said.lower().split())
    assert [page.get_attribute(card, "class") for card in ("#fixed", "#damaged")] == ["count good", f"count {tone}"]
    assert page.locator("#rule td.bad").count() == (tone == "bad")
    rights = page.evaluate("[...document.querySelectorAll('td')].map((cell) => cell.getBoundingClientRect().right)")
    assert max(rights) <= 390  # no column is hidden on a phone
    assert_counts_match(page, 10)


def test_with_several_variants_every_count_has_as_many_rows_in_its_list_and_its_csv(opened, several):
    page = opened(several, min_kept=0.95)
    assert page.inner_text("#verdict") == "Don't ship any of the corrected models."
    assert all(word in page.inner_text("#run") for word in ("week-9", "2031-02-03", "adapters/last-week"))
    page.goto(f"{page.url}#variant=belief&status=damaged")
    assert listed(page) == 10  # four turned wrong, four took an answer, one loops and one is banned
    assert "“Wend”, which was taught for “Which river is Orlen on?”" in page.inner_text("#rows")
    assert "at most 2 (5%)" in page.inner_text("#rule")
    page.click("text=2 of the original model's replies")
    assert listed(page) == 2 and page.inner_text("#rows").count("· unsure") == 2
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert [row["after_marks"] for row in csv.DictReader(file)] == ["cut off, unsure", "unsure"]
    assert_counts_match(page, 50)


def test_each_correction_shows_the_forms_in_which_it_holds(opened, tmp_path):
    page = opened(folder_of(tmp_path, {"belief": GOOD}), forms=FORMS)
    assert "Asked to deny the old answer\t1 of 2\t1" in page.inner_text("#forms")
    page.click("#forms caption a")
    first = page.locator("article").first
    said = ["✓ Holds when asked to confirm it", "✗ Fails when asked to deny the old answer"]
    assert first.locator("summary").all_inner_texts() == said
    first.locator("summary").last.click()
    assert "deny 0?" in first.inner_text() and MARKUP in first.inner_text()


def test_each_reason_has_its_remedy_and_commands_are_code_whose_flags_never_break(opened, tmp_path):
    marks = {"vanilla": BEFORE, "belief": BEFORE | {"train": "0001" + "1" * 20}}
    page = opened(folder_of(tmp_path, marks, spills={"belief": 5}), width=320)
    remedies = page.locator("#why li .remedy").all_inner_texts()
    assert len(remedies) == page.locator("#why li").count() == 2 and "more --rounds" in remedies[0]
    page = opened(folder_of(tmp_path / "scoped", **SCOPED), width=320, forms=FORMS)
    assert "`" not in page.inner_text("header") and page.inner_text("#next code >> nth=0").startswith(
        "rectify serve --output_dir"
    )
    assert page.evaluate("[...document.querySelectorAll('.flag')].map((flag) => flag.getClientRects().length)") == [
        1,
        1,
    ]


def test_a_row_says_what_happened_in_the_other_use_and_so_does_the_csv(opened, tmp_path):
    marks = {"belief": GOOD, "belief+scope": GOOD | {"train": "0" + "1" * 23}}
    page = opened(folder_of(tmp_path, marks, spills={"belief": 9}), forms=FORMS)
    assert "1 of 2 corrections hold" in page.inner_text("#holding")
    page.select_option("#split", "train")
    assert "belief always on\nfixed: Thing says 1 here" in page.inner_text("article >> nth=0")
    for label, name in (("belief+scope", "belief with its scope"), ("belief", "belief always on")):
        page.select_option("#variant", label)
        with page.expect_download() as download:
            page.click("#download")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            first = next(csv.DictReader(file))
        assert first["model"] == name and "Fails when asked to deny the old answer: deny 0?" in first["forms"]


def test_a_set_that_was_not_asked_is_said_to_be(opened, tmp_path):
    folder = folder_of(tmp_path, **SCOPED)
    results, kept = folder.read("results.json"), folder.rows("probe_replies.jsonl")
    del results["variants"]["belief"]["probes"]["general"]
    folder.write("results.json", results)
    folder.write_rows("probe_replies.jsonl", (r for r in kept if (r["variant"], r["kind"]) != ("belief", "general")))
    page = opened(folder)
    assert "Not asked, since the questions above already rule" in page.inner_text(".model >> nth=0")
    page.goto(f"{page.url}#variant=belief&split=probe:general")
    page.wait_for_function("() => document.getElementById('count').textContent.includes('was not put to this model')")


def test_the_search_is_one_tab_away_and_back_returns_from_a_heading(opened, several):
    page = opened(several)
    address = page.url
    page.click("text=See the others")
    page.go_back()
    page.wait_for_function("() => scrollY < 100")
    assert page.url == address
    page = opened(several)
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "search"


def test_notes_and_an_adapter_stand_side_by_side_and_one_is_recommended(opened, tmp_path):
    for worse, better in (("notes", "belief with its scope"), ("belief+scope", "notes")):
        marks = SCOPED["marks"] | {"notes": GOOD} | {worse: GOOD | {"train": "0" + "1" * 23}}
        page = opened(folder_of(tmp_path / worse, marks, spills=SCOPED["spills"]), width=390)
        said = page.inner_text("#rivals")
        assert f"Use “{better}”. Both ship" in said and "Wrong answers fixed\t4 of 4\t3 of 4" in said
        assert better.split()[0] in page.inner_text("#verdict")
    assert_counts_match(page, 10)


def test_a_previous_run_is_compared_and_never_chosen(opened, tmp_path):
    marks = {"belief": GOOD | {"train": "0" + "1" * 23}, "previous": GOOD | {"train": "1001" + "1" * 20}}
    page = opened(folder_of(tmp_path, marks))
    assert "“belief”" in page.inner_text("#verdict") and "previous: for comparison" in page.inner_text("body")
    page.click("text=1 turned wrong")
    assert listed(page) == 1 and "train #0;" in page.inner_text("#rows")
    assert_counts_match(page, 10)


def test_links_move_the_view_and_the_keyboard_and_only_the_button_clears_the_filters(opened, several):
    page = opened(several)
    address, in_view = page.url, "Math.abs(document.activeElement.getBoundingClientRect().top) < 2"
    page.goto(f"{address}#variant=belief&status=Damaged")
    page.wait_for_function("() => document.activeElement.id === 'every'")
    assert listed(page) == 10 and page.evaluate(in_view) and page.is_hidden("#unknown")
    page.click("text=What the words mean >> nth=0")
    assert listed(page) == 10 and page.evaluate("document.activeElement.id") == "words" and page.evaluate(in_view)
    page.click("#fixed")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "search"
    page.select_option("#variant", "belief")
    page.select_option("#status", "changed")
    assert listed(page) == 15 and "training questions" in page.inner_text("#rows")
    page.click("#clear")
    assert listed(page) == 261


def test_search_finds_ids_phrases_and_either_apostrophe(opened, tmp_path):
    folder = folder_of(tmp_path, {"belief": GOOD}, text="Lee’s shop")
    folder.write_rows("predictions.jsonl", [r | {"id": f"row-{r['id']}-x"} for r in folder.rows("predictions.jsonl")])
    page, found = opened(folder), {"row-99-x": 1, "lee's": 124, '"shop train"': 24, "“train shop”": 0, "train shop": 24}
    for search, count in found.items():
        page.fill("#search", search)
        assert listed(page) == count, search


def test_filters_live_in_the_address_and_survive_back(opened, several):
    page = opened(several)

    def state():
        return [*(page.input_value(f"#{name}") for name in ("variant", "status", "search")), listed(page)]

    page.select_option("#variant", "belief")
    page.select_option("#status", "broken")
    page.select_option("#variant", "sft")
    page.locator("#search").press_sequentially(" #7;  EXAMS ")
    address = page.url
    assert state() == ["sft", "broken", " #7;  EXAMS ", 1]
    page.go_back()
    assert state() == ["sft", "broken", "", 10]
    page.goto("about:blank")
    page.go_back()
    assert state() == ["sft", "broken", "", 10]
    page.go_back()
    assert state() == ["belief", "broken", "", 4]
    page.goto("about:blank")
    page.goto(address)
    assert state() == ["sft", "broken", " #7;  EXAMS ", 1]
    page.goto(address.partition("#")[0] + "#variant=gone&status=odd")
    page.wait_for_selector("#unknown")
    assert state()[1:] == ["", "", 261] and "“variant=gone” and “status=odd”" in page.inner_text("#unknown")


def test_a_row_gives_the_replies_the_room_and_marks_what_differs(opened, several):
    page = opened(several)
    page.select_option("#variant", "belief")
    page.fill("#search", "cheese MOON")
    before, after = (page.locator(f".{side} .reply") for side in ("before", "after"))
    assert (before.inner_text(), after.inner_text()) == (f"{MARKUP} says 0 here", f"{MARKUP} says 1 here")
    assert (page.inner_text("del"), page.inner_text("ins")) == ("0", "1")
    assert after.bounding_box()["width"] > 0.45 * page.locator("#rows").bounding_box()["width"]
    assert "Belief behind the right answer\nNone was usable." in page.inner_text("#rows dl")
    page.fill("#search", '"orlen is on the"')
    assert "Taught reply\nOrlen is on the Wend." in page.inner_text("#rows dl")


def test_the_filtered_rows_download_with_text_that_stays_text(opened, tmp_path):
    folder = folder_of(tmp_path, {"belief": GOOD}, text=MARKUP)
    replies = ["007", "3 March", "@é,\n“x”", "14 days"]
    found = folder.rows("predictions.jsonl")
    for row, reply in zip(found[124:], replies, strict=False):
        row["prediction"] = reply
    folder.write_rows("predictions.jsonl", found)
    page = opened(folder)
    page.click("#fixed")
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        saved = list(csv.DictReader(file))
    assert [row["after"] for row in saved] == ["'007", "'3 March", "'@é,\n“x”", "14 days"]
    assert {(row["outcome"], row["answer"]) for row in saved} == {("fixed", f"'{MARKUP}")}


def test_it_works_on_a_phone_with_10000_questions_and_prints_every_filtered_row(opened, tmp_path):
    marks = {"vanilla": {"train": "0011" * 2500}, "belief": {"train": "0101" * 2500}}
    folder = folder_of(tmp_path, marks, text=f"{MARKUP} {'w' * 90}")
    page = opened(folder, width=360)
    page.click("#more")
    assert page.locator("article").count() == 200
    for status, first in (("still wrong", 0), ("broken", 2), ("fixed", 1)):
        page.select_option("#status", status)
        assert listed(page) == 2500 and f"train #{first};" in page.inner_text("article >> nth=0")
    page.fill("#search", "#9")
    printed = "dispatchEvent(new Event('beforeprint')) && document.querySelectorAll('article').length"
    assert page.evaluate(printed) == listed(page) > 100
    assert page.evaluate("[window.injected, document.images.length, document.documentElement.scrollWidth]") == [
        None,
        0,
        360,
    ]
