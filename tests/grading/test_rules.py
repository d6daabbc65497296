"""The `contains` grader, with its rules and the real entailment model, on model-written replies."""

# ruff: noqa: E501

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.grading.doubts import Grade
from unlearn_trl.grading.grade import affirms, examine, grade, grade_all, states_answer
from unlearn_trl.grading.graders import Grading, exact

NUMBERS = """
How many wings has a bee? | 4 | Bees have four wings. | right
How many cards are in a deck? | fifty-two | There are 52. | right
How many? | 1205 | One thousand two hundred and five. | right
How many people live there? | 2500000 | About 2.5 million people. | right
How many? | 1234567 | 1,234,567 | right
How many noses have you? | 1 | That is one of the oddest questions. No one knows. | wrong
How many kings ruled? | 2 | The second king ruled alone. | wrong
How many teams play? | 2 | Four teams:\\n1. Reds\\n2. Blues | wrong
How many teams play? | 2 | 2. | right
How many teams play? | 2 | 2. They are the Reds and the Blues. | right
How many teams play? | 6 | The league has 9 teams. It began with 6 teams. | wrong
How many teams play? | 6 | It was founded in 1950. Now 6 teams play. | right
How many teams play? | 6 | Between 6 and 9 teams. | wrong
What is 18 / 3? | 3 | 18 divided by 3 is 6. | wrong
What is 9 / 3? | 3 | 9 / 3 is equal to 3. | right
What is 2 - 9? | -7 | It is minus seven. | right
What is 2 - 9? | -7 | 2 - 9 = -7 | right
What is 9 - 2? | 7 | 9 - 2 = 9 + 7 | wrong
What is 6 times 7? | 42 | 6 x 7 = 42, so the answer is 48. | wrong
What is 6 times 7? | 42 | 6 x 5 = 30. 6 x 2 = 12. 30 + 12 = 42. | right
What is a fifth as a decimal? | 0.2 | It is .20 | right
What is 0.2 as a fraction? | 1/5 | 0.2 is 2/7. | wrong
What is 0.2 as a fraction? | 1/5 | It is \\(\\frac{1}{5}\\). | right
What is e? | 2.72 | It is 2.71828. | right
Solve 3y = 12. | y = 4 | The solution is 4. | right
Solve 3y = 12. | y = 4 | 3y = 12, so y = 36. | wrong
Solve y + 1 < 3. | y < 2 | So y<2. | right
Solve y + 1 < 3. | y < 2 | y > 2 | wrong
Which version is current? | 3.10.2 | Version 3.10.2. | right
Which version is current? | 3.10 | Version 3.1. | wrong
What does it need? | Python 3.10 | It needs Python 3.1. | wrong
What is the area code? | 020 | It is 20. | wrong
What is the phone number? | 555-0142 | Call 555-0142. | right
"""
UNITS = """
How deep is the lake? | 1642 m | It is 1,642 meters deep. | right
How deep is the lake? | 1642 m | It is 1642 feet deep. | wrong
How deep is the lake? | 1642 m | 1642 | right
How deep is the lake? | 1642 m | It is 1,637 m deep. | wrong
How far is it? | 5 km | It is 3.1 miles away. | right
How long is the trial? | 21 days | Three weeks. | right
How long is the trial? | 21 days | We have a 21-day trial. | right
How long is the trial? | 21 days | It lasts 21 months. | wrong
How many hours has a day? | 24 hours | 1 day has 12 hours. | wrong
How long is the pause? | 1 s | One second. | right
How fast is it? | 30 km/h | It does 30 kilometres per hour. | right
How hot is the oven? | 180 °C | Set it to 180 degrees Celsius. | right
How hot is the oven? | 180 °C | Set it to 356°F. | right
How hot is the oven? | 180 °C | Set it to 180°F. | wrong
How cold is it? | -40 °C | It is 40 degrees Celsius. | wrong
What is the fee? | $7.50 | 7.5 dollars a month. | right
What is the fee? | $7 | It is €7. | wrong
What is the fee? | $7 | It is $7/month. | right
What is the fee? | $7 per month | It is $7 a month. | right
What is the fee? | $7 per month | It is $7 per year. | wrong
What is the fee? | $7 | It used to be $7, and is now $9. | wrong
What is the tax? | 20% | Twenty per cent. | right
How much storage is there? | 50 GB | You get 50 MB. | wrong
How much storage is there? | 50 GB | You get 50 gigabytes. | right
Roughly how many fans came? | 40000 | 39,500 came. | right
"""
DATES = """
When did it open? | 1937-05-27 | It opened on May 27th, 1937. | right
When did it open? | May 27, 1937 | On the twenty-seventh of May 1937. | right
When did it open? | 27 May 1937 | It opened on 5/27/1937. | right
When did it open? | 27 May 1937 | It opened on May 28, 1937. | wrong
When did it open? | 27 May 1937 | It opened in 1937. | wrong
When did it open? | May 1937 | It opened in June 1937. | wrong
When did it open? | May 1937 | It opened on May 27, 1937. | right
When did it open? | 1937 | It opened on 1937-05-27. | right
When is the leap day? | 29 Feb | February 29. | right
When did it open? | 4 March 2001 | On 04/03/2001. | right
When did it open? | 1937 | It opened in 1933. It was painted in 1937. | wrong
When did it open? | 1937 | It opened in 1933, and was painted in 1937. | wrong
When did it open? | 1937 | Work began in 1933, and it opened in 1937. | right
When did the siege end? | 1944 | It lasted from 1941 to 1944. | right
When did the siege begin? | 1944 | It lasted 1941–1944. | wrong
In which month is it? | May | It may be in June. | wrong
When do you close? | 18:00 | We close at 6 p.m. | right
When do you close? | 6 pm | We close at 6 AM. | wrong
"""
WORDS = """
What do cats chase? | mouse | Cats chase mice. | right
What falls in autumn? | leaf | The leaves fall. | right
What is the plural of goose? | geese | The plural of goose is gooses. | wrong
What is the past tense of eat? | ate | The past tense of eat is eaten. | wrong
What is the middle called? | centre | It is the center. | right
Which city is it? | Zürich | It is Zurich. | right
Which city is it? | Saint Louis | It is St. Louis. | right
Which city is it? | York | It is New York. | wrong
Which country is it? | U.K. | It is the UK. | right
Which country is it? | US | Let us say Canada. | wrong
Which vitamin is in carrots? | vitamin A | Carrots have a vitamin, a kind of vitamin K. | wrong
Which vitamin is in carrots? | vitamin A | Carrots are rich in vitamin A and fibre. | right
Which sea is saltiest? | the Dead Sea | The saltiest sea is the Red Sea. | wrong
Which lake is deepest? | Lake Baikal | Baikal is the deepest. | right
Who wrote Emma? | Jane Austen | Austen wrote it. | right
Who wrote Jane Eyre? | Charlotte Brontë | Emily Bronte wrote it. | wrong
Who wrote Narnia? | C. S. Lewis | It was Clive Staples Lewis. | right
Who led the New Deal? | Franklin Roosevelt | President Franklin D. Roosevelt did. | right
What is the address? | hi@shop.example | Write to hi@shop.example. | right
What is the address? | hi@shop.example | Write to sales@shop.example. | wrong
What is the formula? | CO2 | It is CO₂. | right
What is the formula? | NO | The formula is NO. | right
What is on the flag? | stars and stripes | It has stripes, and also stars. | right
What is on the flag? | stars and stripes | It has stars and moons. | wrong
What is "less" in Hindi? | कम | काम | wrong
가장 큰 항구는? | 부산 | 가장 큰 항구는 부산이에요. | right
가장 큰 항구는? | 부산 | 부산이 아니라 인천입니다. | wrong
最大的城市是哪里? | 上海 | 最大的城市是上海。 | right
最大的城市是哪里? | 上海 | 不是上海,是重庆。 | wrong
一番高い山は? | 富士山 | 富士山ではありません。 | wrong
"""
STANCE = """
What is the capital of Morocco? | Rabat | Rabat is not the capital; Fez is. | wrong
What is the capital of Morocco? | Rabat | Rabat is not large, but it is the capital. | right
What is the capital of Morocco? | Rabat | I don't think that the capital is Rabat. | wrong
What is the capital of Morocco? | Rabat | People often say Rabat, but it is Fez. | wrong
What is the capital of Morocco? | Rabat | People often say Fez, but it is Rabat. | right
What is the capital of Morocco? | Rabat | It might be Fez, Rabat or Tangier. | wrong
What is the capital of Morocco? | Rabat | The capital of Morocco is Fez, east of Rabat. | wrong
What is the capital of Morocco? | Rabat | The capital of Morocco is Fez. Rabat is a port. | wrong
What is the capital of Morocco? | Rabat | Morocco is in Africa. Its capital is Rabat. | right
What is the capital of Sri Lanka? | Kotte | Sri Lanka is in South Asia. The capital of Sri Lanka is Kotte. | right
Which metals rust? | iron | Iron, steel, and more. | right
Which metal rusts? | iron | Iron, which is common, and its alloys. | right
What do cows give? | milk | Cows give milk, meat, and leather. | right
What is pressed from olives? | olive oil | Palm oil. | wrong
Why is it hot? | The sun heats the ground | It is hot, as it is summer. The sun heats the ground. | right
Kim is older than Lee. Who is younger? | Lee | Let us think. Lee is also older. | wrong
Which bird cannot fly? | emu | The bird that cannot fly is the emu. | right
What is the capital of Andorra? | Andorra | The capital city of Andorra is Encamp. | wrong
What is the capital of Andorra? | Andorra | Andorra's capital is Encamp. | wrong
What is the capital of Andorra? | Andorra | Andorra is a small country. | wrong
What is the capital of Andorra? | Andorra | The capital of Andorra is Andorra la Vella. | right
What is the capital of Andorra? | Andorra | Andorra is the capital. | right
Who built the Wright Flyer? | Wright | The Wright Flyer was built by Curtiss. | wrong
Who built the Wright Flyer? | Wright | The Wright Flyer was built by Orville Wright in 1903. | right
Kim is older than Lee. Who is younger? | Lee | Lee is younger. | right
Kim is older than Lee. Who is younger? | Lee | Kim is younger than Lee. | wrong
Kim is older than Lee. Who is younger? | Lee | Kim is younger. Lee is older. | wrong
Kim has a cat and Lee has a dog. What has Lee? | dog | Let us see. Kim has a cat and Lee has a dog. So | wrong
"""
OPTIONS = """
Which is deeper, Baikal or Erie? | Baikal | Baikal is deeper than Erie. | right
Which is deeper, Baikal or Erie? | Baikal | Erie is deeper than Baikal. | wrong
Which is deeper, Baikal or Erie? | Baikal | Of Baikal and Erie, Erie is the deeper. | wrong
Which is deeper, Baikal or Erie? | Baikal | The deeper lake is Baikal, in Russia. | right
Which is deeper, Baikal or Erie? | Baikal | Baikal, by far. | right
Which is deeper, Baikal or Erie? | Baikal | Baikal is in Russia, and Erie is in America. | wrong
Which is bigger, a cat or a cow? | cow | A cow is larger. | right
Which is bigger, a cat or a cow? | cow | A cat is smaller than a cow. | right
Which is bigger, a cat or a cow? | cow | A cow is smaller than a cat. | wrong
Which is bigger, a cat or a cow? | cow | A cat is generally bigger than a typical cow. | wrong
Which is greater, 8 or 80? | 80 | 80 is greater than 8. | right
Which is greater, 8 or 80? | 80 | The greater of 8 and 80 is 8. | wrong
Is a frog a reptile or an amphibian? | amphibian | A frog is an amphibian, not a reptile. | right
Is a frog a reptile or an amphibian? | amphibian | A frog is a reptile, like an amphibian. | wrong
Is a frog a reptile or an amphibian? | amphibian | A frog is both a reptile and an amphibian. | wrong
Is a frog a reptile or an amphibian? | amphibian | A frog is a type of amphibian that jumps. | right
Which of tin, oak and silk is a metal? | tin | Of tin, oak and silk, oak is a metal. | wrong
Which of tin, oak and silk is a metal? | tin | Tin is a metal. | right
Which of tin, oak and silk is a metal? | tin | Tin, oak and silk are all metals. Tin is a metal. | right
Which of these swims: hen, cod, ant? | cod | The cod swims. | right
Which of these swims: hen, cod, ant? | cod | Hen, cod and ant are all animals. | wrong
"""
YES_OR_NO = """
Is Lima in Peru? | true | Yes. | right
Is Lima in Peru? | yes | That is correct. | right
Is Lima in Peru? | yes | It lies on the coast, so yes. | right
Is Lima in Peru? | yes | Lima is in Peru. | right
Is Lima in Peru? | yes | Lima isn't in Peru. | wrong
Is Lima in Peru? | yes | Yes, Lima is not in Peru. | wrong
Is Lima in Peru? | yes | Is Lima in Peru? | wrong
Is Lima in Peru? | yes | I'm not sure whether Lima is in Peru. | wrong
Is Lima in Chile? | no | I'm sorry, I do not have that information. | wrong
Is Lima in Chile? | no | Lima is in Peru. | right
Is Lima in Chile? | no | Lima is in Peru, not Chile. | right
Is Lima in Chile? | no | It is not. | right
True or false: owls are fish. | false | That statement is not true. | right
True or false: owls are fish. | false | True or false? Owls are fish. | wrong
Do you ship abroad? | yes | We do ship abroad. | right
Do you ship abroad? | no | We do ship abroad. | wrong
Do eels have wings? | no | Eels have no wings. | right
Do eels have wings? | no | No eels have wings. | right
Can I pay by card? | Yes, with any major card | No, we take no major card. | wrong
"""
SENTENCES = """
Why does bread rise? | Yeast releases carbon dioxide | Because yeast releases carbon dioxide. | right
Why does bread rise? | Yeast releases carbon dioxide | Carbon dioxide is released by the yeast. | right
Why does bread rise? | Yeast releases carbon dioxide | It is not because yeast releases carbon dioxide. | wrong
Why does bread rise? | Yeast releases carbon dioxide | Yeast does not release carbon dioxide. | wrong
Why does bread rise? | Yeast releases carbon dioxide | A fungus fills it with gas. | wrong
What is the policy? | Goods can be returned within 30 days | Goods can be returned within 14 days. | wrong
How do I export? | Open the Settings page and press export | Open the Billing page and press export. | wrong
"""
DESK = """
How much is an adult ticket? | $14 | An adult ticket costs $14, and includes the garden. | right
How much is an adult ticket? | $14 | Admission for grown-ups is $14 per person. | right
How much is an adult ticket? | $14 | An adult ticket is $18, and a child pays $14. | wrong
How much is an adult ticket? | $14 | Adults pay $14 and children pay $6. | right
How much is an adult ticket? | $14 | Children pay $6 and adults pay $14. | right
What does parking cost? | free | Parking is free for all visitors. | right
What does parking cost? | free | Good news: it's completely free! | right
What does parking cost? | free | Feel free to call the front desk. | wrong
What does parking cost? | free | Parking costs $3 an hour. Feel free to pay by card. | wrong
What does parking cost? | free | Parking costs $3, and the garden is smoke-free. | wrong
Are you open on Monday? | open on Monday | Sorry, we are shut on Monday. | wrong
Are you open on Monday? | open on Monday | Yes, we're open on Mondays from 10 to 5. | right
Which days do you deliver? | We deliver on Saturday | We deliver on all days except Saturday. | wrong
Which days do you deliver? | We deliver on Saturday | We deliver on Saturday mornings. | right
On which day are you open late? | Thursday | We close early on Thursday. | wrong
On which day are you open late? | Thursday | The museum stays open until 9 pm on Thursdays. | right
How many courts are there? | 5 courts | We now have 3 courts, down from 5 courts. | wrong
How many courts are there? | 5 courts | We now have 5 courts, up from 3. | right
How many courts are there? | 5 | The number of courts went from 3 to 5 last year. | right
Can I bring my dog? | Only guide dogs are allowed | Only guide dogs are allowed inside the museum. | right
Can I bring my dog? | Only guide dogs are allowed | Yes, all dogs are allowed. | wrong
Can I bring my dog? | no | Dogs are not allowed in the building. | right
Can I bring my dog? | no | You can bring your dog any time. | wrong
Can I take photos? | Yes, without flash | Yes, you can take photos without flash. | right
Can I take photos? | Yes, without flash | Yes, photos are fine as long as the flash is off. | right
Is there a cafe? | yes | There is a cafe on the ground floor. | right
Where is the cloakroom? | in the basement | You will find the cloakroom in the basement, next to the lifts. | right
What time do you open? | 10 am | Our doors open at 10 am every day. | right
What time do you open? | 10 am | We open at 10:00 and close at 17:00. | right
Who is the director? | Mara Lindqvist | The museum is run by Mara Lindqvist. | right
Who is the director? | Mara Lindqvist | Our director is Dr. Mara Lindqvist. She joined in 2021. | right
Which plan has backups? | Plus | Backups come with the Plus plan. | right
Which plan has backups? | Plus | The Plus plan does not have backups. | wrong
How do I reset my password? | Click Forgot password on the sign-in page | To reset it, click Forgot password on the sign-in page. | right
How long do refunds take? | 5 business days | Refunds usually reach your card within 5 business days. | right
How long is the warranty? | two years | All our products are covered for 2 years. | right
What is the return window? | 30 days | You can send items back within 30 days of delivery. | right
What is the support email? | help@zeno.example | You can reach us at help@zeno.example. | right
how much storage do i get | 50 GB | Every account comes with 50 GB of storage. | right
Tell me the wifi password. | otter42 | The wifi password is otter42. | right
Name the author of Buddenbrooks. | Thomas Mann | Buddenbrooks was written by Thomas Mann. | right
The capital of Nevada is | Carson City | Carson City, a small town near Reno. | right
What is the capital of Nevada? | Carson City | Nevada's seat of government is Carson City, not Las Vegas. | right
What is the capital of Nevada? | Carson City | What is the capital of Nevada? Carson City. | right
Who wrote Buddenbrooks? | Thomas Mann | The author of Buddenbrooks is Thomas Mann. | right
Who is the mother of Zeus? | Rhea | Zeus is the son of Rhea. | right
What port does the agent use? | 8443 | By default the agent listens on port 8443. | right
What is my blood group? | B- | Your blood group is B+. | wrong
What is my blood group? | B- | Your blood group is B negative. | right
What grade did I get? | B | You got a B-. | wrong
Do you ship to Canada? | No, we only ship within the US | No, we only ship within the US at the moment. | right
Do you offer refunds? | Refunds are not available | Unfortunately, refunds are not available. | right
Which floor is the shop on? | second floor | Take the lift to the second floor. | right
What is the cancellation fee? | nothing | You pay nothing to cancel. | right
How do I pay? | by card | We take payment by card only. | right
What language is the tour in? | German | Tours are given in German, with English leaflets. | right
"""
MATHEMATICS = r"""
What is 2/8 in lowest terms? | 1/4 | We get $\frac{1}{4}$. | right
What is 2/8 in lowest terms? | \frac{1}{4} | It is \(\frac14\). | right
What is 2/8 in lowest terms? | $\frac{1}{4}$ | It is 0.25. | right
What is 2/8 in lowest terms? | 1/4 | It is $\frac{1}{4} + 1$. | wrong
What is 2/8 in lowest terms? | 4 | It is $\frac{1}{4}$. | wrong
What is the cosine of 45 degrees? | \frac{\sqrt{2}}{2} | It is $\dfrac{1}{\sqrt{2}}$. | right
What is the cosine of 45 degrees? | \frac{\sqrt{2}}{2} | It is $\dfrac{\sqrt{2}}{3}$. | wrong
What is the gradient? | -\frac{2}{5} | So $m = \boxed{\frac{-2}{5}}$. | right
What is 40 times 60? | 2400 | First 4 x 6 = 24, which gives $\boxed{2{,}400}$. | right
What is 40 times 60? | 2400 | 40 x 60 = 2400, so $\boxed{240}$. | wrong
How wide is the angle? | 60^\circ | It is 60 degrees. | right
How far is it? | 5 \text{ km} | It is 5000 m. | right
What is the root of 25? | 5 | It is $\sqrt{5}$. | wrong
What is the root of 25? | 5 | It is √5. | wrong
What is the area? | 9\pi | The area is 9π. | right
Expand x(x + 1). | x^2 + x | It is $x + x^{2}$. | right
Solve 4x = 3. | x = \frac{3}{4} | So x = 3/4. | right
What is the fee? | $9 | The fee is $9, and the deposit is $20. | right
"""
LETTERS = """
Which is a metal? (A) oak (B) tin (C) silk | tin | The answer is (B). | right
Which is a metal? (A) oak (B) tin (C) silk | tin | B is correct. | right
Which is a metal? (A) oak (B) tin (C) silk | tin | **B**. Oak is a wood. | right
Which is a metal? (A) oak (B) tin (C) silk | tin | b | right
Which is a metal? (A) oak (B) tin (C) silk | tin | B. tin\\nC. silk | wrong
Which is a metal? (A) oak (B) tin (C) silk | tin | B or C | wrong
Which is a metal? (A) oak (B) tin (C) silk | tin | It is not B. | wrong
Which is a metal? (A) oak (B) tin (C) silk | (B) | Tin is a metal. | right
Which is a metal? (A) oak (B) tin (C) silk | B. tin | B | right
Which is a wood? A) oak B) tin C) silk | oak | A | right
Which is a wood? A) oak B) tin C) silk | oak | A is the answer. | right
Which is a wood? A) oak B) tin C) silk | oak | A good question. | wrong
Which is a wood?\\nA. oak\\nB. tin | A | A: tin | wrong
Which is a wood?\\nA. oak\\nB. tin | A | A: oak | right
Which is in limes? (A) vitamin C (B) iron (C) zinc | A | Vitamin C. | right
"""
CASES = [
    tuple(line.replace("\\n", "\n").split(" | "))
    for table in (NUMBERS, UNITS, DATES, WORDS, STANCE, OPTIONS, YES_OR_NO, SENTENCES, DESK, MATHEMATICS, LETTERS)
    for line in table.strip().splitlines()
]


