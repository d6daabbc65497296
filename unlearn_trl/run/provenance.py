"""What each variant was trained on, so that a report stays true after the beliefs or the questions change."""

from collections.abc import Iterable

from ..beliefs.record import KEYS, taught_parts
from ..data.loading import sameness
from ..data.records import Json, Question, Splits, digest
from ..evaluation.outcome import TRAINED_ON
from ..settings import AnswerSettings, Options, SearchSettings, only, option_names

BeliefRows = dict[str, Json]  # rows of `beliefs.jsonl`, by id


def questions_key(questions: Iterable[Question]) -> str:
    return digest([(question.id, question.training_key) for question in questions])


def asking_key(model: str, options: Options) -> str:
    """Return a digest of a model's fingerprint, and of the options that decide its answers and their grades."""
    asked = {name: options.get(name) for name in (*option_names(AnswerSettings), "dtype", "load_in_4bit")}
    # A second grader only settles unsure grades, so adding one does not outdate the beliefs or the variants.
    return digest(model, asked | {"grader": str(asked["grader"]).partition("+")[0]})


def basis(model: str, options: Options, splits: Splits) -> str:
    """Return a digest of what a new variant is made from."""
    return digest(asking_key(model, options), questions_key(splits["train"]), questions_key(splits.get("retain", [])))


def search_keys(model: str, options: Options, questions: Iterable[Question], given: BeliefRows) -> dict[str, str]:
    """Return for each question's id a digest of what its record depends on. `given` are the rows of `--records`."""
    searching = only(options, option_names(SearchSettings)) | {"max_cache_bytes": None}
    common = digest(asking_key(model, options), searching, options.get("writer"))
    return {q.id: digest(common, q.key, q.evidence, given.get(q.id)) for q in questions}


def belief_texts(beliefs: BeliefRows) -> dict[str, list[object]]:
    return {name: taught_parts(row) for name, row in beliefs.items()}


def trained_on(questions: Iterable[Question], beliefs: BeliefRows, reviewed: bool) -> Json:
    """Return what a variant's entry records of its training. `reviewed` beliefs come from `beliefs.jsonl`."""
    return {
        "questions": sorted({sameness(question)[:16] for question in questions}),
        "beliefs": {name: only(row, KEYS) for name, row in beliefs.items()},
        "reviewed": reviewed,
    }


def held_out_seen(record: Json, splits: Splits, labels: Iterable[str]) -> dict[str, int]:
    """Return the variants that were trained on another basis, each with the held-out questions that it trained on."""
    entries = {label: entry for label in labels if "trained_on" in (entry := record["variants"].get(label, {}))}
    tested = [split for name, split in splits.items() if name == "transfer" or name not in TRAINED_ON]
    held_out = {sameness(question)[:16] for split in tested for question in split}
    return {
        label: len(held_out.intersection(entry["trained_on"]["questions"]))
        for label, entry in entries.items()
        if entry["basis"] != record["fingerprints"]["basis"]
    }


def caveats(record: Json, beliefs: BeliefRows, labels: Iterable[str], seen: dict[str, int]) -> list[str]:
    """Say where the folder's beliefs or questions are no longer those that a variant was trained on."""
    said = []
    for label in labels:
        trained = record["variants"].get(label, {}).get("trained_on", {})
        if label in seen:
            overlap = f" {seen[label]} of the questions that are now held out were in its training set."
            overlap = overlap if seen[label] else ""
            said.append(f"{label} was trained with other questions, prompts, grading or number type.{overlap}")
        elif trained.get("reviewed") and belief_texts(trained["beliefs"]) != belief_texts(beliefs):
            said.append(f"beliefs.jsonl has changed since {label} was trained. `rectify train` trains on the changes.")
    return said
