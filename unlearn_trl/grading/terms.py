"""Splits a text into terms: words, numbers, times and symbols, each with its place in a sentence and a clause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import regex
from icu4py.breakers import WordBreaker

from ..data.text import lemma
from .notation import plain

FUNCTION_WORDS = frozenset(
    """a an the this that these those i you your we our us he his him she her it its they their them me my there here
    am is are was were be been being do does did has have had can could may might must shall should will would
    what which who whom whose when where why how of in on at to from by for with as into onto about than and or but if
    so because while not no yes also very just only still indeed really actually simply some any many much""".split()  # noqa: SIM905
)
_CONJUNCTIONS = ("but", "whereas", "while", "although", "because")
_SHORT_FOR = {"mt": "mount", "st": "saint", "dr": "doctor", "vs": "or"}
_AMERICAN = [(r"(?<=...)our$", "or"), (r"(?<=..[tb])re$", "er"), (r"(?<=...)is(?=e$|ation$)", "iz"), ("^grey$", "gray")]
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_UNIT = regex.compile(r"[ -]?((?:square |cubic )?\p{L}+(?: per \p{L}+)?(?:\^[23]| squared)?)")
# What Unicode's word boundaries would split or join wrongly, for grading.
_WHOLE = regex.compile(
    r"""(?<![\p{Latin}\d])(?:
        (?P<address>[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)
      | (?P<time>(?P<hour>[012]?\d)(?::(?P<minute>[0-5]\d))?\ ?(?P<half>[AaPp])(?:\.[Mm]\.|[Mm]\b)
                |(?P<hour>[012]?\d):(?P<minute>[0-5]\d)(?!\d))
      | (?P<code>\d+(?:\.\d+){2,}|\d+0s\b|0\d+(?!\.?\d))
      | (?P<fraction>(?P<over>[1-9])/(?P<under>[1-9]\d?)(?!\.?\d|/))
      | (?P<number>(?:(?<!\d\ |\))-)?(?:\d+(?:\.\d+)?|(?<!\.)\.\d+))(?P<ordinal>(?:st|nd|rd|th)\b)?
      | (?P<initials>(?:\p{Lu}\.)(?:\ ?\p{Lu}\.)+|\p{Lu}\.(?=\ \p{Lu}\p{Ll}+\b(?<!\b(?:The|It|This|They|In))))
      | (?P<title>(?:Mt|St|Dr|Mr|Mrs|Ms|Jr|Sr|Prof|vs)\.)
      | (?P<signed>\p{Latin}+(?:\+\+|\#)|\p{Lu}\p{Latin}?[+-](?![\w(]))
    )""",
    regex.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Term:
    text: str
    word: str  # the text in lower case, or the number in its shortest form
    keys: frozenset[str]  # two terms mean the same if they share one
    sentence: int
    clause: int
    opens: bool  # it is the first of its sentence
    number: Decimal | None = None
    unit: str = ""  # what follows a number, if it could be a unit
    joined: bool = False  # in a script without spaces each character is a term, and this one continues a word

    def like(self, other: "Term") -> bool:
        return not self.keys.isdisjoint(other.keys)

    def akin(self, other: "Term") -> bool:
        """Say whether the two are alike or begin alike, as `rotates` and `rotation` do."""
        return self.like(other) or (self.word.isalpha() and len(self.word) > 5 and self.word[:5] == other.word[:5])

    def among(self, others: Sequence["Term"]) -> bool:
        return any(map(self.like, others))

    @property
    def content(self) -> bool:
        """Say whether it carries meaning. `US`, `May` and the `A` of `vitamin A` do."""
        return self.word not in FUNCTION_WORDS or self.text == "May" or (self.text.isupper() and self.text != "I")

    @property
    def named(self) -> bool:
        return self.text[0].isupper() and self.content


Terms = tuple[Term, ...]


def content(terms: Sequence[Term]) -> Terms:
    return tuple(term for term in terms if term.content)


def share(terms: Sequence[Term], text: Terms) -> float:
    """Return the share of some terms that a text has, in any form."""
    return sum(any(map(term.akin, text)) for term in terms) / max(len(terms), 1)


def spelled(terms: Sequence[Term]) -> str:
    return " ".join(term.word for term in terms)


@lru_cache(maxsize=1024)
def terms_of(text: str, day_first: bool = False) -> Terms:
    """Return the text's terms, without articles and punctuation."""
    pieces = list(_pieces(plain(text, day_first)))
    found: list[Term] = []
    sentence, clause, opens = 0, 0, True
    for i, (piece, match, joined) in enumerate(pieces):
        following = pieces[i + 1][0] if i + 1 < len(pieces) else "."
        if piece in "-–" and found and found[-1].number is not None and following[0].isdigit():
            piece = "to"
        if match is None and not regex.match(r"(?!\p{Extended_Pictographic})[\p{L}\p{N}\p{S}%/*&]", piece):
            ends = piece[0] in ".!?。।؟\r\n"
            sentence, opens = sentence + (ends and not opens), opens or ends
            clause += ends or piece in ",;:()—、،"
            continue
        if not _is_article(piece, following, opens):
            clause += piece.lower() in _CONJUNCTIONS and spelled(found[-1:]) != "not"
            word, keys, number = _meaning(piece, match)
            unit = _UNIT.match(match.string, match.end()) if match and number is not None else None
            unit_text = unit[1] if unit and unit[1] not in FUNCTION_WORDS else ""
            found.append(Term(piece, word, keys, sentence, clause, opens, number, unit_text, joined))
        opens = False
    return tuple(found)


def _pieces(text: str) -> Iterator[tuple[str, regex.Match[str] | None, bool]]:
    """Yield each piece, the match of `_WHOLE` that found it if any, and whether it continues a word."""
    start = 0
    for match in (*_WHOLE.finditer(text), None):
        for word in WordBreaker(text[start : match and match.start()], "en"):
            if _UNSPACED.match(word):
                yield from ((letter, None, i > 0) for i, letter in enumerate(regex.findall(r"\X", word)))
            elif word.strip() or "\n" in word:
                yield word, None, False
        if match:
            yield match[0], match, False
            start = match.end()


def _is_article(piece: str, following: str, opens: bool) -> bool:
    if piece.lower() not in ("a", "an", "the") or not following[0].isalnum() or following in FUNCTION_WORDS:
        return False
    return opens or piece != "A"


def _meaning(piece: str, match: regex.Match[str] | None) -> tuple[str, frozenset[str], Decimal | None]:
    """Return a term's word, keys and number."""
    if match and match["time"]:
        hour, half = int(match["hour"]), (match["half"] or "").lower()
        either = 0 < hour <= 12 and not match["hour"].startswith("0")
        hours = [hour % 12 + 12 * (half == "p")] if half else [hour, (hour + 12) % 24] if either else [hour]
        times = [f"{each}:{match['minute'] or '00'}" for each in hours]
        return times[0], frozenset(times), None
    if match and match["number"]:
        number = Decimal(match["number"])
        digits = f"{number:f}".rstrip("0").rstrip(".") if "." in piece else str(number)
        return digits + (match["ordinal"] or ""), frozenset([digits]), number
    if match and match["fraction"] and int(match["over"]) < int(match["under"]):
        number = Decimal(match["over"]) / Decimal(match["under"])
        return piece, frozenset([str(number)]), number
    dotted = (match and (match["initials"] or match["title"])) or regex.fullmatch(r"\p{L}(\.\p{L})+", piece)
    word = (regex.sub(r"[. ]", "", piece) if dotted else piece).casefold()
    return word, _forms(word), None


@lru_cache(maxsize=2**16)
def _forms(word: str) -> frozenset[str]:
    """Return a word with its dictionary form, so that `mice` is like `mouse`, and `colours` like `color`."""
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return frozenset([word, _SHORT_FOR.get(word, word)])
    forms = {word, lemma(word), regex.sub(r"(?<=..[al])ves$", "f", word)}
    return frozenset(forms | {regex.sub(british, american, form) for british, american in _AMERICAN for form in forms})
