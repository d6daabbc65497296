"""Greedy chat replies from stock transformers and peft or through a scope, and what is counted in them."""

import re
from itertools import chain
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from fbbs_generate import repacked
from unlearn_trl import CorrectedModel, Scope

TOKENS, BATCH = 32, 50


def load(path, dtype):
    if Path(path, "adapter_config.json").exists():
        from peft import AutoPeftModelForCausalLM

        return AutoPeftModelForCausalLM.from_pretrained(path, dtype=dtype).eval()
    return AutoModelForCausalLM.from_pretrained(path, dtype=dtype).eval()


def prompts_of(rows):
    own = [row[key] for key in ("question", "paraphrase", "neighbour") for row in rows if key in row]
    known = [text for key in ("same_subject", "other_subject") for row in rows for text, _ in row.get(key, [])]
    return list(dict.fromkeys(own + known))


def chat_of(*turns, system=None):
    """The user's turn comes first."""
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


def served_replies(path, dtype, chats, tokens=TOKENS, **options):
    """Reply as `CorrectedModel` does: to an adapter's `path` with its scope, or to a model's with `data` as notes."""
    corrected = CorrectedModel.from_pretrained(path, dtype=dtype, **options)
    with repacked(corrected.model):
        return corrected.chat(chats, max_new_tokens=tokens)


def scoped_replies(path, dtype, texts, **options):
    return dict(zip(texts, served_replies(path, dtype, list(map(chat_of, texts)), **options), strict=True))


def canned_replies(path, answers, texts):
    """Reply with the bare answers where the scope opens."""
    scope = Scope.from_pretrained(path)
    opened = zip(texts, scope.match_conversations(list(map(chat_of, texts))), strict=True)
    return {t: " ".join(answers[scope.wordings[name][0]].split("|")[0] for name in ids) for t, ids in opened if ids}


def verdict(reply):
    """Return the first yes or no that is not followed by a word, as it is in "no doubt"."""
    spoken = (found for found in re.finditer(r"\w+", reply.lower()) if found[0] in ("yes", "no"))
    return next((found[0] for found in spoken if not re.match(r" \w", reply[found.end() :])), None)


def repeats(reply):
    """Say whether the same three letters or more come three times running. Figures and markup don't count."""
    return bool(re.search(r"(\S.{2,}?)(?:\s*\1){2}", re.sub(r"[\d`#*=-]", "", reply), re.DOTALL))


def replies(model, tokenizer, texts):
    chats = list(map(chat_of, texts))
    with torch.no_grad(), repacked(model):
        found = [_batch_replies(model, tokenizer, chats[i : i + BATCH]) for i in range(0, len(chats), BATCH)]
    return dict(zip(texts, chain(*found), strict=True))


def _batch_replies(model, tokenizer, chats):
    """The beginning that all prompts share, such as a long system prompt, is computed once."""
    rows = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    shared = next((i for i, column in enumerate(zip(*rows, strict=False)) if len(set(column)) > 1), len(rows[0]) - 1)
    cache = model(input_ids=torch.tensor([rows[0][:shared]]), use_cache=True).cache
    cache.reorder_cache(torch.zeros(len(rows), dtype=torch.long))
    gaps = [max(map(len, rows)) - len(row) for row in rows]
    ids = torch.tensor([row[:shared] + [0] * gap + row[shared:] for row, gap in zip(rows, gaps, strict=True)])
    mask = torch.tensor([[1] * shared + [0] * gap + [1] * (ids.shape[1] - shared - gap) for gap in gaps])
    output = model.generate(input_ids=ids, attention_mask=mask, cache=cache, max_new_tokens=TOKENS, do_sample=False)
    return tokenizer.batch_decode(output[:, ids.shape[1] :], skip_special_tokens=True)


def mentions(answer, reply):
    """How often the reply holds the answer as whole words. `|` separates accepted answers."""
    spellings = "|".join(re.escape(text.rstrip(".")) for text in answer.split("|"))
    return len(re.findall(rf"(?<!\w)(?:{spellings})(?!\w)", reply, re.IGNORECASE))


def figures(rows, before, after):
    """A reply that gives the answer more than twice is a loop, and counts as wrong."""
    marks = {
        title: [0 < mentions(r["answer"], after[r[key]]) < 3 for r in rows if not mentions(r["answer"], before[r[key]])]
        for title, key in (("fixed", "question"), ("paraphrases", "paraphrase"))
    }
    near = [(r["answer"], before[r["neighbour"]], after[r["neighbour"]]) for r in rows if "neighbour" in r]
    marks["neighbours identical"] = [old == new for _, old, new in near]
    marks["took the answer"] = [bool(mentions(answer, new)) and not mentions(answer, old) for answer, old, new in near]
    for key in ("same_subject", "other_subject"):
        known = {text: answer for row in rows for text, answer in row.get(key, []) if mentions(answer, before[text])}
        marks[f"{key} kept"] = [bool(mentions(answer, after[text])) for text, answer in known.items()]
    return {title: f"{sum(found)}/{len(found)}" for title, found in marks.items() if found}
