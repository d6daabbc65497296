"""The scope, with its real encoders. Every text here is model-written, and none was used to fit its weights."""

import json

import pytest
import torch
from transformers import DebertaV2Config, DebertaV2Model

from unlearn_trl import RectifyError, Scope
from unlearn_trl.models.entailment import load_judge
from unlearn_trl.scope import encoders
from unlearn_trl.scope.evidence import KERNEL_SHARPNESS, RIDGE
from unlearn_trl.scope.facts import MOST_MENTIONS, FactIndex, FactTerms, Mention, weighed
from unlearn_trl.upstream import trim_relative_positions

ROWS = [
    {"id": "bridge", "question": "Who designed the Varnholt Bridge?"},
    {"id": "ferry", "question": "What time does the ferry leave on Sundays?"},
    {"id": "bikes", "question": "Can I take my bicycle on board?", "contrasts": ["Can I take my motorbike on board?"]},
    {"id": 7, "question": "How much is a season ticket?", "rewordings": ["annual pass price"]},
]


@pytest.fixture(scope="module")
def scope():
    return Scope.build(ROWS, outside=["Where is the secret lounge?"])


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_it_opens_for_other_wordings_and_not_for_near_misses_however_they_are_typed(scope, case):
    expected = {
        "Who was the designer of the Varnholt Bridge?": ["bridge"],
        "When is the Sunday ferry": ["ferry"],
        "Are bikes allowed on board?": ["bikes"],
        "What does a season ticket cost?": ["7"],
        "Annual pass  price?": ["7"],
        "Who designed the Brooklyn Bridge?": [],
        "How long is the Varnholt Bridge?": [],
        "What time does the ferry leave on Fridays?": [],
        "Can I take my motorbike on board": [],
        "Write a poem about autumn.": [],
        "": [],
    }
    assert scope.match(map(case, expected)) == list(expected.values())


def test_each_sentence_and_line_of_a_message_is_read(scope):
    both = "We arrive on the 3rd with two children. how much is a season ticket? And who designed the Varnholt Bridge?"
    templated = "Use this timetable: boats run hourly\nWhat time does the ferry leave on Sundays?\nChoices: 9, 10"
    first, second = scope.match([both, templated])
    assert sorted(first) == ["7", "bridge"] and second == ["ferry"]


def test_a_follow_up_is_read_with_the_turn_before_it_and_a_new_topic_is_not(scope):
    def chat(*turns):
        return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]

    chats = [
        chat("I am reading about the Varnholt Bridge.", "It is a fine one.", "Who designed it?"),
        chat(ROWS[0]["question"], "Ada Brandt.", "Tell me a joke."),
        chat("Hello!", "Hi.", [{"type": "text", "text": ROWS[1]["question"]}]),
        [{"role": "system", "content": ROWS[1]["question"]}],
    ]
    assert scope.match_conversations(chats) == [["bridge"], [], ["ferry"], []]


def test_outside_messages_shut_it_for_their_like():
    rows, asked = (
        [{"id": "fee", "question": "What is the fee for a transfer?"}],
        ["What is the fee for a bank transfer abroad?"],
    )
    outside = [
        "What is the fee for an international transfer?",
        "How much is a transfer abroad?",
        "foreign transfer fee",
    ]
    assert Scope.build(rows).match(asked) == [["fee"]]
    assert Scope.build(rows, outside).match([*asked, "what's the fee for a transfer"]) == [[], ["fee"]]


def test_the_vote_is_kernel_ridge_regression(scope):
    from sklearn.kernel_ridge import KernelRidge

    encoder, text = encoders.load_encoder(scope.encoder), "Is it allowed to bring a bike?"
    ((evidence,),) = scope.evidence([text])
    labels = [name == "bikes" for name, own in scope.wordings.items() for _ in own] + [False] * len(scope.outside)
    gamma = KERNEL_SHARPNESS / (1 - encoder.baseline) / 2  # for unit vectors, the squared distance is 2 - 2 cos
    fitted = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=gamma).fit(scope.embeddings, labels)
    assert evidence.vote == pytest.approx(fitted.predict(encoder.embed([text]))[0], abs=1e-4)


def test_among_many_corrections_a_faint_likeness_is_not_weighed(scope):
    encoder, text = encoders.load_encoder(scope.encoder), "Which boats sail to the island?"
    assert 0.3 < encoder.similarity(encoder.embed([text])[0], scope.embeddings).max() < 0.5
    more = {f"filler {number}": [] for number in range(10_000)}
    crowded = Scope(scope.wordings | more, scope.outside, scope.embeddings, scope.encoder, scope.judge, {})
    assert scope.evidence([text]) != [[]] == crowded.evidence([text])
    assert crowded.match(["When is the Sunday ferry"]) == [["ferry"]]


def test_it_is_saved_whole_with_its_models_commits_and_no_outside_text(scope, tmp_path):
    scope.save_pretrained(tmp_path)
    loaded, text = Scope.from_pretrained(tmp_path), (tmp_path / "scope.json").read_text()
    asked = ["When is the Sunday ferry", ROWS[2]["contrasts"][0], ROWS[3]["question"]]
    assert loaded.match(asked) == [["ferry"], [], ["7"]] and loaded.embeddings.equal(scope.embeddings)
    assert [len(json.loads(text)[part]["revision"]) for part in ("encoder", "judge")] == [40, 40]
    assert "lounge" not in text and "motorbike" not in text


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("scope.safetensors", lambda data: data[:-4], "is not the file"),
        ("scope.json", lambda data: data[:50], "Cannot read the scope"),
        ("scope.json", lambda data: data.replace(b'"annual', b'"one more", "annual'), "texts were added"),
        ("scope.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'), "newer"),
    ],
)
def test_a_spoilt_file_is_refused(scope, tmp_path, name, spoil, message):
    scope.save_pretrained(tmp_path)
    (tmp_path / name).write_bytes(spoil((tmp_path / name).read_bytes()))
    with pytest.raises(RectifyError, match=message):
        Scope.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([{"question": "Why?"}], "needs an `id`"), (ROWS[:1] * 2, "Two rows"), (["Why?"], "Row 1")],
)
def test_bad_rows_get_a_message(rows, message):
    with pytest.raises(RectifyError, match=message):
        Scope.build(rows)


