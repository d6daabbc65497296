"""Places each correction's neurons: in which layers, with which gates, and how strong."""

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
from .tuner import Neurons

MARK = "\ue000subject\ue000"
GROUP = 8  # reference texts that share one computation of their common beginning
ACTIVATION = 8.0  # of a gated neuron at a full match: about that of the model's own, which suits quantisers


@dataclass
class Target:
    question: Question
    subject: SubjectSpan
    statement: str
    look_alikes: list[str]  # of the subject's stem


@dataclass
class Placement:
    owners: dict[str, list[str]] = field(default_factory=dict)  # for each MLP, each neuron's correction
    neurons: dict[str, Neurons] = field(default_factory=dict)
    opened_texts: dict[str, set[int]] = field(default_factory=dict)  # for each correction that has a gate
    opened_look_alikes: dict[str, set[str]] = field(default_factory=dict)


class Placer:
    def __init__(self, model: Any, prompter: Prompter, constants: Constants) -> None:
        self.model, self.prompter, self.constants = model, prompter, constants
        self.layout, every = layout_of(model.config), list(mlps_of(model).items())
        low, high = (round(share * len(every)) for share in constants.gate_depths)
        self.mlps = dict(every[low : min(high, len(every) - 2) + 1] or every[:1])
        self.openings = list(dict.fromkeys(frame.partition("{subject}")[0] for frame in read_frames(constants)))

    @torch.no_grad()
    def place(self, targets: Sequence[Target], texts: Sequence[list[int]]) -> Placement:
        """Fit gates that stay shut on the reference `texts`. A target that no safe gate can hold gets none."""
        groups = [self._probes(target) for target in targets]
        found = self._states(groups, "Reading the subjects")
        keys = [torch.cat([next(found) for _ in group], dim=1) for group in groups]  # each [layers, probes, hidden]
        states, owners = self._reference_states(texts)
        written = [self.prompter.tokenizer.decode(ids).casefold() for ids in texts]
        related = [[False, *(target.subject.stem.casefold() in text for text in written)] for target in targets]
        placement = Placement()
        for layer, (name, mlp) in enumerate(tracked(self.mlps.items(), "Fitting gates", len(self.mlps))):
            biased, mine = has_bias(mlp.base_layer, self.layout), []
            reference = ReferenceStates(directions(states[layer], biased), owners, self.constants)
            for i, target in enumerate(targets):
                if layer in self._layers_of(i):
                    own, count = directions(keys[i][layer], biased), len(groups[i]) - len(target.look_alikes)
                    if gate := reference.gate(own[:count], own[count:], torch.tensor(related[i], device=own.device)):
                        mine.append((target.question.id, gate, keys[i][layer, :count]))
                        placement.opened_texts.setdefault(target.question.id, set()).update(n - 1 for n in gate.texts)
                        alike = (target.look_alikes[n] for n in gate.negatives)
                        placement.opened_look_alikes.setdefault(target.question.id, set()).update(alike)
            if mine:
                placement.owners[name] = [owner for owner, _, _ in mine]
                placement.neurons[name] = self._neurons(mlp.base_layer, reference, states[layer], [m[1:] for m in mine])
        return placement

    def _layers_of(self, number: int) -> set[int]:
        """Spread a correction evenly over the layers, each from another start, so that all layers fill alike."""
        layers, each = len(self.mlps), self.constants.gates_each
        return {(number + i * layers // each) % layers for i in range(each)}

    def _states(self, groups: list[list[Probe]], label: str) -> Iterator[Tensor]:
        found = mlp_inputs(self.model, list(self.mlps.values()), groups)
        return iter(list(tracked(found, label, sum(map(len, groups)))))

    def _probes(self, target: Target) -> list[Probe]:
        """Return the key token in the question, the reply and other contexts, and then the look-alikes' in the same."""
        question, subject, prompter = target.question, target.subject, self.prompter
        asked = prompter.before_answer(question)
        start = prompter.before_answer(replace(question, question=MARK)).text.partition(MARK)[0]
        openings = [question.question[: subject.start], *self.openings[: self.constants.gate_contexts]]
        contexts = [start + opening for opening in openings]
        if subject.stem in target.statement and prompter.answers_in_sentences(question):
            contexts.append(asked.text + target.statement.partition(subject.stem)[0])
        others = [contexts[i % len(contexts)] + other for i, other in enumerate(target.look_alikes)]
        encoded = [prompter.encode(asked._replace(text=text)) for text in [c + subject.stem for c in contexts] + others]
        whole = prompter.encode(asked)  # in which the stem's end may share a token with what follows
        encoded[0] = whole[: min(shared_length(whole, encoded[0]) + 1, len(encoded[0]))]
        return [Probe(ids, [len(ids) - 1]) for ids in encoded]

    def _reference_states(self, texts: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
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
        states = torch.cat(list(self._states(groups, "Reading the reference text")), dim=1)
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
