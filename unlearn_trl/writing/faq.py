"""Divides a FAQ, a changelog or a page of docs, in Markdown or plain text, into passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt

from ..data.text import SENTENCE_WORDS, first_sentence, word_spans

QUESTION_MARKS = tuple("?？؟")
BELOW_HEADINGS = 7  # the level of a question that is no heading
_LABEL = r"(?:Q(?:uestion)?|Ｑ|[问問][题題]?)\s*\d*[:.)：．）、]\s*"
_ANSWER_LABEL = r"(?:A(?:nswer)?|Ａ|答案?)\s*(?:\d*[:：]|\d+(?:[.)](?=\s)|[．）、]))\s*"
_BULLET = r"\s*(?:[-*+•]|\d+[.)])\s+"
_STEP = r"\d+[.)]\s"
_TABLE_RULE = r"\|[-:| ]+"
_LINK_TARGET = r"\[[^\]]+\]: \S"
_EMPHASIS = r"(?<![\w*`])(\*{1,3}|_{1,3})(?=[^\s*_])(.{1,500}?)(?<=\S)\1(?![\w*`])"
_BOLD_OPENING = (
    rf"(?:{_BULLET})?\s*(?:(\*\*|__)|<summary>|<b>|<strong>)(?P<title>.{{1,500}}?)(?(1)\1|(?:</\w+>)+)(?P<rest>.*)"
)
_UNSHOWN = r"(?s)<!--.*?(?:-->\n?|\Z)|</?details[^>\n]*>|(?<=<summary>)<(?:b|strong)>"
_FRONT_MATTER = r"\A---\n(?:[\w-]+:.*\n|[ -].*\n)+?---\n"
# A short opening that is about the asking, and holds no fact.
_COURTESY = r"(?i)(?=(?:\S+ ){0,6}\S+$)(\D*\b(question|asking|asked|thanks?|hello|hi|sorry|worry|worries)\b\D*|.*\?)"


class Passage(NamedTuple):
    title: str  # a question, another heading or nothing
    text: str
    asks: bool  # the title is a question


class Line(NamedTuple):
    text: str
    level: int = 0  # from 1 for a heading or a question, and 0 for the text under one
    asks: bool = False
    is_code: bool = False


@dataclass
class _Section:
    title: Line
    body: list[Line] = field(default_factory=list)


def _plain(text: str) -> str:
    return re.sub(_EMPHASIS, r"\2", text)


def _title(text: str, level: int) -> Line:
    """Return a heading or a question without its emphasis, anchor, number and label."""
    bare = re.sub(rf"^{_BULLET}|\s*\{{#[\w-]+\}}$", "", _plain(text).strip())
    unlabelled = re.sub(f"^{_LABEL}", "", bare)
    return Line(unlabelled, level, unlabelled != bare or bare.endswith(QUESTION_MARKS))


def _marked_lines(text: str) -> Iterator[Line]:
    """Yield the lines, with those set apart that are marked as a title: by a heading, in bold, or by "Q:"."""
    source, tokens, special = text.split("\n"), MarkdownIt().parse(text), dict[int, list[Line]]()
    for i, token in enumerate(tokens):
        numbers = range(*token.map or (0, 0))
        if token.type in ("heading_open", "hr"):
            special |= {number: [] for number in numbers}
        if token.type == "heading_open":
            *above, heading = tokens[i + 1].content.split("\n")  # an underline takes in the whole paragraph
            special[numbers[0]] = [*map(Line, above), _title(heading, int(token.tag[1]))]
        elif token.type == "fence":
            special |= {number: [Line(source[number], is_code=True)] for number in numbers}
    for number, line in enumerate(source):
        bold = re.fullmatch(_BOLD_OPENING, line)
        if number in special:
            yield from special[number]
        elif re.match(rf"(?:{_BULLET})?{_LABEL}\S", _plain(line).strip()):
            asked, *answer = re.split(rf"(?<=[?？])\s*(?={_ANSWER_LABEL})", _plain(line), maxsplit=1)
            yield from (_title(asked, BELOW_HEADINGS), *map(Line, answer))
        elif bold and (title := _title(bold["title"], BELOW_HEADINGS)).asks:
            yield from (title, Line(bold["rest"].lstrip(" :：–—")))
        elif (
            bold
            and re.fullmatch(r"[^\d.!]+", bold["title"])
            and not bold["rest"].strip()
            and not re.match(_BULLET, line)
        ):
            yield Line(bold["title"], BELOW_HEADINGS)
        else:
            yield Line(line)


def _sections(text: str) -> Iterator[_Section]:
    """Yield each title with the lines under it. A question keeps the lower headings that are no questions."""
    found = list(_marked_lines(text))
    # Where the questions are marked, a plain line that ends in a question mark is part of an answer.
    marked, section = any(line.asks for line in found), _Section(Line(""))
    for line in found:
        unanswered = section.title.asks and not any(own.text.strip() for own in section.body[:3])
        if not (marked or line.level or line.is_code or unanswered):
            title = _title(line.text, BELOW_HEADINGS)
            line = title if title.asks and not (title.text[0].islower() and _goes_on(section.body)) else line
        is_part = line.level > section.title.level or (unanswered and line.level == BELOW_HEADINGS)
        if not line.level or (section.title.asks and is_part and not line.asks):
            section.body.append(line)
            continue
        if not (unanswered and line.level > section.title.level):  # or else it only heads a group of questions
            yield section
        section = _Section(line)
    yield section


def _goes_on(body: list[Line]) -> bool:
    """Say whether the next line would carry on the last one's paragraph."""
    return bool(body and body[-1].text.strip() and not body[-1].level and not body[-1].is_code)


