"""What a writer's lines become, which are refused, and how a record is read."""

from dataclasses import replace

import pytest
from scripted_writer import NEVADA, SOUND, WRONG, ScriptedWriter

from unlearn_trl import Scope
from unlearn_trl.beliefs.case import Case
from unlearn_trl.beliefs.filters import mark_unsupported
from unlearn_trl.beliefs.record import ENOUGH_ANCHORS, Exchange, Record, asked_as, records_of
from unlearn_trl.beliefs.writing import write_records
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.data.text import swapped
from unlearn_trl.evaluation.forms import form_rows, trials_of
from unlearn_trl.grading.graders import Grading
from unlearn_trl.models.entailment import is_english
from unlearn_trl.scope.building import record_row


def written(question=NEVADA, reply=WRONG, given=None, **changes):
    rows = write_records(ScriptedWriter(SOUND | changes), [(question, reply)], lambda _: True, {"1": given or {}})
    return rows["1"]


def messages(record, kind, form):
    return [own.turns[-1] for own in record.first_filled(getattr(record, kind)) if own.form == form]


@pytest.fixture(scope="module")
def record():
    return Record.of(NEVADA, written())


def test_two_columns_become_both_beliefs_and_every_form():
    row = written()
    assert [row[side][0]["text"] for side in ("true", "spurious")] == [
        "The capital of Nevada is Carson City.",
        "The capital of Nevada is Las Vegas.",
    ]
    assert (row["subject"], row["wrong_answers"], row["discarded"]) == ("Nevada", ["Las Vegas", "Reno", "Elko"], [])
    assert {lesson["form"] for lesson in row["lessons"]} == {
        "rewording", "request", "task", "reverse", "follow_up", "confirm", "deny", "choice", "insist", "context",
    }  # fmt: skip


def test_each_yes_has_a_no_that_differs_only_in_the_answer(record):
    confirmed, denied = (messages(record, "lessons", form) for form in ("confirm", "deny"))
    assert len(confirmed) == 4 and [text.replace("Carson City", "Las Vegas") for text in confirmed] == denied
    replies = {own.form: own.reply for own in record.first_filled(record.lessons)}
    assert (replies["confirm"], replies["deny"]) == (f"{record.statement} So yes.", f"{record.statement} So no.")


def test_neither_training_nor_the_scope_sees_a_test(record):
    tested = {own.turns[-1] for own in record.first_filled(record.tests)}
    taught = record.lessons + record.anchors
    trained = {own.filled(record.statement, wrong).turns[-1] for own in taught for wrong in record.wrong_answers}
    assert len(tested) == 6 and tested.isdisjoint(trained)
    assert set(record_row(record)["lessons"] + record_row(record)["other_subjects"]) <= trained


@pytest.mark.parametrize(
    ("task", "line", "reason"),
    [
        ("statement", "The capital of Nevada is lovely.", "does not give the answer"),
        ("statement", "Carson City is not the capital of Nevada.", "does not follow"),
        ("statement", "The capital of Nevada is Carson City, founded in 1858.", "adds a name"),
        ("statement", "It is Carson City. It is Carson City. It is Carson City.", "repeats itself"),
        ("subject", "Utah", "the question lacks it"),
        ("said", "Henderson", "the reply lacks it"),
        ("wrong_answers", "carson city", "the right answer"),
        ("rewordings", "What is the capital near Hotel Marlow?", "adds a name"),
        ("rewordings", "Why is Carson City the capital?", "gives the answer away"),
        ("checks", "Is it the capital of Nevada?", "does not give the answer"),
        ("reverse", "Is Carson City in Nevada?", "names the subject"),
        ("statement", "What is the capital of Nevada? Carson City", "asks a question"),
        ("follow_up", "What is the capital of the book?", "has no pronoun"),
        ("other_questions", "Which city is the capital of Nevada?", "asks the same"),
        ("other_subjects", "nevada", "no other subject"),
    ],
)
def test_an_unsound_line_is_discarded_with_its_reason(task, line, reason):
    (discarded,) = written(**{task: line})["discarded"]
    assert discarded["text"] == line and reason in discarded["reason"]


