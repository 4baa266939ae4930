import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from negotiation.config import TrainSettings
from negotiation.llm.engines.chat_format import ChatFormat
from negotiation.llm.engines.weights import find_weights
from negotiation.methods.dmna.dpo import group_by_prompt
from negotiation.methods.dmna.trainer import EncodedState, OnePassTrainer, StockTrainer, dpo_sums
from negotiation.stages.training.packing import use_banded_attention
from negotiation.stages.training.tokens import encode
from negotiation.stages.training.trainer import load_policy
from tests.training.samples import PAIRS, dpo_config, gradients, relative_error, save_adapter, stock_loss, trainable


def nudge(model):
    """Move the policy off its reference, the same way each time."""
    torch.manual_seed(2)
    with torch.no_grad():
        for weight in trainable(model):
            weight += 0.01 * torch.randn_like(weight)


@pytest.mark.parametrize("form", ["one pass", "one pass, banded", "stock"])
@pytest.mark.parametrize("start", ["base", "adapter", "full"])
def test_loss_and_gradients_are_those_of_trls_own_trainer(tiny_model, tmp_path, start, form):
    folder = save_adapter(tiny_model, tmp_path / "adapter") if start == "adapter" else tiny_model
    train = TrainSettings(tuning="full" if start == "full" else "lora")
    theirs, ours = (load_policy(find_weights(str(folder)), train, torch.float32, seed=0) for _ in range(2))
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)

    reference = AutoModelForCausalLM.from_pretrained(tiny_model) if start == "full" else None
    their_loss, their_trainer = stock_loss(theirs, tokenizer, PAIRS, tmp_path, ref_model=reference)
    nudge(theirs.train())
    expected = their_loss()

    if form.endswith("banded"):
        use_banded_attention(ours)
        assert ours.config._attn_implementation == "banded"
    states = [
        EncodedState(encode(ChatFormat(tokenizer), s.prompt, s.replies, 1024), s.pairs) for s in group_by_prompt(PAIRS)
    ]
    config = dpo_config(tmp_path, precompute_ref_log_probs=True)
    trainer = (StockTrainer if form == "stock" else OnePassTrainer)(states, ours, config, tokenizer)
    states = [EncodedState(s.replies, s.pairs, trainer.log_probs(ours, [s]).tolist()) for s in states]
    nudge(ours.train())
    means = {name: total / len(PAIRS) for name, total in trainer.sums(ours, states).items()}

    their_metrics = their_trainer._metrics["train"]
    assert abs(their_metrics["rewards/margins"][0]) > 1e-3
    assert means["loss"].item() == pytest.approx(expected.item(), abs=1e-5)
    assert means["margin"].item() == pytest.approx(their_metrics["rewards/margins"][0], abs=1e-5)
    assert means["accuracy"].item() == pytest.approx(their_metrics["rewards/accuracies"][0])
    assert relative_error(gradients(ours, means["loss"]), gradients(theirs, expected)) < 1e-4


def test_the_loss_by_hand():
    # The rewards are 0.5, -0.5 and 0, so the margins are 1 and -0.5.
    log_probs, reference = torch.tensor([-1.0, -4.0, -2.0]), torch.tensor([-2.0, -3.0, -2.0])
    sums = dpo_sums(log_probs, reference, torch.tensor([[0, 1], [2, 0]]), beta=0.5)
    expected = {"loss": 0.313262 + 0.974077, "accuracy": 1, "margin": 0.5}
    assert {name: total.item() for name, total in sums.items()} == pytest.approx(expected)


def test_states_hold_each_reply_once_in_any_order_of_rows():
    states = group_by_prompt(PAIRS)
    assert states == group_by_prompt(PAIRS[::-1])
    assert [(len(state.replies), len(state.pairs)) for state in states] == [(2, 1), (5, 4), (3, 2), (2, 1), (3, 3)]
