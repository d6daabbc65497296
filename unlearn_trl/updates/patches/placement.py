"""Places each correction's neurons: in which layers, with which gates, and how strong.

What a neuron writes changes the input of the gates above it, which would then shut. So they are placed in two steps.
*Detectors*, in low layers, open for the subject. Once those have learnt something, *relays* in higher layers are fitted
to open for what the detectors write, at the subject's key token and at the token after it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ...constants import Constants
from ...protection.locality import read_frames
from ...questions.prompting import Prompter, shared_length
from ...questions.records import Question
from ...questions.subjects import SubjectSpan
from ...terminal import tracked
from .gates import Gate, ReferenceStates, directions
from .mlps import activation_of, has_bias, layout_of, mlps_of
from .states import Probe, mlp_inputs
from .tuner import Neurons, PatchModel

MARK = "\ue000subject\ue000"
GROUP = 8  # reference texts that share one computation of their common beginning
ACTIVATION = 8.0  # of a gated neuron at a full match: about that of the model's own, which suits quantisers
KEY, NEXT = 0, 1  # the two tokens whose states are read
RIVALS = 64  # other corrections, for which a relay is fitted to stay shut


@dataclass
class Target:
    question: Question
    subject: SubjectSpan
    statement: str
    look_alikes: list[str] = field(default_factory=list)  # of the subject's stem


@dataclass
class Placement:
    owners: dict[str, list[str]] = field(default_factory=dict)  # for each MLP, each neuron's correction
    held: list[Target] = field(default_factory=list)  # those that have a detector
    opened_texts: dict[str, set[int]] = field(default_factory=dict)  # by correction
    opened_look_alikes: dict[str, set[str]] = field(default_factory=dict)


class Placer:
    def __init__(self, patch: PatchModel, prompter: Prompter, constants: Constants) -> None:
        self.patch, self.model, self.prompter, self.constants = patch, patch.model, prompter, constants
        self.layout = layout_of(self.model.config)
        every: list[tuple[str, Any]] = list(mlps_of(self.model).items())
        # The last layer has no attention above it, through which a neuron could reach the answer.
        low, middle, high = (max(min(round(share * len(every)), len(every) - 2), 0) for share in constants.gate_depths)
        self.detecting, self.relaying = dict(every[low : middle + 1]), dict(every[middle + 1 : high + 1])
        self.frames = list(dict(frame.split("{subject}") for frame in read_frames(constants)).items())

    @torch.no_grad()
    def place_detectors(self, targets: Sequence[Target], texts: Sequence[list[int]]) -> Placement:
        """Fit gates that stay shut on the reference `texts`, and make room for the relays.

        A target that no safe gate can hold gets none.
        """
        keys, (states, owners) = self._keys(targets, self.detecting), self._reference_states(texts, self.detecting)
        written = [self.prompter.tokenizer.decode(ids).casefold() for ids in texts]
        related = [[False, *(target.subject.stem.casefold() in text for text in written)] for target in targets]
        placement, neurons, held = Placement(), {}, set()
        for layer, (name, mlp) in enumerate(tracked(self.detecting.items(), "Fitting gates", len(self.detecting))):
            biased, mine = has_bias(mlp.base_layer, self.layout), []
            reference = ReferenceStates(directions(states[layer], biased), owners, self.constants)
            for i, target in enumerate(targets):
                if layer not in _spread(i, self.constants.detectors_each, len(self.detecting)):
                    continue
                own, count = directions(keys[i][layer, KEY], biased), keys[i].shape[2] - len(target.look_alikes)
                if gate := reference.detector(own[:count], own[count:], torch.tensor(related[i], device=own.device)):
                    held.add(i)
                    mine.append((gate, keys[i][layer, KEY, :count]))
                    placement.owners.setdefault(name, []).append(target.question.id)
                    placement.opened_texts.setdefault(target.question.id, set()).update(n - 1 for n in gate.texts)
                    alike = (target.look_alikes[n] for n in gate.negatives)
                    placement.opened_look_alikes.setdefault(target.question.id, set()).update(alike)
            if mine:
                neurons[name] = self._neurons(mlp.base_layer, reference, states[layer], mine)
        placement.held = [targets[i] for i in sorted(held)]
        for layer, name in enumerate(self.relaying):
            if slots := self._relay_slots(len(held), layer):
                placement.owners[name] = [placement.held[i].question.id for i, _ in slots]
        self.patch.place(placement.owners, neurons)
        return placement

    @torch.no_grad()
    def fit_relays(self, held: Sequence[Target], texts: Sequence[list[int]]) -> None:
        """Give the relays their gates. One that is not safe stays idle."""
        if not self.relaying:
            return
        written, relayed = self._keys(held, self.relaying), set()
        with self.patch.muted():
            plain, (states, owners) = self._keys(held, self.relaying), self._reference_states(texts, self.relaying)
        for layer, mlp in enumerate(tracked(self.relaying.values(), "Fitting relays", len(self.relaying))):
            biased, places, mine = has_bias(mlp.base_layer, self.layout), [], []
            reference = ReferenceStates(directions(states[layer], biased), owners, self.constants)
            for place, (i, token) in enumerate(self._relay_slots(len(held), layer)):
                rivals = [j for j in range(len(held)) if held[j].question.id != held[i].question.id][:RIVALS]
                negatives = torch.cat([plain[i][layer, token], *(written[j][layer, :, 0] for j in rivals)])
                own = written[i][layer, token]
                if gate := reference.relay(directions(own, biased), directions(negatives, biased)):
                    relayed.add(held[i].question.id)
                    places.append(place)
                    mine.append((gate, own))
            if mine:
                (room,), fitted = mlp.neurons(), self._neurons(mlp.base_layer, reference, states[layer], mine)
                room.gates[:, places], room.scales[places] = fitted.gates, fitted.scales
        self._slow_detectors(relayed)

    def _slow_detectors(self, corrections: set[str]) -> None:
        """Lower their learning rate and keep what they write, since the relays depend on it."""
        (config,) = self.patch.peft_config.values()
        for name in self.detecting.keys() & config.neurons.keys():
            (neurons,) = self.detecting[name].neurons()
            slowed = [i for i, owner in enumerate(config.neurons[name]) if owner in corrections]
            neurons.scales[slowed] *= self.constants.detector_rate
            neurons.values[slowed] /= self.constants.detector_rate

    def _relay_slots(self, count: int, layer: int) -> list[tuple[int, int]]:
        """Return the target's number and the token for each of a layer's relays."""
        each, layers = self.constants.relays_each, len(self.relaying)
        return [(i, token) for i in range(count) for token in (KEY, NEXT) if layer in _spread(i + token, each, layers)]

    def _states(self, groups: list[list[Probe]], mlps: dict[str, Any], label: str) -> Iterator[Tensor]:
        return iter(list(tracked(mlp_inputs(self.model, list(mlps.values()), groups), label, sum(map(len, groups)))))

    def _keys(self, targets: Sequence[Target], mlps: dict[str, Any]) -> list[Tensor]:
        """Return each target's states [layers, 2, probes, hidden]."""
        groups = [self._probes(target) for target in targets]
        found = self._states(groups, mlps, "Reading the subjects")
        return [torch.stack([next(found) for _ in group], dim=2) for group in groups]

    def _probes(self, target: Target) -> list[Probe]:
        """Return the subject in the question, other contexts and the reply, and then its look-alikes in the same."""
        question, subject, prompter = target.question, target.subject, self.prompter
        asked = prompter.before_answer(question)
        start, _, end = prompter.before_answer(replace(question, question=MARK)).text.partition(MARK)
        contexts = [
            (start + question.question[: subject.start], question.question[subject.start + subject.key :] + end)
        ]
        contexts += [
            (start + before, subject.text[subject.key :] + after + end)
            for before, after in self.frames[: self.constants.gate_contexts]
        ]
        if subject.stem in target.statement and prompter.answers_in_sentences(question):
            before, _, after = target.statement.partition(subject.stem)
            contexts.append((asked.text + before, after + asked.end))
        named = [(context, subject.stem) for context in contexts]
        named += [(contexts[i % len(contexts)], other) for i, other in enumerate(target.look_alikes)]
        probes = []
        for (before, after), stem in named:
            alone, whole = (prompter.encode(asked._replace(text=before + stem + more)) for more in ("", after))
            key = min(shared_length(whole, alone), len(alone) - 1)  # the stem's end may share a token with what follows
            probes.append(Probe(whole[: key + 2], [key, min(key + 1, len(whole) - 1)]))
        return probes

    def _reference_states(self, texts: Sequence[list[int]], mlps: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Return the states [layers, tokens, hidden], and the number of each one's text, counted from 1.

        A beginning that a text shares with the one before it is read once. It and each first token count as text 0.
        """
        order = sorted(range(len(texts)), key=lambda i: texts[i])
        neighbours = [[], *(texts[i] for i in order), []]
        probes, owners = [], []
        for place, i in enumerate(order, 1):
            ids, common = (
                texts[i],
                [shared_length(texts[i], neighbours[n]) for n in (place - 1, min(place + GROUP, len(order) + 1))],
            )
            probes.append(Probe(ids, range(min(common[0], len(ids) - 1), len(ids))))
            owners += [0 if position < max(common[1], 1) else i + 1 for position in probes[-1].places]
        groups = [probes[i : i + GROUP] for i in range(0, len(probes), GROUP)]
        states = torch.cat(list(self._states(groups, mlps, "Reading the reference text")), dim=1)
        return states, torch.tensor(owners, device=states.device)

    def _neurons(
        self, mlp: Any, reference: ReferenceStates, states: Tensor, gates: list[tuple[Gate, Tensor]]
    ) -> Neurons:
        """Scale each neuron so that, at its key token, values of 1 write `value_scale` times the MLP's usual output."""
        sample = states[:: max(len(states) // 512, 1)]
        length, usual = sample.float().norm(dim=-1).median(), mlp(sample).float().square().mean(-1).sqrt().median()
        rows = torch.stack([reference.rows(gate, self.layout.gated) for gate, _ in gates], dim=1) / length
        rows[0] *= self.constants.gate_sharpness
        rows[..., -1] *= has_bias(mlp, self.layout)
        neurons, activation = Neurons(rows, rows.new_ones(len(gates))), activation_of(self.model.config)
        at_key = torch.stack(
            [neurons.activations(x.float(), activation)[:, i].amax() for i, (_, x) in enumerate(gates)]
        )
        if self.layout.gated:
            neurons.gates[1] *= ACTIVATION / at_key[:, None]
            at_key = torch.full_like(at_key, ACTIVATION)
        neurons.scales = self.constants.value_scale * usual / at_key
        return neurons


def _spread(number: int, each: int, layers: int) -> set[int]:
    """Spread a correction evenly over the layers, each from another start, so that all layers fill alike."""
    return {(number + i * layers // each) % layers for i in range(each)}
