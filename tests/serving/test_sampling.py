from collections import Counter

import pytest
import torch

from negotiation.llm.engines.local.batching import Sampling, draw, random_stream

LIKELY = {3: 0.5, 700: 0.3, 5: 0.15, 999: 0.05}
LOGITS = torch.tensor([LIKELY.get(token, 0.0) for token in range(1000)]).log()


@pytest.mark.parametrize(
    ("sampling", "allowed", "weights"),
    [
        (Sampling(), None, LIKELY),
        (Sampling(temperature=0), None, {3: 1}),
        (Sampling(temperature=2), None, {token: p**0.5 for token, p in LIKELY.items()}),
        (Sampling(top_p=0.7), None, {3: 0.5, 700: 0.3}),
        (Sampling(top_p=0.01), None, {3: 1}),
        (Sampling(), [5, 999], {5: 0.15, 999: 0.05}),
    ],
)
def test_draws_follow_the_distribution(sampling, allowed, weights):
    stream = random_stream(-1, 0)
    counts = Counter(draw(LOGITS, sampling, stream, allowed).token for _ in range(2000))
    expected = {token: weight / sum(weights.values()) for token, weight in weights.items()}
    assert {token: count / 2000 for token, count in counts.items()} == pytest.approx(expected, abs=0.035)


def test_a_wide_nucleus_is_kept_whole():
    stream = random_stream(0, 0)
    nearly_flat = torch.linspace(0, -0.01, 1000)
    highest = max(draw(nearly_flat, Sampling(top_p=0.6), stream, None).token for _ in range(300))
    assert 550 < highest < 600


def test_log_probabilities_ignore_temperature():
    drawn = draw(LOGITS, Sampling(temperature=0.1, top_logprobs=2), random_stream(0, 0), None)
    assert dict(drawn.alternatives) == pytest.approx({3: LOGITS[3].item(), 700: LOGITS[700].item()}, abs=1e-5)
    assert drawn.logprob == pytest.approx(LOGITS[drawn.token].item(), abs=1e-5)
