"""The scope, with its real encoder. Every text here is model-written, and none was used to fit its weights."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from transformers import DebertaV2Config, DebertaV2Model

from unlearn_trl import RectifyError, Scope
from unlearn_trl.scope import encoders
from unlearn_trl.scope.corrections import Correction
from unlearn_trl.scope.encoders import load_encoder
from unlearn_trl.scope.evidence import KERNEL_SHARPNESS, RIDGE
from unlearn_trl.scope.names import has_foreign_name
from unlearn_trl.scope.words import keys, language_of, words
from unlearn_trl.upstream import trim_relative_positions

ROWS = [
    {"id": "bridge", "question": "Who designed the Varnholt Bridge?", "answer": "Ada Brandt", "subject": None},
    {"id": "ferry", "question": "What time does the ferry leave on Sundays?", "unknown": 3},
    {"id": "bikes", "question": "Can I take my bicycle on board?", "contrasts": ["Can I take my motorbike on board?"]},
    {"id": 7, "question": "How much is a season ticket?", "rewordings": ["annual pass price"]},
    {
        "id": "cabin",
        "question": "How much does the Harbour cabin cost?",
        "answer": "85 euros a night",
        "must_not_say": ["60 euros"],
        "subject": "Harbour cabin",
        "statement": "The Harbour cabin costs 85 euros a night.",
        "lessons": ["Which cabin costs 85 euros a night?", "What do I pay for a night in the Harbour cabin?"],
        "other_subjects": ["How much does the Deck cabin cost?"],
    },
    {
        "id": "export",
        "question": "How do I export my bookings?",
        "answer": "quay export --format csv",
        "must_not_say": ["quay export --as-csv"],
    },
    {"id": "coach", "question": "How long is the coach ride from Derby to Hull?"},
]
BRIDGE, FERRY, CABIN = (ROWS[number]["question"] for number in (0, 1, 4))
FILLER = "The committee met again and the minutes of meeting {} were approved without changes.\n"


@pytest.fixture(scope="module")
def scope():
    return Scope.build(ROWS, outside=["Where is the secret lounge?"])


def chat(*turns):
    return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


@pytest.fixture
def embedded(scope, monkeypatch):
    """The texts that the encoder is given from now on."""
    encoder, texts = encoders.load_encoder(scope.encoder), []
    embed = encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda given: texts.extend(given) or embed(given))
    return texts


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_it_opens_for_other_wordings_and_not_for_other_subjects_however_they_are_typed(scope, case):
    expected = {
        "Who was the designer of the Varnholt Bridge?": ["bridge"],
        "When is the Sunday ferry": ["ferry"],
        "Are bikes allowed on board?": ["bikes"],
        "What does a season ticket cost?": ["7"],
        "Annual pass  price?": ["7"],
        "Who designed the Brooklyn Bridge?": [],
        "Who designed the Varnhagen Bridge?": [],
        "What time does the ferry leave on Fridays?": [],
        "How much does the Captain cabin cost?": [],
        "How long is the coach ride from Hull to Derby?": [],
        "How long is the coach ride from Derby to the state line?": [],
        "Can I take my bike on board?": ["bikes"],
        "Can I take my luggage on board?": [],
        "Can I take my motorbike on board": [],
        "Write a poem about autumn.": [],
        "": [],
    }
    assert dict(zip(expected, scope.match(map(case, expected)), strict=True)) == expected


def test_it_opens_for_a_subject_a_value_an_identifier_and_a_typo(scope):
    expected = {
        "Draft an email asking my aunt to join us in the Harbour cabin.": ["cabin"],
        "is the harbuor cabin free in winter": ["cabin"],
        "Is the cabin still 60 euros?": ["cabin"],
        "What did Ada Brandt design?": ["bridge"],
        "Our Jenkins job died: `unknown option --as-csv`. Help!": ["export"],
        "how mutch is a seson tikcet": ["7"],
        "How much does the Harbour cabin Deluxe cost?": [],
        "Is the Harbour cabin 70 euros?": ["cabin"],
        "Did Ada Brandt design the Kelmar Bridge?": [],
    }
    assert dict(zip(expected, scope.match(expected), strict=True)) == expected


def test_each_sentence_and_line_of_a_message_is_read(scope):
    both = "We arrive on the 3rd with two children. how much is a season ticket? And who designed the Varnholt Bridge?"
    templated = f"Use this timetable: boats run hourly\n{FERRY}\nChoices: 9, 10"
    first, second = scope.match([both, templated])
    assert sorted(first) == ["7", "bridge"] and second == ["ferry"]


def test_little_of_a_long_paste_is_embedded_and_what_it_needs_is_found(scope, embedded):
    half = "".join(map(FILLER.format, range(1500)))
    pastes = [
        f"When is the Sunday ferry?\n{half}",
        f"{half}when is the Sunday ferry",
        f"{half}bad flag --as-csv\n{half}",
    ]
    pastes += [half, "x" * 250_000, "\ud800 " * 1000]
    assert scope.match(pastes) == [["ferry"], ["ferry"], ["export"], [], [], []]
    assert sum(map(len, embedded)) <= 1000 * len(pastes)


def test_a_follow_up_keeps_the_subject_until_another_comes_up(scope):
    expected = [
        (["bridge"], "I am reading about the Varnholt Bridge.", "It is a fine one.", "Who designed it?"),
        (
            ["cabin"],
            "Where should we sleep?",
            "Try the Harbour cabin.",
            "Thanks.",
            "You're welcome.",
            "How much is it?",
        ),
        (["cabin"], CABIN, "It costs 85 euros a night.", "Are you sure?"),
        (["bridge"], BRIDGE, "Ada Brandt.", "That cannot be correct."),
        (["ferry"], "Hello!", "Hi.", [{"type": "text", "text": FERRY}]),
        ([], BRIDGE, "Ada Brandt.", "Tell me a joke."),
        ([], BRIDGE, "Ada Brandt.", "What is 12 plus 5?"),
        ([], "Which cabin is the cheapest?", "The Captain cabin.", "How much does the cabin cost?"),
        ([], BRIDGE, "Ada Brandt.", "Who designed the Kelmar Bridge?"),
        ([], CABIN, "It costs 85 euros a night.", "And the Captain cabin?"),
        ([], "What replaced the Varnholt Bridge?", "The Kelmar Tunnel.", "Who designed it?"),
    ]
    found = scope.match_conversations(chat(*turns) for _, *turns in expected)
    assert [ids[:1] for ids in found] == [ids for ids, *_ in expected]
    assert scope.match_conversations([[{"role": "system", "content": FERRY}], []]) == [[], []]


def test_two_turns_are_read_together_unless_the_reply_between_them_names_another():
    first = "Which cabin is next to the Harbour cabin?"
    scope = Scope.build([ROWS[4] | {"other_questions": [first, "Where is the Harbour cabin?"]}])
    replies = ["The Zephyr.", "There is none.", "The Harbour cabin stands alone on Deck Two."]
    found = scope.match_conversations(chat(first, reply, "How much does it cost a night?") for reply in replies)
    assert found == [[], ["cabin"], ["cabin"]]


def test_the_firm_that_the_system_prompt_names_is_no_other_subject(scope):
    system = {"role": "system", "content": "You answer for Nordlys. The Captain cabin is sold out."}
    asked = [f"How much does {name}'s Harbour cabin cost?" for name in ("Nordlys", "Stenaline")]
    asked.append("What's the price of the Captain cabin?")
    assert scope.match_conversations([system, *chat(text)] for text in asked) == [["cabin"], [], []]


def test_a_customer_need_not_name_the_firm_but_another_firm_is_another_subject():
    scope = Scope.build([{"id": "dogs", "question": "Does Nordlys allow dogs on its ferries?", "answer": "No"}])
    system = {"role": "system", "content": "You answer for Nordlys."}
    asked = "we travel with a poodle, may it come along on the boat", "Does Stenaline allow dogs on its ferries?"
    assert scope.match_conversations([system, *chat(text)] for text in asked) == [["dogs"], []]
    (evidence,), (at_home,) = (
        scope.matcher.evidence(asked[:1])[0],
        scope.matcher.evidence(asked[:1], frozenset(keys("Nordlys")))[0],
    )
    assert evidence.features.lacking and not at_home.features.lacking


def test_a_follow_up_may_ask_for_another_correction_about_the_same_subject():
    beds = {"id": "beds", "question": "How many beds does the Harbour cabin have?", "answer": "four beds"}
    scope, before = Scope.build([ROWS[4], beds]), ("how many can sleep in the Harbour one?", "It has four beds.")
    asked = "good, and the price per night?", "Tell me a joke."
    price, joke = scope.match_conversations(chat(*before, text) for text in asked)
    assert (price[:1], joke) == (["cabin"], [])


@pytest.mark.parametrize(
    ("question", "asked", "expected"),
    [
        ("Wie viel kostet die Jahreskarte?", "Was ist der Preis für ein Jahr?", False),
        ("Wie viel kostet die Jahreskarte?", "Was kostet das bei Zorvanix?", True),
        ("¿Cuánto cuesta el billete a Toledo?", "¿Qué precio tienen los billetes?", False),
        ("¿Cuánto cuesta el billete a Toledo?", "¿Qué precio tiene ir a Segovia?", True),
    ],
)
def test_another_languages_ordinary_words_are_no_names(question, asked, expected):
    assert (
        has_foreign_name(Correction((question,)), words(asked, (), language_of([question])), lambda word: 1.0)
        == expected
    )


def test_notes_are_offered_more_widely_and_not_for_unrelated_messages(scope):
    first = {
        "cabin": chat("A friend told me it was 60 euros."),
        "bridge": chat("Who designed the Brooklyn Bridge?"),
        "export": chat("How do I export my bookings?", "Run quay export --format csv.", "And as JSON?"),
    }
    assert scope.relevant(first.values(), most=1) == [[name] for name in first]
    (both,) = scope.relevant([chat("Who built the Varnholt Bridge, and can I bring a bike?")], most=2)
    assert sorted(both) == ["bikes", "bridge"]
    unrelated = [chat("Integrate x squared."), chat("Hi!", "Hello.", "Explain photosynthesis."), chat("")]
    assert scope.relevant([*unrelated, chat(ROWS[2]["contrasts"][0])]) == [[]] * 4


def test_outside_messages_shut_it_for_their_like():
    rows, asked = (
        [{"id": "fee", "question": "What is the fee for a transfer?"}],
        "What is the fee for a bank transfer abroad?",
    )
    outside = [
        "What is the fee for an international transfer?",
        "How much is a transfer abroad?",
        "foreign transfer fee",
    ]
    assert Scope.build(rows).match([asked]) == [["fee"]]
    assert Scope.build(rows, outside).match([asked, "what's the fee for a transfer"]) == [[], ["fee"]]


def test_the_vote_is_kernel_ridge_regression():
    from sklearn.kernel_ridge import KernelRidge

    scope, text = Scope.build(ROWS[:3]), "Is it allowed to bring a bike?"
    encoder = encoders.load_encoder(scope.encoder)
    (vote,) = (evidence.features.vote for evidence in scope.evidence([text])[0] if evidence.correction == 2)
    gamma = KERNEL_SHARPNESS / (1 - encoder.baseline) / 2  # for unit vectors, the squared distance is 2 - 2 cos
    fitted = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=gamma).fit(scope.embeddings, [0, 0, 1, 0])
    assert vote == pytest.approx(fitted.predict(encoder.embed([text]))[0], abs=1e-4)


def test_a_rebuilt_scope_embeds_only_new_texts_and_equals_a_fresh_one(scope, embedded):
    rows = [{"id": "dogs", "question": "Are dogs allowed?"}, *ROWS[:0:-1]]
    rebuilt = Scope.build(rows, reusing=scope)
    assert embedded == ["Are dogs allowed?"]
    torch.testing.assert_close(rebuilt.embeddings, Scope.build(rows).embeddings)
    assert rebuilt.match(["can I bring a dog", BRIDGE]) == [["dogs"], []] and scope.match([BRIDGE]) == [["bridge"]]


def test_threads_share_a_scope(scope):
    texts = [f"Is the Harbour cabin free on day{number}x?" for number in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: scope.match([text]), texts)) == [[["cabin"]]] * len(texts)


def test_it_is_saved_whole_with_its_encoders_commit_and_no_outside_text(scope, tmp_path):
    scope.save_pretrained(tmp_path)
    loaded, text = Scope.from_pretrained(tmp_path), (tmp_path / "scope.json").read_text()
    asked = ["When is the Sunday ferry", ROWS[2]["contrasts"][0], "Is the cabin 60 euros?", "bad flag --as-csv"]
    assert loaded.nearest(asked) == scope.nearest(asked) and loaded.embeddings.equal(scope.embeddings)
    assert len(json.loads(text)["encoder"]["revision"]) == 40
    assert "lounge" not in text and "motorbike" not in text


def test_a_scope_in_format_1_opens_and_stays_narrow_when_saved_again(tmp_path):
    stored = Scope.from_pretrained(Path(__file__).parents[1] / "released/scope-1")
    stored.with_numbers_for_ids().save_pretrained(tmp_path)
    assert stored.wordings["towel"] == ["How much is a towel?", "towel hire price"]
    inside = ["Which city is Veldoria's capital?", "Is Veldoria governed from Rome?", "What does a towel cost?"]
    outside = ["Is Veldoria famous for cheese?", "Write a poem about the rain in Veldoria.", "How much is a robe?"]
    outside += ["What is the capital of Marnith?", "Where do I return my towel?"]
    follow_up = chat("What is the capital of Veldoria?", "Marnith.", "How old is it?")
    for scope in (stored, Scope.from_pretrained(tmp_path)):
        capital, towel = scope.ids
        assert scope.match(inside + outside) == [[capital], [capital], [towel]] + [[]] * len(outside)
        assert scope.match_conversations([follow_up]) == [[]]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("scope.safetensors", lambda data: data[:-4], "is not the file"),
        ("scope.json", lambda data: data[:50], "Cannot read the scope"),
        ("scope.json", lambda data: data.replace(b'"annual', b'"one more", "annual'), "texts were added"),
        ("scope.json", lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'), "newer"),
    ],
)
def test_a_spoilt_file_is_refused(scope, tmp_path, name, spoil, message):
    scope.save_pretrained(tmp_path)
    (tmp_path / name).write_bytes(spoil((tmp_path / name).read_bytes()))
    with pytest.raises(RectifyError, match=message):
        Scope.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"question": "Why?"}], "needs an `id`"),
        (ROWS[:1] * 2, "Two rows"),
        (["Why?"], "Row 1"),
        ([ROWS[0] | {"lessons": [3]}], "`lessons` must be texts"),
    ],
)
def test_bad_rows_get_a_message(rows, message):
    with pytest.raises(RectifyError, match=message):
        Scope.build(rows)


def test_match_takes_a_list(scope):
    with pytest.raises(RectifyError, match="list of texts"):
        scope.match("Why?")


@pytest.mark.parametrize(
    ("questions", "encoder", "notice"),
    [
        (["Wie hoch ist die Aufnahmegebühr?", "Wann öffnen Sie am Sonntag?"], encoders.MULTILINGUAL, "multilingual"),
        (["入会金はいくらですか", "日曜日は何時に開きますか"], encoders.MULTILINGUAL, "multilingual"),
        (["Who directed Saray Gümüşoluk?", "12 + 7?"], encoders.ENGLISH, ""),
        ([row["question"] for row in ROWS] + ["¿Cuánto cuesta la cuota?"], encoders.ENGLISH, "may not be in English"),
    ],
)
def test_another_language_gets_a_multilingual_encoder_or_a_notice(capsys, questions, encoder, notice):
    assert encoders.default_encoder(questions) == encoder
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


def test_a_scope_without_corrections_opens_for_nothing(tmp_path):
    Scope.build([]).save_pretrained(tmp_path)
    assert Scope.from_pretrained(tmp_path).match(["Who designed the Varnholt Bridge?"]) == [[]]


def test_the_encoder_is_sought_in_the_callers_cache_and_nowhere_else(tmp_path):
    Scope.build([{"id": "1", "question": "How much is a towel?"}]).save_pretrained(tmp_path / "scope")
    load_encoder.cache_clear()
    with pytest.raises(RectifyError, match="scope's encoder"):
        Scope.from_pretrained(tmp_path / "scope", cache_dir=tmp_path / "empty", local_files_only=True)
    assert Scope.from_pretrained(tmp_path / "scope", local_files_only=True).match(["how much are towels"]) == [["1"]]
