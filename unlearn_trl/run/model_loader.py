"""Work on models that is never done twice: each result is journalled under a key of all that it depends on."""

import copy
import gc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from ..models import identity, is_adapter, load_model, with_adapter
from ..questions.answering import Examiner
from ..questions.records import Prediction, Question
from ..settings import AnswerSettings, KnowledgeSettings, SearchSettings, Settings, values
from ..targets import general
from ..targets.beliefs import BeliefFinder
from ..targets.knowledge import KnowledgeFinder
from .folder import Folder, digest
from .journalling import journalled


@dataclass
class Subject:
    """A model that is loaded only if there is work for it."""

    label: str
    key: str
    load: Callable[[], Any]

    @cached_property
    def model(self) -> Any:
        return self.load()

    def release(self) -> None:
        vars(self).pop("model", None)
        gc.collect()


def question_key(question: Question) -> str:
    """Of all that can change its answer or grade."""
    return digest({name: v for name, v in vars(question).items() if name not in ("id", "evidence", "paraphrases")})


class Workbench:
    def __init__(self, folder: Folder, settings: Settings, model: Any, tokenizer: Any) -> None:
        """`model` is a loaded one, which is copied and never changed, or None for the one that the settings name."""
        self.folder, self.settings, self.given = folder, settings, model
        self.examiner = Examiner(tokenizer, settings)
        self.finder = BeliefFinder(self.examiner.prompter, settings)
        code = getattr(self.examiner.grader, "source", None)  # a misspelt grader fails here, before any work
        self.asking = digest(values(settings, AnswerSettings), code, tokenizer.chat_template, len(tokenizer))
        self.fingerprint = identity(settings.model if model is None else model)
        weights = (
            self.fingerprint,
            settings.adapter and identity(settings.adapter),
            settings.dtype,
            settings.load_in_4bit,
        )
        self.vanilla = Subject("vanilla", digest(weights, self.asking), lambda: self.fresh(settings.adapter))

    def fresh(self, adapter: str | None, **changes: Any) -> Any:
        if self.given is None:
            return load_model(replace(self.settings, adapter=adapter, **changes))
        model = copy.deepcopy(self.given).eval()
        if adapter:
            model = with_adapter(model.unload() if hasattr(model, "unload") else model, adapter)
        return model

    def subject(self, label: str, path: str) -> Subject:
        """A saved model or adapter, loaded as its user would load it."""

        def load() -> Any:
            if is_adapter(path):
                return self.fresh(path)
            return load_model(replace(self.settings, model=path, adapter=None))

        return Subject(label, digest(self.vanilla.key, identity(path)), load)

    def answers(self, subject: Subject, questions: Sequence[Question]) -> list[Prediction]:
        def work(todo: dict[str, Question]) -> Iterable[tuple[str, Any]]:
            spare = self.finder.room
            ranked = all(map(self.examiner.prompter.ranks, todo.values()))
            self.examiner.check_lengths(
                subject.model, list(todo.values()), spare if ranked else max(spare, self.settings.max_answer_tokens)
            )
            answer = self.examiner.first_answers if subject is self.vanilla else self.examiner.answer
            return ((p.id, asdict(p)) for p in answer(subject.model, [replace(q, id=key) for key, q in todo.items()]))

        keys = [question_key(question) for question in questions]
        found = journalled(
            self.folder,
            f"answers-{subject.key}",
            f"Answering ({subject.label})",
            dict(zip(keys, questions, strict=True)),
            work,
        )
        return [Prediction(**found[key] | {"id": question.id}) for key, question in zip(keys, questions, strict=True)]

    @cached_property
    def search_key(self) -> str:
        used = values(self.settings, SearchSettings) | {"max_cache_bytes": None}
        if used["belief_search"] == "fbbs":  # stored rows, which users may have edited, have keys without it
            del used["belief_search"]
        return digest(self.vanilla.key, used)

    def search_of(self, question: Question, prediction: Prediction) -> str:
        return digest(self.search_key, question_key(question), question.evidence, prediction.prediction)

    def beliefs(self, cases: Sequence[tuple[Question, Prediction]]) -> list[dict[str, Any]]:
        def work(todo: dict[str, tuple[Question, Prediction]]) -> Iterable[tuple[str, Any]]:
            return zip(todo, self.finder.find(self.vanilla.model, list(todo.values())), strict=True)

        keys = [self.search_of(*case) for case in cases]
        found = journalled(
            self.folder, f"beliefs-{self.search_key}", "Searching beliefs", dict(zip(keys, cases, strict=True)), work
        )
        return [found[key] | {"id": question.id, "search": key} for key, (question, _) in zip(keys, cases, strict=True)]

    def knowledge(self, finder: KnowledgeFinder, cases: Sequence[tuple[Question, Prediction]]) -> list[dict[str, Any]]:
        def work(todo: dict[str, tuple[Question, Prediction]]) -> Iterable[tuple[str, Any]]:
            self.vanilla.release()
            model = self.fresh(self.settings.adapter, load_in_4bit=False).float()  # small steps vanish in fewer bits
            return zip(todo, finder.find(model, list(todo.values())), strict=True)

        name = digest(self.vanilla.key, values(self.settings, KnowledgeSettings) | {"facts": finder.pool})
        keys = [digest(question_key(question), question.evidence, wrong.prediction) for question, wrong in cases]
        title = f"Attributing ({self.settings.attribution})"
        found = journalled(self.folder, f"knowledge-{name}", title, dict(zip(keys, cases, strict=True)), work)
        return [found[key] | {"id": question.id} for key, (question, _) in zip(keys, cases, strict=True)]

    def side_effects(self, subject: Subject, with_replies: bool) -> dict[str, Any]:
        """Perplexity on the bundled text, and replies to the bundled prompts, both of the part never trained on."""
        measures: dict[str, Callable[[], Any]] = {
            "perplexity": lambda: general.perplexity(subject.model, general.passages(self.examiner.prompter, "measure"))
        }
        if with_replies:
            measures["replies"] = lambda: general.replies(self.examiner, subject.model, general.prompts("measure"))
        found = journalled(
            self.folder, f"general-{subject.key}", None, measures, lambda todo: ((k, f()) for k, f in todo.items())
        )
        return {name: found[name] for name in measures}
