"""A chat model that runs in this process."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from fbbs_generate import context_length, repacked, score_completions

from ..data.records import Question
from ..models.cache import LazyModel
from ..models.loading import base_model, evaluating, identity, load_model, load_tokenizer, loaded_like
from ..settings import AnswerSettings, ModelSettings
from .chat_model import Chat, ChatModel, Written
from .decoding import greedy
from .prefixes import can_share_prefixes, greedy_with_prefixes
from .prompting import Prompter
from .replies import greedy_replies


class LocalChatModel(ChatModel):
    def __init__(self, model: LazyModel, tokenizer: PreTrainedTokenizerBase) -> None:
        settings = AnswerSettings(chat="yes" if tokenizer.chat_template else "no", answer_lead="")
        self.model, self.prompter = model, Prompter(tokenizer, settings)

    @classmethod
    def named(
        cls, name: str, settings: object = None, load: Callable[[ModelSettings], PreTrainedModel] = load_model
    ) -> Self:
        """It is loaded with the `dtype` and `load_in_4bit` of `settings`, where those have them."""
        return cls(LazyModel(lambda: load(loaded_like(name, settings)), key=identity(name)), load_tokenizer(name))

    def yes_or_no(self, questions: Sequence[str]) -> Iterator[tuple[int, bool | None]]:
        """Say which of the two the model finds likelier, or None for a question that does not fit its context."""
        model = self.model.model
        groups = [self.prompter.choices(Question("", q, "Yes", choices=["Yes", "No"])) for q in questions]
        lengths = [max(len(span.ids) for span in group) for group in groups]
        fitting = [i for i, length in enumerate(lengths) if length <= (context_length(model) or length)]
        yield from ((i, None) for i in set(range(len(groups))) - set(fitting))
        with evaluating(model), repacked(model):
            for i, (yes, no) in score_completions(model, [groups[i] for i in fitting]):
                yield fitting[i], bool(yes > no)

    def replies(self, chats: Sequence[Chat], limit: int) -> Iterator[tuple[int, Written]]:
        """A chat that leaves no room for its reply in the model's context gets an empty one."""
        model, prompter = self.model.model, self.prompter
        prompts = dict(enumerate(map(prompter.conversation, chats)))
        lengths = {i: len(prompter.encode(prompt)) + limit for i, prompt in prompts.items()}
        fitting = [i for i, length in lengths.items() if length <= (context_length(model) or length)]
        yield from ((i, Written()) for i in prompts.keys() - set(fitting))
        shares = model is base_model(model) and can_share_prefixes(model, max(lengths.values(), default=0))
        with evaluating(model), repacked(model):
            decode = greedy_with_prefixes if shares else greedy
            for reply in greedy_replies(model, prompter, [prompts[i] for i in fitting], limit, decode):
                yield fitting[reply.place], Written.of(reply.text, reply.cut_off)
