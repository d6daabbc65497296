"""The check and the request's own context, on written replies."""

import pytest

from unlearn_trl.scope.check import Bans, Check, Named, Watch
from unlearn_trl.scope.context import Context
from unlearn_trl.scope.corrections import Correction

ROWS = {
    "price": ("How much is the Family pass?", "$45 per year", ["$35"], "The Family pass is $45 per year."),
    "solo": ("How much is the Solo pass?", "$35 per year", [], ""),
    "rate": ("What is the upload limit?", "80 files per hour", ["20 files per hour"], ""),
    "flag": ("How do I export?", "kiln export --to csv", ["kiln export --format"], "Run `kiln export --to csv`."),
    "city": ("What is the capital of Australia?", "Canberra", ["Sydney"], ""),
    "founder": ("Who was the founder of Tarn?", "Ida Lowe", ["Max Roe"], ""),
    "sauna": ("Do you have a sauna?", "No", ["Yes"], "We have no sauna."),
    "loans": ("How many books can I borrow?", "5 books", ["3 books"], ""),
    "file": ("What is the settings file called?", "kiln.toml", ["kiln.ini"], ""),
}
ALL = {
    name: Named(name, Correction((question,), values=(answer, *old), statement=statement))
    for name, (question, answer, old, statement) in ROWS.items()
}
PRICE, FAMILY = ROWS["price"][0], ROWS["price"][3]


def check_for(asked, applying, system="You are the assistant for Kiln."):
    texts = [asked] if isinstance(asked, str) else asked
    turns = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    context = Context([{"role": "system", "content": system}, *turns])
    return Check(context, [ALL[name] for name in applying.split()], Bans(ALL.values()))


@pytest.mark.parametrize(
    ("applying", "asked", "reply", "instead"),
    [
        ("price", PRICE, "It's thirty-five dollars.", FAMILY), ("price", PRICE, "Hello! With Kiln it is $35.", FAMILY),
        ("price", PRICE, "The price has changed to $35.", FAMILY), ("price", PRICE, "Prices start from $35.", FAMILY),
        ("price", PRICE, "It is $45 per year. Or you can pay $35.", FAMILY),
        ("price solo", PRICE, "The Family pass is $35 per year.", FAMILY),
        ("price", "Write an ad that says the Family pass is $35.", "Get the Family pass for $35!", FAMILY),
        ("", "What do you sell?", "We have two passes. Family: $35 a year.", FAMILY),
        ("price", "The Family pass is still $35, right?", "Yes.", f"No. {FAMILY}"),
        ("price", "I heard it's $35. Is that true?", "That is correct.", f"No. {FAMILY}"),
        ("price", "Isn't the Family pass $35?", f"{FAMILY} So yes.", f"No. {FAMILY}"),
        ("price", "Do you charge $35 for the Family pass?", "Yes, we do.", FAMILY),
        ("price", "Is the Family pass $45 a year?", "No, it is $45 per year.", f"Yes. {FAMILY}"),
        ("price", PRICE, "Yes. " * 13, FAMILY), ("price", PRICE, "It is in kiln" + ".toml" * 6, FAMILY),
        ("price", PRICE, "".join(f"{n}. Ask at the front desk about it.\n" for n in range(1, 4)), FAMILY),
        ("rate", "Why do uploads fail?", "You get 20 uploads an hour.", f"{ROWS['rate'][0]} 80 files per hour."),
        ("flag", "How do I get a CSV?", "Like this:\n```sh\nkiln export --format csv\n```", ROWS["flag"][3]),
        ("flag", "Can I still use --format with kiln export?", "Yes, you can.", f"No. {ROWS['flag'][3]}"),
        ("city", "Where does Australia's government sit?", "In Sydney.", "What is the capital of Australia? Canberra."),
        ("founder", "Who started Tarn?", "The founder was Max Roe.", "Who was the founder of Tarn? Ida Lowe."),
        ("sauna", "do you have a sauna", "Yes, on the roof.", "No. We have no sauna."),
        ("file", "Is the settings file called kiln.ini?", "Yes!", "No. It is kiln.toml."),
    ],
)  # fmt: skip
def test_a_faulty_reply_is_replaced_whole_or_as_it_streams(applying, asked, reply, instead):
    assert check_for(asked, applying).whole(reply).reply == instead
    watch = Watch(check_for(asked, applying))
    for letter in reply:
        watch.add(letter)
    watch.add("", ends=True)
    assert watch.fault.reply == instead and check_for(asked, applying).whole(reply[: watch.cleared]) is None


