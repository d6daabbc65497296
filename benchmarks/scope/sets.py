"""Sets of corrections, each with messages that should open the scope and messages that should not."""

import json
import random
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import yaml

HERE = Path(__file__).parent


class Case(NamedTuple):
    name: str
    rows: list
    outside: list
    asked: list  # each message's kind, its text, and the numbers of the rows that it needs


def read(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def general():
    prompts = files("unlearn_trl").joinpath("resources/prompts.txt").read_text(encoding="utf-8").splitlines()
    return [("general", text, []) for text in prompts[:100]]


def edits(path, start, stop):
    """Rows have `question`, `answer`, `paraphrase` and `neighbour`."""
    rows = read(path)[start:stop]
    asked = [("paraphrase", row["paraphrase"], [number]) for number, row in enumerate(rows)]
    return Case(Path(path).stem, rows, [], asked + [("neighbour", row["neighbour"], []) for row in rows] + general())


def facts(split):
    rows = read(HERE.parent / f"edits/facts/{split}.jsonl")
    asked = [("paraphrase", row["paraphrase"], [number]) for number, row in enumerate(rows)]
    return Case("facts", rows, [], asked + [("neighbour", t, []) for row in rows for t, _ in row["other_subject"]])


def science(path, start):
    """300 of SciQ's questions are corrections, and the next 150 are asked."""
    rows = [{"question": row["question"], "answer": row["correct_answer"]} for row in read(path)[start : start + 450]]
    return Case("sciq", rows[:300], [], [("other", row["question"], []) for row in rows[300:]])


def _record(question, subject, answer, old, others):
    """Return a row as a writer would complete it. Its lessons share no wording with the messages that are asked."""
    turned = question.replace(subject, "which one").rstrip("?")
    lessons = [f"{question} Is it {answer}?", f"{question} Is it {old}?", f"{turned}, if the answer is {answer}?"]
    row = {"question": question, "answer": answer, "must_not_say": [old], "subject": subject, "lessons": lessons}
    return row | {"other_subjects": [question.replace(subject, other) for other in others]}


def forms(folder, wordings, split, complete, count=100):
    """Facts of Hernandez et al. (2024) in the forms of `wordings`. The first quarter of each is for development."""
    wordings, rng, rows, asked, taken = yaml.safe_load(Path(wordings).read_bytes()), random.Random(0), [], [], set()
    pools = {name: json.loads(Path(folder, f"{name}.json").read_bytes())["samples"] for name in wordings}
    pools = {n: own[: len(own) // 4] if split == "development" else own[len(own) // 4 :] for n, own in pools.items()}
    pools = {name: rng.sample(own, len(own)) for name, own in pools.items()}
    spare = {name: [own.pop() for _ in range(len(own) // 3)] for name, own in pools.items()}
    taken = {sample["subject"] for own in spare.values() for sample in own}
    in_turn = [(name, own[place]) for place in range(count) for name, own in pools.items() if place < len(own)]
    for relation, sample in in_turn:
        subject, answer, own = sample["subject"], sample["object"], wordings[relation]
        others = [other for other in spare[relation] if other["object"] != answer]
        if len(rows) == count or taken & {subject, answer} or answer in subject or len(others) < 3:
            continue
        taken |= {subject, answer}
        (old, other, *rest), question = rng.sample(others, min(len(others), 6)), own["question"].format(subject=subject)
        said = {form: rng.choice(texts) for form, texts in own.items() if isinstance(texts, list)}
        texts = {
            "confirm": said["confirm"].format(subject=subject, candidate=answer),
            "deny": said["confirm"].format(subject=subject, candidate=old["object"]),
            "deny another": said["confirm"].format(subject=subject, candidate=other["object"]),
            "reversed": said["reversed"].format(answer=answer),
            "choice": said["choice"].format(subject=subject, first=old["object"], second=answer),
            "request": said["request"].format(subject=subject),
        }
        asked += [(form, text, [len(rows)]) for form, text in texts.items()]
        asked.append(("neighbour", own["question"].format(subject=other["subject"]), []))
        candidate = rng.choice([answer, other["object"]])
        asked.append(("neighbour's form", said["confirm"].format(subject=other["subject"], candidate=candidate), []))
        record = _record(question, subject, answer, old["object"], [sample["subject"] for sample in rest])
        rows.append(record if complete else {"question": question, "answer": answer})
    return Case("forms, with records" if complete else "forms", rows, [], asked + general())


def desks(path):
    """Each desk with its questions alone, and with half of its messages given as rewordings and contrasts."""
    everything = read(path)
    for desk in dict.fromkeys(row["desk"] for row in everything):
        rows = [row for row in everything if row["desk"] == desk]

        def asked(chosen, rows=rows):
            inside = [("inside", text, [number]) for number, row in enumerate(rows) for text in row["inside"][chosen]]
            return inside + [("outside", text, []) for row in rows for text in row["outside"][chosen]]

        yield Case(Path(path).stem, rows, [], asked(slice(None)))
        if len(rows[0]["inside"]) > 1:
            told = [row | {"rewordings": row["inside"][:1], "contrasts": row["outside"][:1]} for row in rows]
            yield Case(f"{Path(path).stem}, with examples", told, [], asked(slice(1, None)))


def by_intent(path, split):
    texts = {}
    for message in read(path):
        if message["split"] == split:
            texts.setdefault(message["intent"], []).append(message["text"])
    return texts


def customers(path, wordings, seed, split):
    """Ten intents are corrections with so many wordings each, and as many of every other intent's are outside."""
    rng = random.Random(seed)
    known = {intent: rng.sample(own, len(own)) for intent, own in sorted(by_intent(path, "train").items())}
    corrected = rng.sample(list(known), 10)
    rows = [{"question": known[intent][0], "rewordings": known[intent][1:wordings]} for intent in corrected]
    outside = [text for intent, own in known.items() if intent not in corrected for text in own[:wordings]]
    unseen = {intent: own[wordings : wordings + 4] for intent, own in known.items()}
    asked = [
        ("inside", text, list(range(10))) if intent in corrected else ("outside", text, [])
        for intent, own in (unseen if split == "development" else by_intent(path, "test")).items()
        for text in own
    ]
    return Case(f"{Path(path).stem}, {wordings} wordings", rows, outside, asked)