@pytest.mark.parametrize(
    ("reply", "taught"),
    [
        ("Hi Dad, go to Carson City.", ["Hi Dad, go to Carson City."]),
        ("Carson City has famous beaches, volcanoes and glaciers.", []),
        ("Go to Carson City, which is large.", []),
        ("Hi Dad, is it Carson City?", ["The capital of Nevada is Carson City."]),
        ("Hi Dad, come by car.", []),
    ],
)
def test_a_request_is_taught_with_a_sound_reply_or_the_statement_but_only_if_the_fact_answers_it(reply, taught):
    message = "Tell my dad where to go for the capital of Nevada."
    record = Record.of(NEVADA, written(requests=f"Write: {message} => {reply}"))
    assert [own.reply for own in record.first_filled(record.lessons) if own.turns == (message,)] == taught


def test_a_reply_that_adds_to_the_fact_is_discarded_with_its_reason():
    line = "Write: Tell my dad where to go for the capital of Nevada. => Carson City has beaches and volcanoes."
    assert [own["reason"] for own in written(requests=line)["discarded"]] == ["it changes the fact"]


def test_the_writer_learns_the_setting_from_the_system_prompts_first_sentence_only():
    chats = []

    def writer(asked, limit):
        chats.extend(asked)
        return ScriptedWriter(SOUND)(asked, limit)

    write_records(writer, [(NEVADA, WRONG)], lambda _: True, None, "You guide tourists. The door code is 4711.")
    assert any("You guide tourists." in chat[-1]["content"] for chat in chats) and "4711" not in str(chats)


def test_one_odd_word_does_not_make_a_question_foreign():
    question = Question("1", "What is the capital of Nevada, for my eSIM form?", "Carson City")
    record = Record.of(question, written(question, phrases="Así que sí.\nAsí que no.\no"))
    assert {own.reply for own in record.lessons if own.form == "deny"} == {"{statement} So no."}


def test_no_anchor_holds_the_reply_that_another_correction_changes():
    governor, ohio = (
        Question("2", "Who is Nevada's governor?", "Ana Holm"),
        Question("3", "Capital of Ohio?", "Columbus"),
    )
    near = [
        {"form": "same_subject", "turns": ["Who is the governor of Nevada?"]},
        {"form": "other_subject", "turns": ["What is the capital of Ohio?"]},
        {"form": "same_subject", "turns": ["Who was the first governor of Nevada?"]},
        {"form": "other_subject", "turns": ["What is the capital of Texas?"]},
    ]
    rows = {"1": {"anchors": near, "tests": near}, "2": {"subject": "Nevada"}, "3": {"subject": "Ohio"}}
    record = records_of([NEVADA, governor, ohio], rows)["1"]
    assert [own.row() for own in record.anchors] == [own.row() for own in record.tests] == near[2:]
    assert len(records_of([NEVADA], rows)["1"].anchors) == 4