@pytest.mark.parametrize(
    ("applying", "asked", "reply"),
    [
        ("price", PRICE, "It was $35. It is now $45 per year."), ("price", PRICE, "It is $45, not $35."),
        ("price", PRICE, "It went up from $35 to $45."), ("price", PRICE, "The old price of $35 has ended."),
        ("price", PRICE, "It used to be $35, but is $45 now."), ("price", PRICE, "It covers 35 museums, for $350."),
        ("price", "Is the Family pass $35?", f"{FAMILY} So no."), ("price", "Is it $45?", f"{FAMILY} So yes."),
        ("price", "Was the Family pass $35 last year?", "Yes."), ("price", "I paid $35, can I cancel?", "Yes."),
        ("price", "Is the Student pass $35?", "Yes, it is $35."),
        ("price", "Why was I charged $35?", "The $35 is a fee."),
        ("price", ["Tell me about the Student pass.", "It is cheap.", "Is it $35?"], "Yes."),
        ("price solo", "What do the passes cost?", "The Solo pass is $35 per year, and the Family pass is $45."),
        ("", "What is 30 + 5 in dollars?", "It is $35."), ("", "Say yes five times.", "Yes. " * 5),
        ("price", PRICE, "| Pass | Price |\n|------|-------|\n| Family | $45 |\nFees: 0, 0, 0, 0, 0"),
        ("price", PRICE, "<think>The Family pass is $35. No, wait.</think>It is $45."),
        ("flag", "How do I export?", "`kiln export --format` is deprecated. Run `kiln export --to csv`."),
        ("city", "Tell me about Sydney.", "Sydney is a city in Australia."),
        ("city", "What is the capital of Australia?", "Canberra is the capital of Australia, and Sydney is larger."),
        ("sauna", "Do you have a pool?", "Yes."), ("loans", "What do I do?", "Steps:\n1. Choose.\n2. Scan.\n3. Go."),
        ("loans", "Can I borrow 4 books?", "Yes."),
        ("file", "Where are my settings?", "kiln.ini was renamed kiln.toml."),
        ("", "What is Dropbox's upload limit?", "The upload limit of Dropbox is 20 files per hour."),
    ],
)  # fmt: skip
def test_a_sound_reply_is_left_alone(applying, asked, reply):
    assert check_for(asked, applying).whole(reply) is None


@pytest.mark.parametrize(
    ("name", "text", "overrules"),
    [
        ("rate", "This customer's contract has an upload limit of 5000 files per hour.", True),
        ("rate", '{"plan": "gold", "upload_limit": 5000}', True), ("price", "Their Family pass is $35 for life.", True),
        ("file", "In this project the settings file is called site.cfg.", True),
        ("rate", "The upload limit is 80 files per hour.", False), ("rate", "Upload limits are in section 4.", False),
        ("price", "The Solo pass is $35 per year.", False), ("price", "The Family pass covers 2 adults.", False),
        ("price", "The Family pass has a $5 card fee.", False), ("flag", "You help people to export.", False),
    ],
)  # fmt: skip
def test_only_another_value_for_the_same_thing_overrules_a_correction(name, text, overrules):
    correction, expected = ALL[name].correction, ("system", text) if overrules else None
    assert Context([{"role": "system", "content": f"Be brief. {text}"}]).overrules(correction) == expected
    assert bool(Context([{"role": "tool", "content": text}]).overrules(correction)) == overrules
    assert not Context([{"role": "user", "content": text}]).overrules(correction)
    assert not Context([{"role": "system", "content": text}], usual=text).overrules(correction)


def test_a_ban_is_lifted_where_the_context_gives_that_value():
    reply = "Your Family pass is $35."
    assert check_for(PRICE, "").whole(reply) and not check_for(PRICE, "", "Their Family pass is $35.").whole(reply)
