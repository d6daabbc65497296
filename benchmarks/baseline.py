"""The baselines: FBBS and plain beam search on stock transformers, as well as its public interface allows.

FBBS batches each step's candidates, and starts every call from the cache of the prompt.
"""

import copy
import inspect
import math

import torch


class Stock:
    def __init__(self, model, stops, limit, pad):
        self.model, self.stops, self.limit, self.pad = model, set(stops), limit, pad
        self.stop_ids = torch.tensor(sorted(stops), device=model.device)
        self.cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"

    def tensor(self, rows):
        return torch.tensor(rows, device=self.model.device)

    def forward(self, rows, keep=0, **options):
        logits = self.model(self.tensor(rows), logits_to_keep=keep, **options).logits
        return logits.log_softmax(-1, dtype=torch.float32)

    def after_prompt(self, rows):
        cache = copy.deepcopy(self.prompt_cache)
        cache.batch_repeat_interleave(len(rows))
        return {self.cache_name: cache}

    def candidates(self, prompt, beams, n):
        rows = [[prompt[-1], *belief] for _, belief in beams]
        table = self.forward(rows, 1, **self.after_prompt(rows))[:, 0]
        at_stops = table[:, self.stop_ids]
        table[:, self.stop_ids] = -math.inf
        if beams[0][1]:
            best = at_stops.max(1, keepdim=True)
            table.scatter_(1, self.stop_ids[best.indices], best.values)
        top = (table + self.tensor([total for total, _ in beams])[:, None]).flatten().topk(n)
        places = [divmod(index, table.shape[1]) for index in top.indices.tolist()]
        return [
            (total, [*beams[beam][1], token]) for total, (beam, token) in zip(top.values.tolist(), places, strict=True)
        ]

    def look_ahead(self, prompt, beliefs):
        going = [belief for belief in beliefs if belief[-1] not in self.stops and len(belief) < self.limit]
        if going:
            ids = self.tensor([prompt + belief for belief in going])
            ahead = self.model.generate(
                ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=self.limit - len(going[0]),
                eos_token_id=self.stop_ids.tolist(), pad_token_id=self.pad, **self.after_prompt(going),
            )[:, len(prompt) :].tolist()  # fmt: skip
            beliefs = [ahead[going.index(belief)] if belief in going else belief for belief in beliefs]
        return [belief[: next((i for i, t in enumerate(belief) if t in self.stops), None)] for belief in beliefs]

    def backward(self, prompt, beliefs, suffix):
        rows = [[prompt[-1], *belief, *suffix[:-1]] for belief in beliefs]
        width, shortest = max(map(len, rows)), min(map(len, beliefs))
        table = self.forward(
            [row + [self.pad] * (width - len(row)) for row in rows], width - shortest, **self.after_prompt(rows)
        )
        places = self.tensor([[len(belief) - shortest + i for i in range(len(suffix))] for belief in beliefs])
        return table[self.tensor(range(len(rows)))[:, None], places, self.tensor(suffix)].sum(1).tolist()

    @torch.no_grad()
    def fbbs(self, prompt, suffix, m=4, n=8, alpha=0.3):
        self.prompt_cache = self.model(self.tensor([prompt[:-1]]), use_cache=True, logits_to_keep=1)[self.cache_name]
        live, done = [(0.0, [])], []
        while live and len(done) < m:
            t, candidates = len(live[0][1]) + 1, self.candidates(prompt, live, n)
            whole = self.look_ahead(prompt, [belief for _, belief in candidates])
            weights = [1 / (1 + math.exp(alpha * (2 * t / min(len(belief) + 1, self.limit) - 1))) for belief in whole]
            scores = [
                w * c[0] + (1 - w) * b
                for w, c, b in zip(weights, candidates, self.backward(prompt, whole, suffix), strict=True)
            ]
            kept = sorted(range(n), key=lambda i: -scores[i])[:m]
            ended = [i for i in kept if t == self.limit or candidates[i][1][-1] in self.stops]
            done += [(scores[i], whole[i]) for i in ended]
            live = [candidates[i] for i in kept if i not in ended]
        return max(done)[1]

    def beam_search(self, inputs):
        out = self.model.generate(
            **inputs, num_beams=4, do_sample=False, max_new_tokens=self.limit, min_new_tokens=1,
            eos_token_id=self.pad, pad_token_id=self.pad,
        )[:, inputs["input_ids"].shape[1] :].tolist()  # fmt: skip
        return [row[: next((i for i, t in enumerate(row) if t in self.stops), None)] for row in out]
