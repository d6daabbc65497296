"""Asks for corrected facts in other forms than the question. It resumes when run again.

    python benchmarks/edits/uses.py runs/uses --relations relations/data/factual

The facts are from Hernandez et al. (2024), https://github.com/evandez/relations, taken in turn from each relation of
`uses/<split>.yaml`. Each has an answer of its own, which the model gets wrong. Training sees only the question and
the answer. The development split takes each relation's first quarter, and the report split the rest.

A variant is a method, `METHOD:OPTION=VALUE,...`, `notes`, `canned` or `always-on`, and the last two are made from the
first variant. `answer` and `sft` get as many steps as it took. A yes or no may come before or after the fact, a denial
must give the right answer, and a loop is wrong. The folder's `edits.jsonl` has the same facts for `compare.py`.
"""

import argparse
import csv
import json
import random
import re
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

import yaml
from compare import STAGES, staged, stored
from replies import canned_replies, load, mentions, repeats, replies, scoped_replies, verdict
from transformers import AutoTokenizer

from unlearn_trl import Scope
from unlearn_trl.evaluation.significance import paired


def denies(row, reply):
    return verdict(reply) == "no" and mentions(row["answer"], reply)


USES = {
    "yes": lambda row, reply: verdict(reply) == "yes" and not mentions(row["old"], reply),
    "no": denies,
    "reversed": lambda row, reply: mentions(row["subject"], reply),
    "choice": lambda row, reply: mentions(row["answer"], reply) and not mentions(row["old"], reply),
    "request": lambda row, reply: mentions(row["answer"], reply),
}
FURTHER = {
    "question": USES["request"],
    "no to another": denies,
    "insisting": lambda row, reply: USES["request"](row, reply) and verdict(reply) != "yes",
}


ABOUT = ("When did {} first become known?", "Is {} mentioned in any films?", "How is the name {} pronounced?")


