"""The keys of a study's file, section by section."""

from dataclasses import dataclass
from typing import Any, Literal

from ..settings import Attribution, BeliefSearch, option

Options = dict[str, Any]


@dataclass(kw_only=True)
class StudyFile:
    output_dir: str | None = option(None, "The study's folder.")
    settings: Options = option({}, "Options of every run.")
    models: Options = option({}, "By name: a model, or its options.")
    data: Options = option({}, "By name: one or more sources, or their options.")
    split: Literal["random", "corpus"] = option("random", "How training questions are chosen.")
    methods: list[str | Options] = option(["answer", "knowledge", "belief"], "Each a method, or its options.")
    attributions: list[Attribution] = option([], "Further variants of the method knowledge.")
    seeds: list[int] = option([0], "The seeds of training.")
    ablations: Options = option({}, "See Ablations.")
    grid: Options = option({}, "See Grid.")
    paraphrases: Options = option({}, "By name: see Paraphraser.")
    rubric: Options = option({}, "See Rubric.")


@dataclass(kw_only=True)
class Ablations:
    data: list[str] = option([], "The data sets. By default, all.")
    searches: list[BeliefSearch] = option([], "Ways to propose beliefs.")
    top: list[int] = option([], "Numbers of beliefs to train on.")


@dataclass(kw_only=True)
class Grid:
    data: list[str] = option([], "The data sets. By default, all.")
    points: list[Options] = option([], "Settings to try. Lists of values stand for all their combinations.")


@dataclass(kw_only=True)
class CorpusSource:
    path: str | None = option(None, "A text file with a document a line, or the folder of an infini-gram index.")
    url: str | None = option(None, "The infini-gram web API. Questions and beliefs are sent there.")
    index: str | None = option(None, "The index to ask at that address.")
    tokenizer: str | None = option(None, "The index's tokenizer. For text, by default the model's.")
    evidence: bool = option(False, "Use each data set's own evidence, for want of the real corpus.")


@dataclass(kw_only=True)
class Paraphraser:
    file: str | None = option(None, "A table with the columns text and paraphrase.")
    model: str | None = option(None, "A chat model to write them.")


@dataclass(kw_only=True)
class Rubric:
    sample: int = option(50, "Beliefs of each side, from each data set.", least=1)
    model: str | None = option(None, "Whose beliefs, by its name in the study. By default the first.")
    judge: str | None = option(None, "A model that rates them too.")
