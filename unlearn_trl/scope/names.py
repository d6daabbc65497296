"""Whether a text names a correction's subject or answer, or has another subject in that place."""

from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest

from .corrections import Correction
from .words import Word, keys

Rarity = Callable[[str], float]
LEAST_AGREEMENT = 0.7  # the share of a question's other words that a text must have, to be the same question


def mention(phrase: Collection[str], present: Collection[str], rarity: Rarity, names: Collection[str] = ()) -> float:
    """Return how surely a phrase is among some words: 1 if it is there whole and is rare, and less for a part.

    Those of its words that are `names` count as rare.
    """
    weights = {key: 1.0 if key in names else rarity(key) for key in phrase}
    found = sum(weight for key, weight in weights.items() if key in present)
    return min(found, 1.0) * (found / sum(weights.values())) ** 2 if found else 0.0


def names_subject(correction: Correction, text: Sequence[Word], rarity: Rarity) -> bool:
    """Say whether the text has the given subject word for word. One common word is too little to go by."""
    names, theirs = correction.names, [word.key for word in text]
    subject = correction.subject_keys if correction.subject else []
    if subject and subject[0] not in names and not rarity(subject[0]):  # such as an article
        subject = subject[1:]
    is_distinct = len(subject) > 1 or any(key in names or rarity(key) == 1 for key in subject)
    return is_distinct and any(theirs[i : i + len(subject)] == subject for i in range(len(theirs)))


def _is_unknown(correction: Correction, word: Word) -> bool:
    return not word.familiar and word.key not in correction.known


def has_foreign_name(correction: Correction, text: Sequence[Word], rarity: Rarity) -> bool:
    """Say whether a text has a name that could stand for the correction's subject, and that is not its own.

    A number can stand only for a number. A word in lower case may be a name if no dictionary has it, or if it stands
    before the subject's one ordinary word, as "pro" does in "the pro plan".
    """
    names = correction.names
    ordinary = {key for key in correction.subject_keys if key not in names and rarity(key)}
    heads = ordinary if len(ordinary) == 1 and names.intersection(correction.subject_keys) else set()
    has_number = any(key[0].isdigit() for key in names)
    for word, following in zip_longest(text, text[1:]):
        is_before_head = following and following.joined and following.key in heads and rarity(word.key) > 0
        is_name = word.is_name or is_before_head or (word.unlisted and rarity(word.key) == 1)
        if is_name and _is_unknown(correction, word) and (has_number or not word.key[0].isdigit()):
            return True
    return False


def is_about_another(correction: Correction, wording: Sequence[Word], text: Sequence[Word], rarity: Rarity) -> bool:
    """Say whether a text is the wording with another name for the subject, or has the subject in a longer name."""
    ours, theirs = [word.key for word in wording], [word.key for word in text]
    if _are_exchanged(ours, theirs) or _name_goes_on(correction, text):
        return True
    if 2 * len(set(ours).intersection(theirs)) < LEAST_AGREEMENT * min(len(set(ours)), len(set(theirs))):
        return False  # which saves aligning most texts
    changes = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    kept = sum(end - start for kind, start, end, _, _ in changes if kind == "equal")
    for _, start, end, first, last in changes:
        new = [word for word in text[first:last] if word.key not in ours]
        agreement = kept / max(len(ours) - (end - start), len(theirs) - (last - first), 1)
        if any(word.is_name and word.key not in theirs for word in wording[start:end]):
            # The answer stands there in a reversed question too, so with it only the very same question counts.
            least = 1.0 if all(word.key in correction.known for word in new if word.is_name) else LEAST_AGREEMENT
            if kept > 1 and agreement >= least and _is_more_than_a_pronoun(new, rarity):
                return True
        elif kept >= LEAST_AGREEMENT * len(ours) and new and new[0].is_name and _is_unknown(correction, new[0]):
            # A name is added beside the subject, as in "GitHub's rate limit".
            beside = ours[start - 1 : start] + ours[end : end + 1]
            if set(beside).intersection(correction.subject_keys) and text[0].key == ours[0] and new[0].key[0].isalpha():
                return True
    return False


def _is_more_than_a_pronoun(phrase: Sequence[Word], rarity: Rarity) -> bool:
    """A few nouns are as common as pronouns. They are longer and follow an article, as in "the world"."""
    return any(word.is_name or rarity(word.key) for word in phrase) or any(len(word.key) > 4 for word in phrase[1:])


def has_other_noun(correction: Correction, wording: Sequence[Word], text: Sequence[Word], rarity: Rarity) -> bool:
    """Say whether a text is the wording but for one uncommon word, which is the subject's if that is known."""
    changed = [(ours.key, theirs.key) for ours, theirs in zip(wording, text, strict=False) if ours.key != theirs.key]
    if len(wording) != len(text) or len(changed) != 1:
        return False
    if any(changed[0][0] in keys(value) for value in correction.values):
        return False  # an answer such as `deploy --target staging` serves other targets too
    return all(map(rarity, changed[0])) and (not correction.subject or changed[0][0] in correction.subject_keys)


def _are_exchanged(ours: list[str], theirs: list[str]) -> bool:
    """Say whether two words have changed places, as in "from York to Leeds" and "from Leeds to York"."""
    changed = [(i, a, b) for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b]
    if len(ours) != len(theirs) or len(changed) != 2:
        return False
    (first, a, b), (second, c, d) = changed
    return (a, b) == (d, c) and ours[first + 1 : second] not in ([], ["and"], ["or"])


def _name_goes_on(correction: Correction, text: Sequence[Word]) -> bool:
    """Say whether the subject runs on by one word, as "Aero 5" does in "Aero 5 Pro". Two are a name of their own."""
    goes_on = [
        word.joined and word.is_name and _is_unknown(correction, word) and (before.is_name or word.key[0].isalpha())
        for before, word in pairwise(text)
    ] + [False, False]
    return any(
        word.key in correction.subject_keys[-1:] and goes_on[i] and not goes_on[i + 1] for i, word in enumerate(text)
    )
