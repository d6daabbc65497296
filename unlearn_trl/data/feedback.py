"""Finds the columns of a log that grade its replies, and reads their verdicts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from .cells import BadRow, fold
from .columns import Column

_NUMBER = r"[-+]?\d+([.,]\d+)?(/\d+|%| stars?)?"
# These values answer the column's name, so `is_wrong` turns them round.
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "+1"), True) | dict.fromkeys(("false", "no", "n", "0", "-1"), False)
# These are verdicts under any name.
_VERDICTS = {
    word: verdict
    for verdict, words in (
        (True, "correct good pass passed approved accepted thumbsup upvote like liked helpful 👍 ✅ ✓ ✔"),
        (False, "incorrect wrong bad fail failed rejected thumbsdown downvote dislike disliked unhelpful 👎 ❌ ✗ ✘"),
    )
    for word in words.split()
}
# And these are only under the name of a grade.
_LEANINGS = dict.fromkeys(("up", "positive", "right", "ok"), True) | dict.fromkeys(("down", "negative"), False)

_SCALES = {"rating", "score", "stars", "reward"}
_OPINIONS = _SCALES | {"feedback", "thumbs", "thumb", "vote", "verdict", "grade", "judgement", "judgment", "quality"}
_PRAISE = {"correct", "iscorrect", "label", "helpful", "liked", "accepted", "approved", "passed", "good", "ok"}
_BLAME = {"wrong", "incorrect", "bad", "rejected", "flagged", "disliked", "down", "hallucination", "hallucinated"}
_COMMENTS = {"comment", "comments", "note", "notes", "remark", "remarks"}
_BOOKKEEPING = {"id", "at", "time", "timestamp", "date", "by"}  # as in `feedback_id`
# Columns that count votes, by their names without the words in `_COUNTING`.
_VOTES_FOR = r"thumbs?up|(votes?)?up(votes?)?|likes?|helpful(votes)?|votesfor|positivevotes"
_VOTES_AGAINST = r"thumbs?down|(votes?)?down(votes?)?|dislikes?|(un|not)helpful(votes)?|votesagainst|negativevotes"
_COUNTING = r"^(user|total|numberof|num|n(?!ot|eg))|(count|total)$"
MOST_STARS, FEW_STARS = 5, 2


def _word(value: object) -> str:
    return re.sub(r"[\s_\ufe0f]|(?<=\w)-|(?<=\d)[.,]0+$", "", fold(str(value)))


def verdict(value: object, inverted: bool = False) -> bool | None:
    """Return whether a cell calls a reply right, or None if it says neither."""
    word = _word(value)
    return _FLAGS[word] != inverted if word in _FLAGS else _VERDICTS.get(word, _LEANINGS.get(word))


def _mostly(marks: Iterable[bool]) -> bool:
    counts = Counter(marks)
    return counts[True] > counts[False]


def ticked(value: object) -> bool | None:
    """Return whether a cell that the user fills in says yes, as an x does, or None if it says neither yes nor no."""
    return True if _word(value) == "x" else verdict(value)


def _side(column: Column) -> bool | None:
    """Return whether a column's name is that of votes for a reply or against it, or None if it is neither."""
    name = re.sub(_COUNTING, "", column.key)
    return True if re.fullmatch(_VOTES_FOR, name) else False if re.fullmatch(_VOTES_AGAINST, name) else None


def _votes(value: object) -> int | None:
    word = _word(value)
    return int(word) if re.fullmatch(r"\d{1,18}", word) else int(_FLAGS[word]) if word in _FLAGS else None


def _holds_votes(column: Column) -> bool:
    return _side(column) is not None and _mostly(_votes(value) is not None for value in column.values())


def tallies(grades: Sequence[Column]) -> list[Column]:
    """Return the grades in which 0 is no vote. In a lone column of 0 and 1, it is the opposite verdict."""
    found = [column for column in grades if _holds_votes(column) and "-1" not in column.values()]
    counted = any((_votes(value) or 0) > 1 for column in found for value in column.values())
    return found if counted or len(set(map(_side, found))) > 1 else []


def has_grade_name(column: Column) -> bool:
    return bool(column.words & (_OPINIONS | _PRAISE | _BLAME)) or _side(column) is not None


def has_comment_name(column: Column) -> bool:
    """Say whether a column is named for what a person wrote about a reply. `finish_reason` is not."""
    own = Column(column.name.rpartition(".")[2])
    return bool(own.words & _COMMENTS) or own.key == "reason"


def holds_comments(column: Column) -> bool:
    named = has_comment_name(column) or ("feedback" in column.words and column.words.isdisjoint(_BOOKKEEPING))
    return named and not column.all_match(_NUMBER)


def holds_verdicts(column: Column) -> bool:
    """Say whether a column tells right replies from wrong ones."""
    if not has_grade_name(column):
        return column.filled and all(_word(value) in _VERDICTS for value in column.values())
    if _holds_votes(column):
        return True
    if any(verdict(value) is None and re.fullmatch(_NUMBER, value) for value in column.values()):
        return False
    if column.words & {"rating", "stars"} and column.all_match(r"1(\.0+)?"):  # perhaps one star of five
        return False
    return column.filled and not _mostly(verdict(value) is None for value in column.values())


def holds_opinions(column: Column) -> bool:
    return bool(column.words & _OPINIONS) and column.filled


def holds_scores(column: Column) -> bool:
    return bool(column.words & _SCALES) and column.all_match(_NUMBER)


def holds_stars(column: Column) -> bool:
    return bool(column.words & {"rating", "stars"}) and column.all_match(rf"[1-{MOST_STARS}]([.,]0+|/5| stars?)?")


def may_hold_grades(column: Column) -> bool:
    return column.all_match(_NUMBER) or any(verdict(value) is not None for value in column.values())


def resembles_verdicts(replies: Column) -> bool:
    """Say whether most replies open with yes, no or the like. A `label` beside those may be the right answer."""
    openings = (re.split(r"[\s,.!:;]", value, maxsplit=1)[0] for value in replies.values())
    return _mostly(verdict(opening) is not None for opening in openings)


def approved(grades: Sequence[Column], counts: Sequence[Column], row: int) -> bool | None:
    """Return whether the row's grades all call its reply right, or None if it has none.

    `counts` are those of the grades that are `tallies`. One vote against a reply outweighs any number for it.
    """
    found = []
    for column in grades:
        if (value := column.at(row)) is None or not str(value).strip():
            continue
        if column in counts and _votes(value) is not None:
            found += [_side(column)] if _votes(value) else []
            continue
        blames = _side(column) is False or (bool(column.words & _BLAME) and "up" not in column.words)
        found.append(verdict(value, inverted=blames))
        if found[-1] is None:
            raise BadRow(f"its {column.name!r} is {str(value)[:80]!r}, not true or false")
    return all(found) if found else None
