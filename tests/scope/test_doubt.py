"""The log and the sheet of marks tell of the same log-odds that switch the adapter on."""

import pytest

from unlearn_trl import Scope
from unlearn_trl.data.records import Question
from unlearn_trl.run.marking import marked_outside
from unlearn_trl.scope.learnt import Learnt
from unlearn_trl.scope.routing import Router
from unlearn_trl.serving.message_log import entry_for
from unlearn_trl.writing.marks import Marked

ASKED, ASIDE = "How much does the Harbour cabin cost?", "Does the Harbour cabin have its own window?"
OTHERS = ["Has the Harbour cabin got a window?", "How wide is the bed in the Harbour cabin?"]


@pytest.fixture(scope="module")
def scope():
    row = {"id": "cabin", "question": ASKED, "answer": "85 euros", "subject": "Harbour cabin"}
    return Scope.build([row | {"other_questions": OTHERS}])


@pytest.mark.parametrize(("message", "opens"), [("What is the price of the Harbour cabin?", True), (ASIDE, False)])
def test_the_log_has_the_odds_of_the_adapters_own_scope_under_todays_id(scope, message, opens):
    router = Router(Learnt.of(scope), "scoped", rows=[Question("today", ASKED, "85 euros")])
    (route,) = router.route([[{"role": "user", "content": message}]])
    entry = entry_for(route, router)
    assert (route.adapted, entry["log_odds"] > 0, entry["nearest"]) == (opens, opens, "today")


def test_a_message_that_only_names_another_corrections_subject_is_put_outside(scope):
    assert scope.match([ASIDE]) == [[]]
    assert marked_outside([Marked(ASIDE, is_not={"ferry"})], lambda: scope) == [ASIDE]
