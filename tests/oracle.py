"""The search, the slow and obvious way: one whole forward pass for every number, and nothing skipped."""

import math
from collections import namedtuple

import torch

Found = namedtuple("Found", "score belief forward backward")
Option = namedtuple("Option", "total own belief ending")


@torch.no_grad()
def distributions(model, ids):
    logits = model(torch.tensor([ids], device=model.device), use_cache=False).logits
    return logits[0].cpu().double().log_softmax(-1)


def log_prob(model, context, target):
    table = distributions(model, [*context, *target])
    return sum(table[len(context) - 1 + i, token].item() for i, token in enumerate(target))


def plain(stops):
    return lambda belief, token: belief if token in stops else None


class Oracle:
    def __init__(
        self, model, prompt, suffix, rule, max_new_tokens, num_beams=4, num_candidates=None, alpha=0.3,
        forward_score="sequence", direction="both", rival=None, shape=None, halts=None, min_new_tokens=1,
    ):  # fmt: skip
        vars(self).update(locals())
        self.n = num_candidates or 2 * num_beams

    def options(self, belief, total):
        """Every token that a beam may offer, likeliest first."""
        ids = [*self.prompt, *belief]
        row = distributions(self.model, ids)[-1]
        if self.shape:
            row = self.shape(torch.tensor([ids]), row[None])[0]
        stop_allowed = len(belief) >= self.min_new_tokens
        for token in row.argsort(descending=True).tolist():
            own, ending = row[token].item(), self.rule(belief, token)
            if own > -math.inf and (ending is None or stop_allowed):
                stop_allowed &= ending is None
                yield Option(total + own, own, (*belief, token), ending)

    def ended(self, option):
        if option.ending is not None:
            return option.ending
        if len(option.belief) == self.max_new_tokens or (self.halts and self.halts(option.belief)):
            return option.belief
        return None

    def judge(self, option, t):
        ahead = option
        while (belief := self.ended(ahead)) is None:
            ahead = next(self.options(ahead.belief, 0.0))
        backward = log_prob(self.model, [*self.prompt, *belief], self.suffix)
        if self.rival:
            both = torch.tensor([backward, log_prob(self.model, [*self.prompt, *belief], self.rival)])
            backward += 4 * both.log_softmax(0)[0].item()
        t_hat = min(len(belief) + 1, self.max_new_tokens)
        w = {"forward": 1, "backward": 0}.get(self.direction, 1 / (1 + math.exp(self.alpha * (2 * t / t_hat - 1))))
        forward = option.own if self.forward_score == "token" else option.total
        return Found(w * forward + (1 - w) * backward, belief, forward, backward)

    def search(self):
        live, done, t = [Option(0.0, 0.0, (), None)], [], 0
        while live and len(done) < self.num_beams:
            t += 1
            pool = [o for b in live for _, o in zip(range(self.n), self.options(b.belief, b.total), strict=False)]
            judged = [(self.judge(o, t), o) for o in sorted(pool, key=lambda o: -o.total)[: self.n]]
            kept = sorted(judged, key=lambda pair: -pair[0].score)[: self.num_beams]
            done += [found for found, option in kept if self.ended(option) is not None]
            live = [option for _, option in kept if self.ended(option) is None]
        ranked = sorted(done, key=lambda found: -found.score)
        return [f for i, f in enumerate(ranked) if f.belief not in [g.belief for g in ranked[:i]]][: self.num_beams]
