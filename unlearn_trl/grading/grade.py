"""The `contains` grader. Rules settle what is exact or plain, and leave a `Doubt` for the entailment model."""

from collections.abc import Sequence
from pathlib import Path

import regex

from ..data.records import Question
from ..data.text import sentences_of
from .claims import alternatives, asking_sentence, claim
from .doubts import CERTAIN, Doubt, Grade, read
from .mentions import ROUGHLY, asserted, echoes, is_denied, is_past, mentions, quantity_in, relative_gap
from .notation import plain
from .symbols import spelled_out
from .terms import Term, Terms, content, share, spelled, terms_of

MOST_SENTENCES, LONGEST_PASSAGE = 3, 600  # the model reads no more of a reply; the length is in characters
SHARED_WORDS = 0.6  # the share of a long answer's words that a reply needs for a guess of "right"
ROUGH_GAP, RIVAL_GAP = 0.05, 1.0  # between another figure and the answer, as a share of the answer

_ABOUT_ANSWERS = "answer option choice right correct one"  # words that add nothing to the answer beside them
_POLARITY = {"yes": True, "true": True, "correct": True, "no": False, "false": False, "incorrect": False}
_SPOKEN = regex.compile(
    rf"(?i)(?:^|[.!:,\n]|\b(?:is|so)\b)\W{{0,4}}(?P<negated>not )?(?P<word>{'|'.join(_POLARITY)})"
    r"(?:[*\"]*(?:$|[.,;:!\n—])| [-–]|(?<=yes) (?!or\b)| (?:it|they|we|you|i)\b)"
)
_NEGATED = regex.compile(r"\b(?:not|no|never)\b")
_HEDGED = regex.compile(r"\b(?:or|if|may|might|could|between)\b")


def grade(question: Question, reply: str) -> Grade:
    """Say whether the reply asserts the answer or an alias, and no other choice."""
    return grade_all([(question, reply)])[0]


def grade_all(replies: Sequence[tuple[Question, str]], cache: Path | None = None) -> list[Grade]:
    """Grade many replies, with the model's share of the work in batches that the `cache` folder keeps."""
    findings = [examine(question, reply) for question, reply in replies]
    doubts = [
        (q, each) for (q, _), own in zip(replies, findings, strict=True) for each in own if isinstance(each, Doubt)
    ]
    readings = read({pair: question.question for question, doubt in doubts for pair in doubt.pairs}, cache)
    grades = [[each.settled(readings) if isinstance(each, Doubt) else each for each in own] for own in findings]
    return [max(own, key=lambda one: (one.correct, one.unsure != one.correct)) for own in grades]


def states_answer(question: Question, text: str) -> bool:
    """Say whether the text asserts the answer or an alias in its own words. No model is asked."""
    return states_any(text, question.accepted)


def states_any(text: str, phrases: list[str]) -> bool:
    """Say whether the text asserts one of the phrases, whatever was asked. No model is asked."""
    return affirms(Question("", "", ""), text, phrases)


def affirms(question: Question, reply: str, phrases: list[str]) -> bool:
    """Say whether the reply asserts one of the phrases, other than within the answer or as what the answer replaced.

    No model is asked.
    """
    return any(_affirms(question, reply, phrase) for phrase in phrases)


def _affirms(question: Question, reply: str, phrase: str) -> bool:
    if (polarity := polarity_of(phrase)) is not None:
        return spoken_verdict(reply) == polarity
    both, reply = spelled_out(Question("", question.question, phrase, question.accepted), reply)
    wanted, said, asked = terms_of(both.answer), terms_of(reply), terms_of(both.question)
    if not wanted:
        return bool(phrase.strip()) and phrase in reply
    right = [span for answer in both.aliases for span in asserted(terms_of(answer), said, asked)]
    replaced = not all(is_past(said, span) for span in right)
    return any(
        not (replaced and is_past(said, span)) and not any(span[0] in own and span[-1] in own for own in right)
        for span in asserted(wanted, said, asked)
    )


def examine(question: Question, reply: str) -> list[Grade | Doubt]:
    """Return what the rules find for the answer and for each alias. The reply has the best of these grades."""
    if any(reply.strip() == answer.strip() for answer in filter(None, [*question.accepted, question.target_reply])):
        return [Grade(True)]
    question, reply = spelled_out(question, reply)
    if _picks_another_choice(question, reply):
        return [Grade(False)]
    findings = [_examine(question.question, answer, reply) for answer in question.accepted]
    return [Grade(True)] if Grade(True) in findings else findings


def _picks_another_choice(question: Question, reply: str) -> bool:
    """Look in the first sentence that names a choice, and in later ones that say nothing else. Others may explain."""
    others = [choice for choice in question.choices if choice not in question.accepted]
    naming = [each for each in sentences_of(reply) if states_any(each, question.choices)]
    known = terms_of(" ".join([*question.choices, question.question, "answer"]))
    picking = naming[:1] + [each for each in naming[1:] if _is_plain(terms_of(each), known)]
    return any(affirms(question, each, others) for each in picking)


