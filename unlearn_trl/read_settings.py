"""The settings for reading a file of questions."""

from dataclasses import dataclass
from typing import Literal

from .option import option


@dataclass(kw_only=True)
class ReadSettings:
    question_column: str | None = option(None, "The column of questions, or of chat messages.")
    answer_column: str | None = option(None, "The column of right answers.")
    id_column: str | None = option(None, "The column of ids.")
    choices_column: str | None = option(None, "The column that lists each question's choices.")
    choice_columns: list[str] = option([], "The columns that hold one choice each.")
    distractor_columns: list[str] = option([], "The columns of wrong choices.")
    aliases_column: str | None = option(None, "The column of other accepted answers.")
    context_column: str | None = option(None, "The column of text to put in the prompt.")
    evidence_column: str | None = option(None, "The column of evidence, which never enters the prompt.")
    paraphrases_column: str | None = option(None, "The column of paraphrases, which are never trained on.")
    list_separator: str = option("|", "What separates the items of a list inside a cell.")
    answer_format: Literal["auto", "text", "letter", "index0", "index1"] = option(
        "auto", "How an answer names one of the choices. index0 counts from 0, and index1 from 1."
    )
    sheet: str | None = option(None, "The sheet to read in an xlsx file.")
    skip_bad_rows: bool = option(False, "Name rows that cannot be used and go on, instead of stopping.")


@dataclass(kw_only=True)
class CheckSettings(ReadSettings):
    eval_data: str | None = option(None, "Held-out questions, to look for in the file too.")
    json: bool = option(False, "Print one question a line, as JSON.")
