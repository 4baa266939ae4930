"""TRL's stock GRPOTrainer on `negotiation.Env`:  python examples/grpo.py [MODEL] [STEPS] [TEST_CASES]

A completion is one letter, which names a move. It is paid what the episode earns when a plain rule plays the rest.
"""

import random
import sys
import tempfile
from statistics import fmean, stdev

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from negotiation import Env, load_settings

name, steps, cases = [*sys.argv[1:], *["HuggingFaceTB/SmolLM2-135M-Instruct", "150", "200"][len(sys.argv) - 1 :]]
settings = load_settings(None, ["data.generated=1000"])
env, test = Env(settings), Env(settings, "test")
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
letters = tokenizer.convert_tokens_to_ids(list("ABCDEFGHIJK"))


def plain_rule(turn, info):
    return "accept" if turn >= 7 and "accept" in info["menu"] else "offer-20"


def played(env, index, choose):
    """The prompt and move of each turn, and the reward."""
    (observation, info), turns, is_over = env.reset(options={"index": index}), [], False
    while not is_over:
        turns.append((observation["prompt"], move := choose(len(turns), observation, info)))
        observation, reward, terminated, truncated, info = env.step(move)
        is_over = terminated or truncated
    return turns, reward


def state(index):
    """A turn of a dialogue in which it concedes at a pace of its own, so that late turns are met too."""
    pace = random.Random(index).choice(env.moves[:5])
    turns, _ = played(env, index, lambda *_: pace)
    turn = random.Random(-index).randrange(len(turns))
    return {"prompt": turns[turn][0], "index": index, "before": [move for _, move in turns[:turn]]}


def earned(completions, index, before, **_):
    def choosing(moves):
        return lambda turn, _, info: moves[turn] if turn < len(moves) else plain_rule(turn, info)

    return [
        played(env, case, choosing([*own, letter]))[1]
        for letter, case, own in zip(completions, index, before, strict=True)
    ]


@torch.no_grad()
def likeliest(turn, observation, info):
    scores = model(**tokenizer(observation["prompt"], return_tensors="pt").to(model.device)).logits[0, -1, letters]
    return int(scores.cpu().masked_fill(torch.tensor(observation["action_mask"]) == 0, -torch.inf).argmax())


def rewards(choose):
    return [played(test, index, choose)[1] for index in range(int(cases))]


before = rewards(likeliest)
with tempfile.TemporaryDirectory() as folder:
    config = GRPOConfig(
        folder,
        max_steps=int(steps),
        learning_rate=3e-4,
        per_device_train_batch_size=16,
        num_generations=4,
        max_completion_length=1,
        temperature=1.5,
        scale_rewards="batch",
        generation_kwargs={"suppress_tokens": sorted(set(range(len(tokenizer))) - set(letters))},
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
    )
    states, adapter = Dataset.from_list([state(index) for index in range(4 * int(steps))]), LoraConfig(r=16)
    GRPOTrainer(model, earned, config, states, processing_class=tokenizer, peft_config=adapter).train()
model.eval()
after, rule = rewards(likeliest), rewards(lambda turn, _, info: plain_rule(turn, info))
gains = [new - old for old, new in zip(before, after, strict=True)]
print(
    f"Reward on {cases} test cases: {fmean(before):.3f} before, {fmean(after):.3f} after, {fmean(rule):.3f} by the rule"
)
print(f"Gain: {fmean(gains):+.3f} ± {1.96 * stdev(gains) / len(gains) ** 0.5:.3f}")
env.close(), test.close()
