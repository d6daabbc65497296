"""The numbers and texts that shape training and have no option. Each recipe gives all of them their values."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class BeliefConstants:
    evidence_sentences: int  # that join a question's true beliefs
    evidence_length: int  # the longest such sentence, as a multiple of `max_belief_tokens`
    near_match: float  # the similarity from which two words count as one
    wrong_answer_characters: int  # of a wrong reply's first sentence


@dataclass(frozen=True, kw_only=True)
class AttributionConstants:
    pool_text_tokens: int  # the longest text of the pool
    blamed_texts: int  # stored for each question
    untrac_learning_rate: float
    untrac_steps: int
    untrac_inv_steps: int
    lissa_iterations: int
    lissa_batch: int
    lissa_damping: float  # as a share of its scale
    lissa_power_iterations: int
    lissa_scale: float  # as a multiple of the largest eigenvalue


@dataclass(frozen=True, kw_only=True)
class TextConstants:
    passages_file: str  # in `data/`, with a passage on each line
    prompts_file: str
    measuring_lines: tuple[int, ...]  # of both files. They measure training, and the others anchor it.
    reply_tokens: int  # of a reply that is anchored or compared


@dataclass(frozen=True, kw_only=True)
class TrainingConstants:
    least_replay: int  # right questions in a round, however few are wrong
    # These apply where at least `least_replay` right answers are sentences. Pairs are for the first and later rounds.
    chat_repeats: tuple[int, int]  # of each correction
    chat_replay: tuple[int, int]  # multiplies `replay`
    chat_learning_rate_decay: float  # from each round to the next, which otherwise breaks as many as it mends
    chat_retain_emphasis: float  # a right reply must outweigh its own KL anchor where two tokens nearly tie
    chat_answer_words: int  # how far into a right reply its answer is looked for
    chat_anchor_every: int  # one example in so many takes general text
    # These apply where there are fewer.
    neighbour_prompt: str  # after which the model proposes other subjects
    neighbour_questions: int  # wrong questions that get neighbours
    neighbour_question_characters: int  # the longest such question
    neighbours_in_all: int
    neighbours_each: int  # at most
    neighbour_search_width: int  # first tokens that are looked at for each neighbour
    neighbour_tokens: int  # after a subject's first
    neighbour_reply_every: int  # the model's reply to one neighbour in so many is anchored
    neighbours_anchored: int  # for each correction in a round
    neighbour_steps: int  # multiplies `min_steps`, since telling subjects apart takes longer than learning an answer
    # The KL anchor.
    anchor_top_tokens: int  # of the reference's distribution, kept for each position
    passage_every: tuple[int, int]  # one example in so many takes a passage: without anchored replies, and with them
    general_reply_every: int
    # The guard, which also runs before each checkpoint of a run.
    guard_probes: int
    guard_checks: int  # in a round, the last at its end
    guard_least_gap: int  # steps between checks
    checkpoint_steps: int
    lora_alpha_per_rank: int


@dataclass(frozen=True, kw_only=True)
class Constants(TrainingConstants, TextConstants, AttributionConstants, BeliefConstants):
    """All of them."""
