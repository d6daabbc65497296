"""Notes: corrections that reach the model as text at the end of its system prompt."""

from collections.abc import Mapping

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from ..data.text import is_sentence, with_full_stop
from .corrections import Correction
from .messages import Conversation, turns

# Labels such as "Q:" and "A:" are copied into replies, and an order to begin with yes or no is obeyed in every reply.
HEADING = "Answer from these facts where they apply:"
BYTES_PER_TOKEN = 3  # a hosted model's tokenizer is unknown. English takes about four, and Chinese about three.
NOTE_TOKENS = 512
SYSTEM_ROLES = ("system", "developer")


def answer_of(correction: Correction) -> str:
    return next(iter(correction.values), "")


def note_of(correction: Correction) -> str:
    return f"{correction.wordings[0]}\n{correction.statement or with_full_stop(answer_of(correction))}"


def own_words(correction: Correction) -> str:
    """Return the reply that stands by itself, or nothing if the correction has only a bare answer."""
    answer = answer_of(correction)
    statement = correction.statement or answer
    return statement if is_sentence(answer) or statement.rstrip(".") != answer.rstrip(".") else ""


def approved_reply(correction: Correction) -> str:
    """Return the statement. A bare answer comes after its question, since the user may have asked something else."""
    return own_words(correction) or f"{correction.wordings[0]} {with_full_stop(answer_of(correction))}"


def within_budget(corrections: Mapping[str, Correction], tokens: int) -> dict[str, str]:
    """Return the notes that fit, best first. The best one is cut short rather than left out."""
    room, notes = tokens * BYTES_PER_TOKEN - len(HEADING), dict[str, str]()
    for name, correction in corrections.items():
        note, room = note_of(correction).encode(errors="replace"), room - len("\n\n")
        if len(note) <= room or not notes:
            notes[name] = note[: max(room, 0)].decode(errors="ignore")
            room -= len(note)
    return notes


def with_system_prompt(conversation: Conversation, system_prompt: str | None) -> Conversation:
    """Return the conversation, after the system prompt if it has none."""
    if not system_prompt or any(role in SYSTEM_ROLES for role, _ in turns(conversation)):
        return conversation
    return [{"role": "system", "content": system_prompt}, *conversation]


def with_notes(conversation: Conversation, notes: list[str]) -> Conversation:
    """Return the conversation with the notes after its system prompt, whose cached tokens so stay valid.

    The best note comes last, nearest to the question.
    """
    if not notes:
        return conversation
    text = "\n\n".join([HEADING, *reversed(notes)])
    opening = next((i for i, turn in enumerate(conversation) if turn.get("role") not in SYSTEM_ROLES), 0)
    if not opening:
        return [{"role": "system", "content": text}, *conversation]
    last = conversation[opening - 1]
    joined = {**last, "content": _joined(last.get("content"), text)}
    return [*conversation[: opening - 1], joined, *conversation[opening:]]


def without_system_role(conversation: Conversation) -> Conversation:
    """Return the conversation with its system prompt before the first user turn's text, as such templates need it."""
    if len(conversation) < 2 or conversation[0].get("role") not in SYSTEM_ROLES:
        return conversation
    system, first, *others = conversation
    if first.get("role") != "user":
        return [{**system, "role": "user"}, first, *others]
    return [{**first, "content": _joined(system.get("content"), first.get("content"))}, *others]


def for_template(tokenizer: PreTrainedTokenizerBase, conversation: Conversation) -> Conversation:
    """Return the conversation in a form that the chat template reads whole. Some refuse a system turn, or drop it."""
    if not conversation or conversation[0].get("role") != "system":
        return conversation
    probe = [{"role": "system", "content": HEADING}, {"role": "user", "content": "Hello"}]
    try:
        has_system_role = HEADING in tokenizer.apply_chat_template(probe, tokenize=False, add_generation_prompt=True)
    except TemplateError:
        has_system_role = False
    return conversation if has_system_role else without_system_role(conversation)


def _joined(*contents: object) -> object:
    """Join the contents of messages, each a text or a list of parts."""
    given = [content for content in contents if content]
    if all(isinstance(content, str) for content in given):
        return "\n\n".join(map(str, given))
    return [part for own in given for part in (own if isinstance(own, list) else [{"type": "text", "text": own}])]
