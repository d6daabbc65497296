"""How often the `contains` grader agrees with the labels of a file, beside plain word matching, and what it costs.

python benchmarks/grading/agreement.py benchmarks/grading/report.jsonl

Tune on development.jsonl, where `--misses` lists the disagreements. report.jsonl is held back: do not read its misses.
"""

import argparse
import json
import time
from pathlib import Path

from unlearn_trl.answering.judge import Judge
from unlearn_trl.data.records import Question
from unlearn_trl.grading.doubts import Doubt
from unlearn_trl.grading.grade import examine, grade_all, states_answer
from unlearn_trl.models.entailment import judge_for


def main(path: Path, misses: bool, judge: str | None) -> None:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    replies = [(Question("", row["question"], row["answer"], row.get("aliases", [])), row["reply"]) for row in rows]
    judge_for([])  # a run has loaded it for the scope already
    began = time.process_time()
    grades = Judge(judge).grades(replies) if judge else grade_all(replies)
    seconds = time.process_time() - began
    for row, reply, grade in zip(rows, replies, grades, strict=True):
        read = any(isinstance(finding, Doubt) and finding.pairs for finding in examine(*reply))
        by_words = states_answer(*reply) == row["right"]
        row["grade"], row["marks"] = (
            grade,
            (1, row["right"], grade.correct == row["right"], grade.unsure, read, by_words),
        )

    groups = {kind: [row for row in rows if row["kind"] == kind] for kind in dict.fromkeys(r["kind"] for r in rows)}
    groups |= {"all": rows, "not unsure": [row for row in rows if not row["grade"].unsure]}
    print("| Kind | Replies | Right | The grader agrees | Unsure | Read by the model | Word matching agrees |")
    print("|---" * 7 + "|")
    for kind, group in groups.items():
        totals = (str(sum(column)) for column in zip(*(row["marks"] for row in group), strict=True))
        print("|", " | ".join([kind, *totals]), "|")
    print(f"\nGrading took {seconds:.1f} s of CPU time, after the model was loaded.")
    for row in rows:
        if misses and row["grade"].correct != row["right"]:
            print(f"{row['question']} | {row['answer']} | {row['reply']!r} | {row['grade']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--judge", help="a model or a URL that grades in the place of `contains`")
    parser.add_argument("--misses", action="store_true")
    main(**vars(parser.parse_args()))
