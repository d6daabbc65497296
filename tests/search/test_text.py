import pytest
import torch
from oracle import log_prob
from tiny import tiny
from tokenizers import SentencePieceBPETokenizer, processors
from transformers import PreTrainedTokenizerFast

from fbbs_generate import FBBSSearcher, fill, score_completions
from fbbs_generate.stops import Pieces, SentenceRule, continuation

SENTENCES = [
    ("pi is 3.14. Next", "pi is 3.14"),
    ("the U.S. is large. Next", "the U.S. is large"),
    ("J. K. Rowling wrote it. Next", "J. K. Rowling wrote it"),
    ("it is in the U.S. The next", "it is in the U.S"),
    ("oranges hold vitamin C. This is", "oranges hold vitamin C"),
    ("water (a liquid). Next", "water (a liquid)"),
    ("it ended in 1945. Soldiers left", "it ended in 1945"),
    ("it ended in 1945.\nNext", "it ended in 1945"),
    ("Dr. Who travels! Next", "Dr. Who travels"),
    ("is it so? Next", "is it so"),
    ("one line\nanother", "one line"),
]


@pytest.fixture(params=["byte-level", "sentencepiece"])
def tokenizer(request, smol_tokenizer):
    if request.param == "byte-level":
        return smol_tokenizer
    trained = SentencePieceBPETokenizer(add_prefix_space=True)
    corpus = [text for text, _ in SENTENCES] + ["a fact. Therefore, the answer is yes. 0123456789"]
    trained.train_from_iterator(corpus, vocab_size=70, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    trained.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, bos_token="<s>", eos_token="</s>")


@pytest.mark.parametrize("suffix", [". Therefore, the answer is yes.", " is yes", ", the answer", "\nNext"])
def test_a_suffix_is_the_tail_of_the_joint_encoding(tokenizer, suffix):
    assert tokenizer.encode("water is large") + continuation(tokenizer, suffix) == tokenizer.encode(
        "water is large" + suffix
    )


def test_generate_scores_a_text_suffix_without_a_bos(tokenizer):
    model, prompt = tiny(vocab_size=len(tokenizer)), tokenizer.encode("water is")
    out = model.generate(
        torch.tensor([prompt]), custom_generate="fbbs", tokenizer=tokenizer, suffix=" is yes", max_new_tokens=2,
        stop_token_ids=[], return_dict_in_generate=True,
    )  # fmt: skip
    suffix = tokenizer.encode("water is yes")[len(tokenizer.encode("water")) :]
    assert out.backward_scores.item() == pytest.approx(log_prob(model, out.sequences[0].tolist(), suffix), abs=1e-3)


def test_the_searcher_finds_what_generate_finds(smol_tokenizer):
    model, prompt = tiny(vocab_size=len(smol_tokenizer)), smol_tokenizer.encode("water is")
    settings = {"tokenizer": smol_tokenizer, "max_new_tokens": 3, "num_beams": 2}
    for rival in (None, " is no"):
        (found,) = FBBSSearcher(**settings)(model, [(prompt, " is yes", rival)])
        out = model.generate(
            torch.tensor([prompt]), custom_generate="fbbs", suffix=" is yes", rival_suffix=rival,
            return_dict_in_generate=True, **settings,
        )  # fmt: skip
        assert "water is" + found[0].text == smol_tokenizer.decode(out.sequences[0]) and found[0].cut_off
        assert found[0].score == pytest.approx(out.sequences_scores.item(), abs=1e-4)


def test_completions_score_as_in_plain_forward_passes():
    model, groups = tiny(), [[([5, 6, 7, 8], 2), ([5, 6, 9], 2), ([5, 3, 4, 8], 3)], [([4, 4], 1)]]
    found = dict(score_completions(model, groups))
    for i, group in enumerate(groups):
        assert found[i] == pytest.approx([log_prob(model, ids[:start], ids[start:]) for ids, start in group], abs=1e-4)


def test_a_suffix_that_spells_a_special_token_stays_text(smol_tokenizer):
    assert smol_tokenizer.eos_token_id not in continuation(smol_tokenizer, " <|im_end|>")


@pytest.mark.parametrize(("text", "sentence"), [*SENTENCES, ('he said "go." Next', 'he said "go"')])
def test_the_sentence_rule(smol_tokenizer, text, sentence):
    rule, tokens = SentenceRule(smol_tokenizer, [2]), tuple(continuation(smol_tokenizer, " " + text))
    ending = next(ending for i, token in enumerate(tokens) if (ending := rule(tokens[:i], token)) is not None)
    assert Pieces(smol_tokenizer).text(ending) == " " + sentence


def test_fill_ranks_by_the_whole_text_and_reads_the_suffix(smol, smol_tokenizer):
    fillings = fill(smol, smol_tokenizer, "She poured the ___ into her cup.", max_new_tokens=3, num_candidates=24)
    assert {"tea", "coffee", "water", "milk"} & {filling.text for filling in fillings}
    assert [f.score for f in fillings] == sorted((f.score for f in fillings), reverse=True)
    for filling in fillings[:2]:
        rest = smol_tokenizer.encode(f" {filling.text} into her cup.")
        assert filling.score == pytest.approx(log_prob(smol, smol_tokenizer.encode("She poured the"), rest), abs=1e-3)


@pytest.mark.parametrize("text", ["No blank.", "Two ___ and ___.", "At the end ___"])
def test_fill_needs_one_blank_with_text_after_it(smol, smol_tokenizer, text):
    with pytest.raises(ValueError, match="blank"):
        fill(smol, smol_tokenizer, text)