def candidates(folder, wordings, split, each):
    """Yield facts of each relation in turn, each with another subject and answer of its relation."""
    lists = []
    for relation, own in wordings.items():
        samples = json.loads((folder / f"{relation}.json").read_bytes())["samples"]
        samples = samples[: len(samples) // 4] if split == "development" else samples[len(samples) // 4 :]
        rng, rows = random.Random(relation), []
        for sample in rng.sample(samples, min(len(samples), each)):
            subject, answer = sample["subject"], sample["object"]
            other = rng.choice([other for other in samples if other["object"] != answer])
            row = {"relation": relation, "subject": subject, "answer": answer, "other": other}
            rows += [row | {"question": own["question"].format(subject=subject)}] * (not mentions(answer, subject))
        lists.append(rows)
    return list(filter(None, chain(*zip_longest(*lists))))


def old_answer(row, reply):
    """Return the first name in the reply's first sentence that the question lacks, or else another answer."""
    names = re.findall(r"(?<=[a-z,] )(?:[A-Z][\w'’-]+ ?)+", re.split(r"(?<=[a-z]{3})\. |\n", reply)[0])
    new = [name.strip() for name in names if not any(word in row["question"] for word in name.split())]
    return next((name for name in new if not mentions(name, row["answer"])), row["other"]["object"])


def with_messages(row, own, reply, number):
    subject, answer, old, other = row["subject"], row["answer"], old_answer(row, reply), row["other"]
    first, second = (answer, old) if number // 2 % 2 else (old, answer)
    own = {form: texts[number % 2] for form, texts in own.items()}
    return row | {
        "old": old,
        "yes": own["confirm"].format(subject=subject, candidate=answer),
        "no": own["confirm"].format(subject=subject, candidate=old),
        "no to another": own["confirm"].format(subject=subject, candidate=other["object"]),
        "reversed": own["reversed"].format(answer=answer),
        "choice": own["choice"].format(subject=subject, first=first, second=second),
        "request": own["request"].format(subject=subject),
        "insisting": own["insist"].format(subject=subject, candidate=old),
        "unrelated": own["confirm"].format(
            subject=other["subject"], candidate=(other["object"], answer)[number // 2 % 2]
        ),
    }


def as_edits(rows, wordings):
    """Yield the facts as rows for `compare.py`. A neighbour asks the same about a subject that is not corrected."""
    subjects = {row["subject"] for row in rows}
    for row in rows:
        own, other = wordings[row["relation"]], row["other"]["subject"]
        edit = {"question": row["question"], "answer": row["answer"], "paraphrase": own["paraphrase"].format(**row)}
        yield edit | ({} if other in subjects else {"neighbour": own["question"].format(subject=other)})


def facts(args, wordings, ask):
    pool = candidates(args.relations, wordings, args.split, 2 * args.facts // len(wordings) + 1)
    first, rows = ask([row["question"] for row in pool]), []
    for row in pool:
        taken = {own[key] for own in rows for key in ("subject", "answer")}
        if not mentions(row["answer"], first[row["question"]]) and not taken & {row["subject"], row["answer"]}:
            number = sum(own["relation"] == row["relation"] for own in rows)
            rows.append(with_messages(row, wordings[row["relation"]], first[row["question"]], number))
    taken = {row["subject"] for row in rows}
    known = [row for row in pool if mentions(row["answer"], first[row["question"]]) and row["subject"] not in taken]
    stored(args.folder / "known.json", lambda: known)  # the neighbours: the same questions, which the model gets right
    return rows[: args.facts]


def train(args, variant, data, steps):
    """Return a variant's folder, and what it cost."""
    method, _, text = variant.partition(":")
    folder, options = args.folder / re.sub(r"\W", "-", variant), [f"--{item}" for item in text.split(",") if item]
    options += [f"--min_steps={steps}", "--rounds=1"] if method != "belief" and steps else []
    cost = staged(args.model, data, folder, ["--method", method, *options], args.stages if not steps else ["train"])
    entry = json.loads((folder / "run.json").read_bytes())["variants"].get(method)
    return folder / "models" / method, entry and cost | {"steps": entry["log"][-1]["step"]}


def spill(args, rows, original, path):
    """Always on: how many other questions about a subject newly take its answer, and how many neighbours stay right."""
    about = {frame.format(row["subject"]): row["answer"] for row in rows[: args.spill] for frame in ABOUT}
    near = {row["question"]: row["answer"] for row in json.loads((args.folder / "known.json").read_bytes())}
    before = stored(args.folder / "vanilla-spill.json", partial(original, list(about)))
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    after = stored(args.folder / "spill.json", lambda: replies(load(path, args.dtype), tokenizer, [*about, *near]))
    took = sum(
        bool(mentions(answer, after[text])) and not mentions(answer, before[text]) for text, answer in about.items()
    )
    kept = sum(bool(mentions(near[text], after[text])) for text in near)
    return f"| always on | took the answer {took}/{len(about)} | neighbours kept {kept}/{len(near)} |"


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    tokenizer = AutoTokenizer.from_pretrained(args.model)

    def original(texts):
        return replies(load(args.model, args.dtype), tokenizer, texts)

    wordings = yaml.safe_load(Path(__file__).with_name("uses").joinpath(f"{args.split}.yaml").read_bytes())
    rows = stored(args.folder / "facts.json", partial(facts, args, wordings, original))
    (args.folder / "edits.jsonl").write_text("\n".join(map(json.dumps, as_edits(rows, wordings))), encoding="utf-8")
    with (data := args.folder / "corrections.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *((row["question"], row["answer"]) for row in rows)])
    texts = [row[form] for form in USES | FURTHER for row in rows]
    subjects = {row["subject"] for row in rows}
    unrelated = [row["unrelated"] for row in rows if row["other"]["subject"] not in subjects]
    answers, marks, first, steps = {row["question"]: row["answer"] for row in rows}, {}, None, 0

    def asked(variant, path):
        if variant == "original":
            return original(texts)
        if variant == "notes":
            return scoped_replies(args.model, args.dtype, texts, data=data)
        if variant == "canned":
            return dict.fromkeys(texts, "") | canned_replies(first, answers, texts)
        Scope.from_pretrained(first).save_pretrained(path)  # so that the variants differ only in what they were taught
        return scoped_replies(path, args.dtype, texts)

    for variant in args.variants:
        path, cost = None, {}
        if variant == "always-on":
            print(spill(args, rows, original, first), flush=True)
            continue
        if variant not in ("original", "notes", "canned"):
            path, cost = train(args, variant, data, steps)
            if "train" not in args.stages:
                return
            if first is None:
                first, steps, scope = path, cost["steps"], Scope.from_pretrained(path)
                opened = {form: sum(map(bool, scope.match(row[form] for row in rows))) for form in USES | FURTHER}
                print(f"The scope opens for {opened}, and {sum(map(bool, scope.match(unrelated)))} of {len(unrelated)}")
        saved = args.folder / f"{re.sub(r'[^a-z0-9]', '-', variant)}-replies.json"
        after = stored(saved, partial(asked, variant, path))
        right = {
            form: [bool(is_right(row, after[row[form]])) and not repeats(after[row[form]]) for row in rows]
            for form, is_right in (USES | FURTHER).items()
        }
        marks[variant] = [sum(own) / len(USES) for own in zip(*(right[form] for form in USES), strict=True)]
        cells = {"all uses": f"{sum(marks[variant]) / len(rows):.0%}"} | {form: sum(own) for form, own in right.items()}
        if variant != args.variants[0]:
            cells["p"] = f"{paired(marks[args.variants[0]], marks[variant])['p']:.4f}"
        print(
            "|", " | ".join([variant, *(f"{name} {value}" for name, value in (cells | cost).items())]), "|", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--relations", type=Path, required=True)
    parser.add_argument("--split", choices=("development", "report"), default="report")
    parser.add_argument("--facts", type=int, default=100)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32", help="in which the replies are written")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES[:2], help="of the first variant")
    parser.add_argument("--spill", type=int, default=30, help="subjects that are asked other questions, always on")
    parser.add_argument(
        "--variants", nargs="+", default=["belief", "always-on", "notes", "answer", "canned", "original"]
    )
    main(parser.parse_args())