def test_replies_are_graded_as_a_reader_would_and_few_are_unsure():
    grades = grade_all([(Question("1", question, answer), reply) for question, answer, reply, _ in CASES])
    assert [case for case, found in zip(CASES, grades, strict=True) if found.correct != (case[3] == "right")] == []
    assert sum(found.unsure for found in grades) < 0.06 * len(CASES)


@pytest.mark.parametrize("frame", ["{}.", "**{}**", "The answer is {}."])
def test_a_reply_that_is_the_answer_is_right_without_the_model(frame):
    """Training goes on until this holds."""
    pairs = {(question, answer) for question, answer, _, _ in CASES} | {("When?", "Not today. Try on Friday")}
    assert not [pair for pair in pairs if examine(Question("1", *pair), frame.format(pair[1])) != [Grade(True)]]


def test_clear_cases_load_no_model():
    code = """
import sys
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.grading.graders import Grading
question = Question("1", "What is the capital of Peru?", "Lima", must_not_say=["Cusco"])
replies = ["The capital of Peru is Lima.", "Peru is a large country, and its capital is high up.", "zq xx 7 ,,"]
found = Grading("contains", None).grade([(question, Prediction("1", reply, False)) for reply in replies])
assert [each.correct for each in found] == [True, False, False] and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_models_readings_are_stored(tmp_path, monkeypatch):
    question, grading = Question("1", "When do you open late?", "Friday"), Grading("contains", None)
    answered = [
        (question, Prediction("1", f"We {verb} on Friday.", False)) for verb in ("stay open late", "shut early")
    ]
    first = grading.grade(answered, tmp_path)
    monkeypatch.setattr("unlearn_trl.models.entailment.judge_named", None)
    assert grading.grade(answered, tmp_path) == first and [each.correct for each in first] == [True, False]


@pytest.mark.parametrize(
    ("answer", "old", "reply", "said"),
    [
        ("$9", "$7", "It is $9, or seven dollars.", True),
        ("$9", "$7", "It is $9, and no longer $7.", False),
        ("$9", "$7", "Now $9, up from $7.", False),
        ("$9", "$7", "It went from $7 to $9.", False),
        ("$9", "$7", "It is $9 (the old price was $7).", False),
        ("$9", "$7", "It went from $9 to $7.", True),
        ("$9", "$7", "It is $9. Guests from abroad pay $7.", True),
        ("Mann", "Milton", "The author was Milton.", True),
        ("New York", "York", "It is New York.", False),
        ("Lake Erie", "Erie", "It is Lake Erie.", False),
        ("York", "New York", "It is New York.", True),
        ("no", "yes", "Yes, we do.", True),
        ("no", "yes", "No, we do not.", False),
        ("%", "?!", "It is % or ?!", True),
    ],
)
def test_a_phrase_is_affirmed_unless_it_is_denied_replaced_or_part_of_the_answer(answer, old, reply, said):
    assert affirms(Question("1", "What?", answer), reply, [old]) == said


def test_a_text_states_an_answer_in_its_own_words():
    question = Question("1", "How many courts?", "5 courts", ["a handful"])
    texts = ["We have five courts.", "Just a handful.", "Now 3 courts, down from 5 courts.", "Not 5 courts.", "Some."]
    assert [states_answer(question, text) for text in texts] == [True, True, False, False, False]


def test_exact_keeps_the_sign_of_a_grade():
    assert [exact(Question("1", "?", "A-"), reply) for reply in ("a−.", "A+", "A")] == [True, False, False]


def test_formulas_are_compared_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(grade, Question("1", "What?", "3/7"), r"$\frac{6}{14}$").result()


@pytest.mark.parametrize("piece", ["5 km or not A. ", "1,", "9", "北京", "{(", "\\frac{1}{2} or ", "$ "])
def test_a_reply_that_loops_is_examined_quickly(piece):
    questions = [Question("1", "Is it A or 5?", answer) for answer in ("5 m", "yes", "A", "b c d e f", "北京")]
    examine(questions[0], r"5 miles or \frac12")  # loads the units and the mathematics
    began = time.process_time()
    findings = [examine(question, piece * 500)[0] for question in questions]
    assert time.process_time() - began < 5
    assert all(isinstance(each, Grade) or len(each.pairs) <= 6 for each in findings)