def _joined(body: list[Line]) -> str:
    """Return the text as a page shows it, with wrapped lines joined. A subheading gets a line of its own."""
    shown: list[str] = []
    for i, line in enumerate(body):
        text = line.text if line.is_code else re.sub(r"^> ?", "", line.text.strip())
        starts_block = line.level or line.is_code or not text or re.match(rf"{_BULLET}|\|", text)
        if not starts_block and i and _goes_on([body[i - 1]]) and not body[i - 1].text.endswith("  "):
            shown[-1] += f" {text}"
        else:
            shown.append(
                f"{text.removesuffix(':')}:" if line.level and any(b.text for b in body[i + 1 : i + 3]) else text
            )
    fences = "\n".join(shown).strip().split("```")
    whole = "```".join(part if i % 2 else _plain(part) for i, part in enumerate(fences))
    return re.sub(f"^{_ANSWER_LABEL}", "", whole)


def _blocks(text: str) -> list[str]:
    """Split at empty lines, but keep code, numbered steps and whatever a colon announces with the text before it."""
    blocks: list[str] = []
    for part in filter(None, re.split(r"\n\s*\n", text)):
        last = blocks[-1] if blocks else ""
        is_step = re.match(_STEP, part) and re.search(f"(?m)^{_STEP}", last)
        if last and (last.endswith(":") or last.count("```") % 2 or part.startswith("```") or is_step):
            blocks[-1] += f"\n\n{part}"
        else:
            blocks.append(part)
    return blocks


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line.strip("|"))]


def _entries(title: str, block: str) -> Iterator[Passage]:
    """Yield each item of a list and each row of a table by itself. Steps, code and a list of short names stay whole."""
    lines = [line for line in block.split("\n") if line and not re.match(_LINK_TARGET, line)]
    lengths = [len(word_spans(line)) for line in lines if re.match(_BULLET, line)]
    is_names = bool(lengths) and max(lengths) < SENTENCE_WORDS
    if "```" in block or is_names or any(re.match(_STEP, line) for line in lines):
        yield Passage(title, block, False)
        return
    header: list[str] = []
    context = title
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text = re.sub(f"^{_BULLET}", "", line)
        if re.fullmatch(_TABLE_RULE, following):
            header = _cells(line)
        elif text.endswith(":") and following:
            context = f"{title}\n{text}".strip()
        elif not re.fullmatch(_TABLE_RULE, line):
            named = (f"{name}: {cell}".lstrip(": ") for name, cell in zip(header, _cells(line), strict=False) if cell)
            if text := "; ".join(named) if header and line.startswith("|") else text:
                yield Passage(context, text, False)


def passages(text: str) -> Iterator[Passage]:
    """Yield each question with all the text under it, and each other paragraph or entry by itself."""
    text = re.sub(_FRONT_MATTER, "", text.replace("\xa0", " "))  # text that is pasted from a web page holds such spaces
    text = "```".join(part if i % 2 else re.sub(_UNSHOWN, "", part) for i, part in enumerate(text.split("```")))
    for section in _sections(text):
        title, whole = section.title, _joined(section.body)
        if title.asks:
            yield Passage(title.text, whole, True)
        else:
            yield from (entry for block in _blocks(whole) for entry in _entries(title.text, block))


def first_fact(text: str) -> str:
    """Return the first sentence that says something, past a courtesy, a subheading or the lead-in to a list."""
    rest = text
    while rest:
        rest = re.sub(rf"^{_BULLET}|^```.*\n", "", rest)
        sentence = first_sentence(rest)
        rest = rest.strip().removeprefix(sentence).strip()
        if not sentence.endswith(":") and not re.fullmatch(_COURTESY, sentence):
            return sentence.strip()
    return first_sentence(text)