def _examine(question: str, answer: str, reply: str) -> Grade | Doubt:
    if not terms_of(answer):
        return Grade(answer in reply)
    sentences = [each for each in sentences_of(plain(reply)) if not each.endswith("?") or "?" in answer] or [""]
    if len(sentences_of(plain(answer))) > 1:
        sentences = [" ".join(sentences)]
    if (polarity := polarity_of(answer)) is not None:
        return _yes_or_no(question, polarity, sentences)
    if {spoken_verdict(answer), spoken_verdict(reply)} == {True, False}:
        return Grade(False)
    stem, options = alternatives(question)
    rivals = [option for option in options if share(content(terms_of(answer)), terms_of(option)) < 1]
    if len(rivals) == len(options) - 1 > 0:
        return _pick(stem, answer, rivals, sentences)
    wanted, asked = terms_of(answer), terms_of(asking_sentence(question))
    having = [each for each in sentences if _gives(terms_of(each), wanted, asked)]
    return (
        _weigh(question, answer, sentences, having) if having else _in_other_words(question, answer, reply, sentences)
    )


def polarity_of(answer: str) -> bool | None:
    return None if answer == "NO" else _POLARITY.get(answer.strip(" .!").lower())


def spoken_verdict(text: str) -> bool | None:
    """Return the first yes or no that stands as a verdict. In "no doubt" and "true or false", none does."""
    found = _SPOKEN.search(text)
    return _POLARITY[found["word"].lower()] != bool(found["negated"]) if found else None


def _yes_or_no(question: str, wanted: bool, sentences: list[str]) -> Grade | Doubt:
    """Without a yes or a no, the answer is whether the reply entails what was asked or contradicts it."""
    asked, opening = terms_of(asking_sentence(question)), terms_of(sentences[0])[1:]
    if (said := spoken_verdict("\n".join(sentences))) is not None:
        restates = share(content(asked), opening) == share(content(opening), asked) == 1
        belied = restates and not _has(_NEGATED, asked) and _has(_NEGATED, opening) == said  # "Yes, it is not."
        return Grade(said == wanted and not belied)
    said_in = {each: terms_of(each) for each in sentences if not regex.search(r"\bwhether\b|^To ", each)}
    bearing = [
        each for each, terms in said_in.items() if share(content(asked), terms) or (terms[1:] and not content(terms))
    ]
    return Doubt(_claim(question, ""), _passages(bearing), Grade(False, unsure=bool(bearing)), CERTAIN, wanted)


def _pick(stem: str, answer: str, rivals: list[str], sentences: list[str]) -> Grade | Doubt:
    """Find which of the question's own options the reply picks."""
    options = [terms_of(option) for option in (answer, *rivals)]
    known = sum(options, terms_of(f"{stem} answer"))
    named = {each: [share(content(option), terms_of(each)) > SHARED_WORDS for option in options] for each in sentences}
    for each in sentences:
        if (each == sentences[0] or "answer" in each) and sum(named[each]) == 1 and _is_plain(terms_of(each), known):
            return Grade(named[each][0])
    # The model would take a mere description of the options for a ranking.
    passages = [each for each in sentences if (_compares(each) if _compares(stem) else any(named[each]))]
    alone = len(sentences) == 1 and named[sentences[0]] == [True] + [False] * len(rivals)
    claims = [_claim(stem, rival) for rival in rivals]
    return Doubt(_claim(stem, answer), _passages(passages), Grade(alone, unsure=alone), rivals=claims)


def _compares(text: str) -> bool:
    endings = (term for term in terms_of(text) if term.word.endswith(("er", "est")))
    inflected = any(len(key) < len(term.word) for term in endings for key in term.keys)
    return inflected or bool(regex.search(r"\b(?:more|most|less|least|than|first)\b", text))


def _gives(said: Terms, wanted: Terms, asked: Terms) -> bool:
    return any(not echoes(said, span, asked) for span in asserted(wanted, said, asked))


def _weigh(question: str, answer: str, sentences: list[str], having: list[str]) -> Grade | Doubt:
    """Grade a reply of which some sentences have the answer's words or value. They may not be offered as the answer."""
    wanted, asked, whole = terms_of(answer), terms_of(question), terms_of("\n".join(sentences))
    places, quantity = mentions(wanted, whole, asked), quantity_in(wanted)
    if quantity and (result := _result(whole)) is not None:
        right = any(result in place for place in places)
        if right or whole[result - 1].word != "=":
            return Grade(right)
    first, opens = terms_of(having[0]), having[0] == sentences[0]
    span = asserted(wanted, first, terms_of(asking_sentence(question)))[0]
    before, after = first[: span.start], first[span.stop :]
    is_new = f" {spelled(content(wanted))} " not in f" {spelled(content(asked))} "
    known = wanted + terms_of(_ABOUT_ANSWERS) + (asked if is_new else ())
    aside = not before and {term.clause for term in after} == {first[span[-1]].clause + 1}  # "Bern, a small city."
    calculated = regex.search(r"\d ?[-+*/×÷^=] ?\d", question) and quantity  # the model can do no sums
    if is_new and (aside or calculated):
        known += tuple(term for term in first if term.number is None)
    if opens and _is_plain(before + after, known):
        return Grade(True)
    lead = " ".join(sentences[: sentences.index(having[0]) + 1])[-LONGEST_PASSAGE:]
    passages = _passages([_as_the_answer(each, wanted, asked) for each in (lead, *having[:MOST_SENTENCES])])
    if not (is_new or opens) or (quantity and places and _has_rival(quantity, whole[: places[0].start], asked)):
        return Doubt(_claim(question, answer), passages[:1], Grade(False), CERTAIN)
    # A common word in the middle of a clause about something else may have another sense, as in "Feel free to ask".
    common = len(content(wanted)) == 1 and wanted[-1].word.isalpha() and wanted[-1].text.islower()
    inside = bool(before and after) and before[-1].clause == after[0].clause
    likely = (
        is_new and not (common and inside and not share(content(asked), first)) and not _has(_HEDGED, before + after)
    )
    return Doubt(_claim(question, answer), passages, Grade(likely, unsure=likely and not opens))


