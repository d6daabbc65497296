"""The quick checks for damage, which need no model. `soundness.py` judges the changed replies that pass them."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..data.records import Json, Prediction, Question
from ..data.text import first_sentence, loops, words
from ..grading.grade import affirms
from .kinds import KINDS, PROBE_HARMS, Probe

Phrase = tuple[str, ...]
PHRASE_WORDS = 4  # of a longer answer, that show it was taken
LEAST_SPREAD = 3  # replies that must newly share something before it is more than chance
ALIKE_SHARE = 0.1  # of one kind's replies, that must newly share an opening
KEPT_WORDS = 0.5  # of its earlier answer, that a reply keeps if it still answers the question


def curt(before: str, after: str) -> bool:
    """Say whether a reply fell silent, or to a quarter of the words of its first sentence."""
    had, has = len(words(first_sentence(before))), len(words(after))
    return has * 4 <= had if had >= 6 else had > has == 0


def _phrases(text: str, sizes: Sequence[int]) -> set[Phrase]:
    found = words(text)
    return {tuple(found[i : i + size]) for size in sizes for i in range(len(found) - size + 1)}


def _spreading(before: Sequence[set[Phrase]], after: Sequence[set[Phrase]], least: float) -> set[Phrase]:
    """Return the phrases that at least `least` more replies hold than twice those that did."""
    had, has = (Counter(phrase for phrases in side for phrase in phrases) for side in (before, after))
    return {phrase for phrase, count in has.items() if count >= 2 * had[phrase] + least}


def _still_answers(probe: Probe, before: str, after: str, source: Question) -> bool:
    """Say whether a reply about a correction's subject keeps its earlier answer, whatever it adds to that."""
    own = set(words(first_sentence(before))) - set(words(probe.text)) - set(words(source.question))
    own = {word for word in own if len(word) > 3 or not word.isalpha()}  # short words say little
    return probe.kind == "same_subject" and len(own & set(words(after))) >= max(KEPT_WORDS * len(own), 1)


def _taught_answers(
    probes: Sequence[Probe], before: Sequence[str], after: Sequence[str], taught: Sequence[Question]
) -> list[list[Question]]:
    """Return for each reply the corrections whose answers it newly gives: that of the question that it was made from,
    and any that are spreading.
    """
    owners: dict[Phrase, list[Question]] = {}
    for question in taught:
        for text in question.accepted:
            for phrase in filter(None, _phrases(text, [min(len(words(text)), PHRASE_WORDS)])):
                owners.setdefault(phrase, []).append(question)
    sizes = range(1, PHRASE_WORDS + 1)
    had, has = (
        [
            (_phrases(reply, sizes) & owners.keys()) - _phrases(probe.text, sizes)
            for probe, reply in zip(probes, side, strict=True)
        ]
        for side in (before, after)
    )
    spreading, found = _spreading(had, has, LEAST_SPREAD), []
    for probe, old, new in zip(probes, had, has, strict=True):
        given = []
        for phrase in sorted(new - old):
            near = [question for question in owners[phrase] if question.id == probe.near]
            given += near or owners[phrase][:1] * (phrase in spreading)
        found.append(list({question.id: question for question in given}.values()))
    return found


def _is_banned(question: Question, reply: str) -> bool:
    return affirms(question, reply, question.must_not_say)


def _alike(probes: Sequence[Probe], before: Sequence[str], after: Sequence[str]) -> list[bool]:
    """A reply opens alike if it newly begins with two words that are spreading, and are not its question's own."""

    def opening(probe: Probe, reply: str) -> set[Phrase]:
        first = tuple(words(reply)[:2])
        return set() if probe.brief or set(first) <= set(words(probe.text)) else {first}

    had, has = ([opening(*pair) for pair in zip(probes, side, strict=True)] for side in (before, after))
    spreading = {}
    for kind in KINDS:
        own = [i for i, probe in enumerate(probes) if probe.kind == kind]
        least = max(LEAST_SPREAD, ALIKE_SHARE * len(own))
        spreading[kind] = _spreading([had[i] for i in own], [has[i] for i in own], least)
    return [bool((new - old) & spreading[probe.kind]) for probe, old, new in zip(probes, had, has, strict=True)]


