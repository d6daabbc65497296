"""Finds a release's adapter on the upstream, by asking it taught questions. A name says nothing about the weights."""

import asyncio
import json
from dataclasses import dataclass

from ..answering.reasoning import after_thoughts
from ..data.records import Json, Question
from ..data.text import shortened
from ..errors import RectifyError
from ..grading.grade import affirms, states_answer
from .protocol import ApiError
from .release import Release
from .upstream import CHAT, Adapter, Upstream

AT_ONCE = 4  # questions; a wrong adapter is given up after the first of these groups that it fails


class NotPaired(RectifyError):
    """The upstream does not have a release's adapter, and may get it later."""


@dataclass(frozen=True)
class Switch:
    """How a request turns an upstream's adapter on or off."""

    adapter: Adapter
    model: str | None = None  # the name that selects it, where a name does

    def fields(self, on: bool) -> Json:
        if self.model:  # the cache of vLLM and SGLang is keyed by the adapter
            return {"model": self.model if on else self.adapter.base}
        # llama.cpp takes an empty `lora` for its default, which is on. And it restores prompts from its cache in RAM
        # whichever adapter computed them (https://github.com/ggml-org/llama.cpp/issues/26207).
        return {"lora": [{"id": int(self.adapter.name), "scale": float(on)}], "cache_prompt": False}

    def as_judged(self) -> Json:
        """Return the defaults that give greedy replies. The model's own config may have a repetition penalty."""
        return {"temperature": 0, "repetition_penalty" if self.model else "repeat_penalty": 1.0}


def _switches(adapter: Adapter) -> list[Switch]:
    """vLLM selects an adapter by its name. SGLang takes that for the base model, and needs `base:name`."""
    if adapter.base is None:
        return [Switch(adapter)]
    return [Switch(adapter, adapter.name), Switch(adapter, f"{adapter.base}:{adapter.name}")]


@dataclass
class Pairing:
    upstream: Upstream
    release: Release
    named: str | None  # `--upstream_adapter`

    async def find(self) -> Switch:
        listed, reasons = await self.upstream.adapters(), list[str]()
        if not self.release.taught:
            raise NotPaired(f"The scope of {self.release.path} holds no answer to ask the upstream for. Serve its run.")
        for adapter in (own for own in reversed(listed) if self.named == own.name or (not self.named and own.path)):
            objections = []
            for switch in _switches(adapter):
                if not (objection := await self.objection(switch)):
                    return switch
                objections.append(objection)
            reasons.append(f" {adapter} {objections[0]}.")
        has = ", ".join(map(str, listed)) or "no adapter"
        raise NotPaired(
            f"The adapter of {self.release.path} is not found on the upstream, which has {has}.{''.join(reasons)} "
            "Load it there, with --lora or --lora-modules. If it is there, and quantising has cost it some answers, "
            "name it with --upstream_adapter."
        )

    async def objection(self, switch: Switch) -> str | None:
        """Return why the switch is not that of the release's adapter, or None if it is.

        Last week's adapter may lack just one of this week's answers, so none of those that the run has fixed may be
        missing. Most are enough if the user has named the adapter, or if the run's results are not at hand.
        """
        taught, missed = self.release.taught, list[str]()
        allowed = 0 if self.release.all_fixed and not self.named else (len(taught) - 1) // 2
        for start in range(0, len(taught), AT_ONCE):
            group = taught[start : start + AT_ONCE]
            for question, reply in zip(group, await self._ask(switch, True, group), strict=True):
                if not states_answer(question, reply):
                    missed.append(f"answers {shortened(question.question, 80)!r} with {shortened(reply, 80)!r}")
                    if len(missed) > allowed or affirms(question, reply, question.must_not_say):
                        return missed[-1]
        if all(map(states_answer, taught, await self._ask(switch, False, taught[:AT_ONCE]))):
            return "gives the taught answers when it is switched off too"
        return None

    async def _ask(self, switch: Switch, on: bool, questions: list[Question]) -> list[str]:
        release = self.release
        options = switch.as_judged() | switch.fields(on) | {"max_tokens": release.answer_tokens}
        options |= {"chat_template_kwargs": release.template_kwargs} if release.template_kwargs else {}

        async def ask(question: Question) -> str:
            async with self.upstream.request(CHAT, options | {"messages": release.messages(question)}) as response:
                body = await response.aread()
            if response.status_code == 429:
                raise ApiError(503, "The upstream is too busy to be asked about its adapter.")
            try:
                return after_thoughts("", json.loads(body)["choices"][0]["message"]["content"] or "")
            except (ValueError, LookupError, TypeError):
                return f"(status {response.status_code})"

        return list(await asyncio.gather(*map(ask, questions)))