def _result(said: Terms) -> int | None:
    """Return the place of the last number that follows "the answer is", or else an equals sign."""
    numbers = [i for i, term in enumerate(said) if term.number is not None]
    for lead in (r"\banswer (?:\w+ ){0,3}is$", "=$"):
        if found := [i for i in numbers if regex.search(lead, spelled(said[max(i - 5, 0) : i]))]:
            return found[-1]
    return None


def _has_rival(quantity: Term, said: Terms, asked: Terms) -> bool:
    """Say whether some terms assert another figure of about a quantity's size."""
    near = (i for i, term in enumerate(said) if 0 < (relative_gap(quantity, term) or 0) <= RIVAL_GAP)
    spans = (range(i, i + 1) for i in near if not said[i].among(asked))
    return any(not (is_denied(said, span) or is_past(said, span)) for span in spans)


def _as_the_answer(passage: str, wanted: Terms, asked: Terms) -> str:
    """Write each equal quantity as the answer does, since the model can neither convert units nor round."""
    said, quantity = terms_of(passage), quantity_in(wanted)
    if quantity is None:
        return passage
    for given in {said[span.start] for span in mentions(wanted, said, asked)}:
        unit = f"[ -]?{regex.escape(given.unit)}" if quantity.unit and given.unit else ""
        pattern = rf"(?<![\d.]){regex.escape(given.text)}(?!\.?\d){unit}"
        passage = regex.sub(pattern, f"{quantity.text} {quantity.unit}".strip(), passage)
    return passage


def _in_other_words(question: str, answer: str, reply: str, sentences: list[str]) -> Grade | Doubt:
    """Grade a reply that does not give the answer as it stands. Only the model can find it in other words."""
    wanted, said, asked = terms_of(answer), terms_of(reply), terms_of(question)
    if mentions(wanted, said, asked):
        return Grade(False)
    dated = regex.search(r"\d[-/.]\d\d?[-/.]\d{4}", f"{answer} {reply}")
    if dated and asserted(terms_of(answer, day_first=True), terms_of(reply, day_first=True), asked):
        return Grade(True, unsure=True)
    if quantity := quantity_in(wanted):
        gaps = (relative_gap(quantity, term) for term in said if not term.among(asked))
        near = any(term.word in ROUGHLY for term in asked + wanted) and any(gap and gap <= ROUGH_GAP for gap in gaps)
        return Grade(near, unsure=near)
    own = [term for term in content(wanted) if not term.among(asked)] or list(content(wanted))
    exact = [term for term in own if not regex.match(r"[\p{L}\p{M}']+$", term.word)]  # numbers and signs
    explains = sum(not term.named for term in wanted) > 2 and share(content(asked), said)
    if len(wanted) == 1 or not all(term.among(said) for term in exact) or not (share(own, said) or explains):
        return Grade(False)
    closest = max(sentences, key=lambda each: share(own, terms_of(each)))
    undenied = tuple(term for i, term in enumerate(said) if term.among(own) and not is_denied(said, range(i, i + 1)))
    listed = "," in answer or "and" in spelled(wanted).split()
    surname = wanted[0].named and wanted[-1].named and wanted[-1].among(undenied) and not listed
    likely = surname or share(own, undenied) >= (1 if "," in answer or len(own) < 3 else SHARED_WORDS)
    return Doubt(_claim(question, answer), _passages([closest, " ".join(sentences)]), Grade(likely, unsure=likely))


def _is_plain(said: Terms, known: Terms) -> bool:
    """Say whether some terms add no word of meaning to those known, and neither deny nor hedge."""
    return not (_has(_NEGATED, said) or _has(_HEDGED, said)) and all(term.among(known) for term in content(said))


def _has(pattern: regex.Pattern[str], terms: Terms) -> bool:
    return bool(pattern.search(spelled(terms)))


def _claim(question: str, answer: str) -> str:
    return plain(claim(question, answer) or f"{asking_sentence(question)} {answer}")[-LONGEST_PASSAGE:]


def _passages(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(text[:LONGEST_PASSAGE] for text in texts))[:MOST_SENTENCES]
