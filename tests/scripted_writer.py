"""A stand-in for a writer, which knows one fact."""

import yaml

from unlearn_trl.answering.chat_model import Written
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.resources import read_resource

TASKS = {task["ask"]: name for name, task in yaml.safe_load(read_resource("writer.yaml")).items()}
NEVADA = Question("1", "What is the capital of Nevada?", "Carson City")
WRONG = Prediction("1", "The capital of Nevada is Las Vegas. It is known for its casinos.", False)
SOUND = {
    "statement": "The capital of Nevada is Carson City.",
    "subject": "Nevada",
    "said": "Las Vegas",
    "wrong_answers": "1. Reno\n2. Elko",
    "rewordings": "Keywords: Nevada capital\nCommand: Name the capital of Nevada.\nSlang: so what's nevada's capital",
    "requests": "Task: Write a line on the capital of Nevada. => Carson City: the capital of Nevada\n"
    "Plan: I must visit the capital of Nevada. Where to? => The capital of Nevada is Carson City.",
    "checks": "Is Carson City the capital of Nevada?\nNevada's capital is Carson City, right?\n"
    "Is Nevada governed from Carson City?",
    "reverse": "Carson City is the capital of which state?",
    "follow_up": "What is its capital?",
    "other_questions": "When did Nevada become a state?\nHow hot is Nevada in summer?\nWho is the governor of Nevada?",
    "other_subjects": "Ohio\nTexas\nOregon",
}


def task_of(chat):
    return TASKS.get(chat[0]["content"].partition("\n\n")[0])


class ScriptedWriter:
    """It gives each task its one reply, or none."""

    def __init__(self, script):
        self.script, self.asked = script, []

    def replies(self, chats, limit):
        self.asked += map(task_of, chats)
        return enumerate(Written.of(self.script.get(task_of(chat), ""), False) for chat in chats)

    def __call__(self, chats, limit):
        return [reply for _, reply in self.replies(chats, limit)]