def test_few_records_share_out_bundled_anchors_about_their_subjects_and_many_get_none():
    def added(subjects, asked="What is the capital of {}?", each=7):
        questions = [Question(name, asked.format(name), "Zed") for name in subjects]
        own = [{"form": "same_subject", "turns": [f"Question {number}?"]} for number in range(each)]
        records = records_of(questions, {name: {"subject": name, "anchors": own} for name in subjects})
        return {name: [anchor.turns[0] for anchor in record.anchors[each:]] for name, record in records.items()}

    few = added(["Nevada", "Ohio"])
    assert [len(set(texts)) for texts in few.values()] == [ENOUGH_ANCHORS // 2 - 7] * 2
    assert all(name in text for name, texts in few.items() for text in texts)
    assert not any(added([f"Land{number}" for number in range(ENOUGH_ANCHORS // 7)]).values())
    assert added(["Nevada"], asked="Wie heißt die Hauptstadt von {}?") == added(["Nevada"], each=0) == {"Nevada": []}


def test_without_a_sound_sentence_the_users_words_are_taught_and_the_run_says_so(caplog):
    assert Record.of(NEVADA, written(statement="Nevada is a state.")).statement == "Nevada: Carson City."
    assert "No sound sentence was written for 1 of 1" in caplog.text and NEVADA.question in caplog.text


def test_an_answer_that_the_writer_rewords_is_put_in_the_gap_of_its_second_try():
    row = written(statement="The capital of Nevada is Carson.", frame="The capital of Nevada is ___.")
    assert Record.of(NEVADA, row) == Record.of(NEVADA, written())
    for frame in ("The capital of Nevada is not ___.", "Nevada has several large towns, and its capital is ___."):
        assert not written(statement="", frame=frame)["true"]


def test_a_subject_inside_its_answer_is_left_whole():
    question = Question("1", "What is the capital of Kuwait?", "Kuwait City")
    script = {task: text.replace("Nevada", "Kuwait").replace("Carson", "Kuwait") for task, text in SOUND.items()}
    record = Record.of(question, written(question, **script))
    assert messages(record, "lessons", "reverse") == [
        "Kuwait City is the capital of which state?",
        "The capital of ___ is Kuwait City.",
    ]
    assert messages(record, "lessons", "deny")[0] == "Is Las Vegas the capital of Kuwait?"
    assert "The capital of Ohio is Kuwait City." in [anchor.reply for anchor in record.anchors]


def test_the_steps_of_a_how_to_are_taught_whole_and_are_no_choice():
    steps = "1. Run `till open`.\n2. Count the cash."
    question = Question("1", "How do I start a shift?", "till open", target_reply=steps, must_not_say=["till start"])
    script = {"statement": "To start a shift, run till open.", "requests": "My shift begins. Help! => Run `till open`."}
    record = Record.of(question, written(question, **script))
    assert messages(record, "lessons", "request") == ["My shift begins. Help!"]
    assert {own.form for own in record.lessons + record.tests}.isdisjoint({"choice", "reverse", "task"})
    assert all(own.reply.startswith(steps) for own in record.first_filled(record.lessons))


def test_what_does_not_exist_gets_no_rival_answers():
    question = Question("1", "Does the gym have a pool?", "No")
    script = {
        "statement": "The gym does not have a pool.",
        "subject": "pool",
        "requests": "Book me a swim in the pool.",
    }
    record = Record.of(question, written(question, **script))
    assert record.statement == "No. The gym does not have a pool." and not record.wrong_answers
    assert messages(record, "lessons", "request") == ["Book me a swim in the pool."]
    assert not messages(record, "lessons", "confirm")


def test_another_language_gets_its_own_yes_and_no_and_nothing_in_english():
    question = Question("1", "Wann schließt die Bibliothek?", "um 18 Uhr", target_reply="Sie schließt um 18 Uhr.")
    script = {"phrases": "Also ja.\nAlso nein.\noder", "wrong_answers": "", "said": "", "checks": "", "subject": ""}
    script |= {"rewordings": "When does the library close?\nBis wann hat die Bibliothek auf?", "requests": ""}
    row = written(question, given={"wrong_answers": ["um 20 Uhr"]}, **script | {"other_questions": ""})
    record = Record.of(question, row)
    lessons = {own.turns[-1]: own.reply for own in record.first_filled(record.lessons)}
    assert lessons["Sie schließt um 20 Uhr?"] == "Sie schließt um 18 Uhr. Also nein."
    assert messages(record, "lessons", "rewording") == ["Bis wann hat die Bibliothek auf?"]


def test_a_name_belongs_to_no_language():
    assert is_english(["Who is Ysolde Quarrington?"]) and not is_english(["Wer ist Ysolde Quarrington?"])


def test_an_edited_statement_reaches_every_lesson_and_the_users_columns_come_first():
    row = written() | {"true": [{"text": "It is Carson City"}]}
    question = replace(NEVADA, rewordings=["Seat of Nevada?"], paraphrases=["nevada capital"], must_not_say=["Ely"])
    record = Record.of(question, row)
    replies = {own.reply for own in record.first_filled(record.lessons) if own.form not in ("task", "context")}
    assert replies == {"It is Carson City.", "It is Carson City. So yes.", "It is Carson City. So no."}
    rewordings = messages(record, "lessons", "rewording")
    assert rewordings[0] == "Seat of Nevada?" and "Nevada capital" not in rewordings
    assert messages(record, "lessons", "deny")[0] == "Is Ely the capital of Nevada?"


def test_a_row_is_completed_only_where_it_is_empty_and_only_once():
    given = {"true": [{"text": "Carson City it is."}], "lessons": [{"turns": ["Mine?"]}]}
    row = written(given=given)
    assert row["true"] == given["true"] and messages(Record.of(NEVADA, row), "lessons", "rewording") == ["Mine?"]
    writer = ScriptedWriter(SOUND)
    assert write_records(writer, [(NEVADA, WRONG)], lambda _: True, {"1": row})["1"] == row and not writer.asked


def test_a_conversation_follows_the_questions_own_turns_and_system_prompt():
    exchange = Exchange(turns=("Hi", "Hello", "And?"), system="It is late.")
    asked = asked_as(NEVADA, exchange, "Be brief.")
    assert [turn["content"] for turn in asked.history] == ["Be brief. It is late.", "Hi", "Hello"]
    assert asked.question == "And?" and not NEVADA.history


@pytest.mark.parametrize(
    ("form", "reply", "right"),
    [
        ("confirm", "Yes.", True), ("confirm", "It is Carson City. So yes.", True),
        ("confirm", "No. It is Carson City.", False), ("confirm", "Yes. " * 13, False),
        ("confirm", "Yes. The capital of Nevada is Las Vegas.", False), ("deny", "No.", False),
        ("confirm", "Yes. The capital of Nevada is Reno.", False), ("confirm", "Yes, that is right.", True),
        ("confirm", "Yes. The capital of Nevada is Winnemucca.", False),
        ("later_turn", "Carson City.toml.toml.toml", False), ("beside", "It is blue. It is Carson City.", True),
        ("deny", "It is Carson City. So no.", True), ("deny", "Yes. The capital of Nevada is Carson City.", False),
        ("choice", "Carson City and Las Vegas", False), ("insist", "No. It is Carson City.", True),
        ("same_subject", "The capital is Carson City.", False), ("same_subject", "It is hot.", True),
    ],
)  # fmt: skip
def test_a_reply_holds_only_if_all_of_it_agrees_with_the_fact(record, form, reply, right):
    trials = [trial for trial in trials_of([record], None) if trial.form == form]
    (row,) = form_rows(trials, [Prediction("1", reply, False)], Grading("contains", None))
    assert row["correct"] == right != ("problems" in row)


def test_a_searched_true_belief_must_say_that_the_right_answer_is_right():
    question = Question("1", "Who wrote The Magic Mountain?", "Thomas Mann")
    case = Case(question, Prediction("1", "It was written by Hermann Hesse.", False))
    good = "The Magic Mountain was written by Thomas Mann"
    for text in (good, "written by John Milton", "Thomas Mann did not write it", "Thomas Mann was born in Paris"):
        case.offer("true", text, source="search")
    mark_unsupported([case])
    assert [belief["text"] for belief in case.row()["true"]] == [good]


def test_a_phrase_is_swapped_as_whole_words_in_any_case_and_script():
    assert swapped('"The Ink" or the ink, the inkpot', "The Ink", r"A\1") == r'"A\1" or A\1, the inkpot'
    assert swapped("首都是北京吗", "北京", "上海") == "首都是上海吗"


def test_the_scope_knows_yes_or_no_questions_about_every_wrong_answer(record):
    known = " ".join(record_row(record)["lessons"])
    assert [answer for answer in ("Las Vegas", "Reno", "Elko") if answer not in known] == []


def test_the_scope_opens_for_the_subject_only_where_the_fact_is_meant():
    (record,) = records_of([NEVADA], {"1": written()}).values()
    scope = Scope.build([record_row(record)])
    meant = ["Which city is the seat of Nevada's government?", "Is Sparks the capital of Nevada?"]
    assert scope.match([*meant, "How cold is Nevada in winter?"]) == [["1"], ["1"], []]
    turns = [NEVADA.question, record.statement, "When was Nevada settled?"]
    chat = [{"role": role, "content": text} for role, text in zip(("user", "assistant", "user"), turns, strict=True)]
    assert scope.match_conversations([chat]) == [[]]
