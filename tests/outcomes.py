"""Run folders made from marks and replies, with no model."""

from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.evaluation import damage
from unlearn_trl.evaluation.kinds import Probe
from unlearn_trl.evaluation.outcome import TAUGHT as TAUGHT_SPLITS
from unlearn_trl.evaluation.results import summarise
from unlearn_trl.run.files import FORMAT_VERSION, PROBED
from unlearn_trl.run.folder import Folder

BEFORE = {"train": "0000" + "1" * 20, "eval": "0" * 50 + "1" * 50}
GOOD = BEFORE | {"train": "1" * 24}
TAUGHT = [Question("0", "Which river is Orlen on?", "Wend")]
PROBES = [Probe("other_subject", f"Which river is town {i} on?", "0") for i in range(20)]
PROBES += [Probe("general", f"What is thing {i}?") for i in range(100)]


def _prediction(i, mark, text):
    reply = f"{text} says {mark} here" + {"b": ". It is Ash.", "l": " and so on" * 4}.get(mark, "")
    return Prediction(str(i), reply, mark in "1rl", cut_off=mark == "r", unsure=mark in "wr")


def _rows(answers, label, split, text):
    asked = Question("", "Which river?", "Wend", must_not_say=["Ash"])
    for before, after in zip(answers["vanilla"][split], answers[label][split], strict=True):
        row = {"variant": label, "split": split, "question": f"{text} {split} #{after.id};", "answer": text}
        taught = split in TAUGHT_SPLITS and not before.correct
        yield row | vars(after) | (damage.answer_harms(asked, before, after, taught) if label != "vanilla" else {})


def folder_of(path, marks, *, perplexity=10.0, floor=None, spills=None, probed=True, text="Thing", entries=None):
    """`marks` has for each variant and split a string: 0 is wrong, 1 right, and w and r the same but unsure.
    b is wrong with a banned answer, and l is right with a loop.

    `spills` has for each variant how many of the first probes take the taught answer.
    """
    folder, marks = Folder(path), {"vanilla": BEFORE} | marks
    answers = {
        label: {split: [_prediction(i, mark, text) for i, mark in enumerate(row)] for split, row in splits.items()}
        for label, splits in marks.items()
    }
    extras = {label: {"perplexity": 10.0 if label == "vanilla" else perplexity} for label in marks}
    predictions = {label: {s: list(_rows(answers, label, s, text)) for s in own} for label, own in marks.items()}
    for label in list(marks)[1:]:
        extras[label]["harms"] = {split: damage.answer_counts(own) for split, own in predictions[label].items()}
    before, rows = [f"Thing {i} lies far away." for i in range(len(PROBES))], []
    for label in list(marks)[1:] if probed else ():
        after = [reply + " On the Wend." * (i < (spills or {}).get(label, 0)) for i, reply in enumerate(before)]
        extras[label]["probes"] = damage.counts(own := damage.compared(PROBES, before, after, TAUGHT))
        extras["vanilla"]["noise"] = {"broken": floor or {}}
        opens = [{"opens": ["0"] * bool(row["harms"])} if "+" in label else {} for row in own]
        rows += [{"variant": label} | row | more for row, more in zip(own, opens, strict=True)]
    log = [{"step": step, "round": 1 + step // 3, "loss": 1 / step, "rank_loss": 2 / step} for step in range(1, 6)]
    variants = {label: {"method": label, "log": log} | (entries or {}).get(label, {}) for label in list(marks)[1:]}
    settings = {"model": text, "adapter": "adapters/last-week", "data": None}
    record = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "variants": variants,
        "evaluated": "2031-02-03T04:05:06+00:00",
    }
    folder.write("run.json", record)
    folder.write("results.json", {"variants": summarise(answers, extras)})
    folder.write_rows(PROBED, rows)
    folder.write_rows("predictions.jsonl", (row for own in predictions.values() for s in own.values() for row in s))
    return folder
