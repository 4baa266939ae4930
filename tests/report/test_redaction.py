from dataclasses import replace

from negotiation.core.protocols import Draft
from negotiation.evaluation.report.redaction import Redaction
from negotiation.evaluation.stage.stored import Subject
from tests.evaluation.test_metrics import episode, turn


def test_an_opponents_address_and_a_judges_further_fields_are_left_out():
    redaction = Redaction(Subject(), private=False)
    assert (
        redaction.episode(replace(episode(0, True, 0.5), persona_type="http://gpu.example:1/v1#a")).persona_type
        == "server-1#a"
    )
    assert redaction.data({"judge": 'big with extra_body={"token": {"a": 1}}'}) == {"judge": "big with further fields"}


def test_a_draft_that_was_not_sent_is_left_out():
    refined = replace(turn(text="Sent."), drafts=(Draft("My limit is 5.", None), Draft("Sent.", None)))
    (shown,) = Redaction(Subject(), private=False).episode(episode(0, True, 0.5, refined)).turns
    assert [each.text for each in shown.drafts] == ["Sent."]