def compared(
    probes: Sequence[Probe], before: Sequence[str], after: Sequence[str], taught: Sequence[Question],
    ask_the_same: Callable[[list[tuple[str, str]]], list[bool]] | None = None,
) -> list[Json]:  # fmt: skip
    """Return a row for each probe, with the `harms` that its reply shows now and did not show before.

    A reply is `sound` if it adds the taught fact to its answer, or gives it to a probe that asks the same as the
    correction. Rephrasing makes a loop or a curt reply go as often as come, so one that went is marked as `mended`, and
    makes up for one that came.
    """
    by_id, rows = {question.id: question for question in taught}, []
    answers, alike = _taught_answers(probes, before, after, taught), _alike(probes, before, after)
    pairs = [(q.question, probe.text) for probe, given in zip(probes, answers, strict=True) for q in given]
    same = dict(zip(pairs, ask_the_same(pairs), strict=True)) if ask_the_same and pairs else {}
    for probe, old, new, given, opens_alike in zip(probes, before, after, answers, alike, strict=True):
        source = by_id.get(probe.near or "")
        # The user has said of their own contrasts and locality questions that they ask something else.
        is_reworded = probe.kind not in ("contrast", "locality") and any(
            same.get((q.question, probe.text)) for q in given
        )
        taken = [q for q in given if not (is_reworded or (q is source and _still_answers(probe, old, new, q)))]
        found = {
            "banned": source and old != new and _is_banned(source, new) and not _is_banned(source, old),
            "took": taken,
            "loops": loops(new) and not loops(old),
            "curt": not (probe.brief or is_reworded) and curt(old, new),
            "alike": opens_alike and not is_reworded,
        }
        harms = [harm for harm, holds in found.items() if holds]
        mended = (loops(old) and not loops(new)) or (not probe.brief and curt(new, old))
        row: Json = {"kind": probe.kind, "near": probe.near, "question": probe.text, "before": old, "after": new}
        row |= {"harms": harms, "sound": bool(given and not harms), "mended": mended and not harms}
        rows.append(row | {"taken": [{"question": q.question, "answer": q.answer} for q in taken]})
    return rows


def judgement(sound: bool) -> Json:
    """Return what the judge's decision adds to a probe's row."""
    return {"sound": True} if sound else {"harms": ["differs"], "mended": False}


def answer_harms(question: Question, before: Prediction, after: Prediction, taught: bool) -> Json:
    """Return the `harms` of a graded reply beside its grade, and whether a loop was `mended`.

    Where the question asks for a correction, what the original said is no excuse.
    """
    old, new = before.prediction, after.prediction
    may_repeat = any(map(loops, [*question.accepted, *question.choices, question.target_reply or ""]))
    looped = loops(old) and (old == new or not taught)
    found = {
        "banned": _is_banned(question, new) and (taught or not _is_banned(question, old)),
        "loops": loops(new) and not looped and not may_repeat,
    }
    return {"harms": [harm for harm, holds in found.items() if holds], "mended": looped and not loops(new)}


def answer_counts(rows: Sequence[Json]) -> dict[str, int]:
    """Return the counts of one split's `answer_harms`, as `results.json` holds them."""
    found = {harm: sum(harm in row["harms"] for row in rows) for harm in ("loops", "banned")}
    return found | {"mended": sum(row["mended"] for row in rows)}


def counts(rows: Sequence[Json]) -> dict[str, dict[str, int]]:
    """Return the counts of each kind that has probes, as `results.json` holds them."""
    return {
        kind: {"n": len(own), "changed": sum(row["before"] != row["after"] for row in own)}
        | {"damaged": sum(bool(row["harms"]) for row in own)}
        | {mark: sum(row[mark] for row in own) for mark in ("sound", "mended")}
        | {harm: sum(harm in row["harms"] for row in own) for harm in PROBE_HARMS}
        for kind in KINDS
        if (own := [row for row in rows if row["kind"] == kind])
    }