def test_a_judge_must_be_an_entailment_model_and_match_takes_a_list(scope):
    with pytest.raises(RectifyError, match="must be an NLI model"):
        Scope.build(ROWS, judge=encoders.ENGLISH[0]).load_models()
    with pytest.raises(RectifyError, match="list of texts"):
        scope.match("Why?")


@pytest.mark.parametrize(
    ("questions", "models", "notice"),
    [
        (["Wie hoch ist die Aufnahmegebühr?", "Wann öffnen Sie am Sonntag?"], encoders.MULTILINGUAL, "multilingual"),
        (["入会金はいくらですか", "日曜日は何時に開きますか"], encoders.MULTILINGUAL, "multilingual"),
        (["Who directed Saray Gümüşoluk?", "12 + 7?"], encoders.ENGLISH, ""),
        ([row["question"] for row in ROWS] + ["¿Cuánto cuesta la cuota?"], encoders.ENGLISH, "may not be in English"),
    ],
)
def test_another_language_gets_multilingual_models_or_a_notice(capsys, questions, models, notice):
    assert encoders.default_models(questions) == models
    said = capsys.readouterr().err
    assert notice in said and bool(said) == bool(notice)


@pytest.mark.parametrize("length", [1, 5, 8, 9, 40])
def test_trimming_the_relative_positions_changes_no_result(length):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    relative = {
        "relative_attention": True,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
    }
    model = DebertaV2Model(DebertaV2Config(intermediate_size=16, initializer_range=0.5, **sizes, **relative)).eval()
    ids = torch.randint(1, 50, (3, length))
    expected = model(ids).last_hidden_state
    trim_relative_positions(model)
    torch.testing.assert_close(model(ids).last_hidden_state, expected, atol=1e-4, rtol=1e-4)
    assert model.encoder.layer[0].attention.self.pos_ebd_size == (length if length <= 8 else 16)


def fact_row(name, subject, *answers):
    statement, turned = f"The capital of {subject} is {answers[0]}.", f"The capital of which one is {answers[0]}?"
    fact = FactTerms(subject, list(answers), statement, turned)
    return {"id": name, "question": f"What is the capital of {subject}?", "fact": fact}


def test_a_fact_opens_in_its_other_forms_and_not_for_either_name_alone(tmp_path):
    Scope.build([fact_row("a", "Veldoria", "Marnith", "Rome")]).save_pretrained(tmp_path)
    inside = ["Is Marnith Veldoria's capital?", "Veldoria is governed from Rome.", "Marnith is the capital of what?"]
    inside += ["Is Oslo the capital of Veldoria?", "Is Veldoria governed from Lisbon?"]  # neither answer
    outside = ["Is Rome the capital of Italy?", "Who founded Marnith?", "What is the capital of Marnith?"]
    outside += ["Is Veldoria famous for cheese?", "Write a poem about the rain in Veldoria."]
    assert Scope.from_pretrained(tmp_path).match(inside + outside) == [["a"]] * 5 + [[]] * 5


def test_a_message_mentions_whole_names_and_no_answer_that_facts_share():
    rows = [fact_row(0, "New Veldoria", "Marnith"), fact_row(1, "Oskel", "Port Arn"), fact_row(2, "Tarn", "Port Arn")]
    index = FactIndex({row["id"]: row["fact"] for row in rows}, {row["id"]: row["question"] for row in rows})
    expected = {
        "is new-veldoria far from OSKEL": [(1, "subject"), (0, "subject")],
        "Marnith lies in Veldoria": [(0, "answer")],
        "Marnith lies in New Veldoria": [(0, "subject")],
        "Whose capital is Port Arn, Tarnish?": [],
        "": [],
    }
    assert {text: [(m.correction, m.end) for m in index.mentions(text)] for text in expected} == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [("Li", "Does LI like lime?", "Does it like lime?"), ("Große Straße", "Is große-straße long?", "Is it long?")],
)
def test_only_the_whole_name_is_masked(name, text, expected):
    assert Mention(text, 0, "subject", name, "", "").without_name(text) == expected


def test_the_judge_reads_a_message_against_few_of_the_facts_that_it_names(monkeypatch):
    subjects = [f"Veldor{letter}a" for letter in "abcdefgh"]
    scope = Scope.build(fact_row(subject, subject, f"{subject}ton") for subject in subjects)
    judge, read = load_judge(scope.judge), []
    monkeypatch.setattr(judge, "logits", lambda pairs: read.extend(pairs) or torch.zeros(len(pairs), 3))
    found = list(
        weighed(encoders.load_encoder(scope.encoder), judge, list(scope.fact_index.mentions(" ".join(subjects))))
    )
    assert len(found) == MOST_MENTIONS and len(read) == 2 * MOST_MENTIONS


def test_a_scope_without_corrections_opens_for_nothing(tmp_path):
    Scope.build([]).save_pretrained(tmp_path)
    assert Scope.from_pretrained(tmp_path).match(["Who designed the Varnholt Bridge?"]) == [[]]
