"""Stable-Baselines3's MaskablePPO on `negotiation/Deal-v0`:  python examples/maskable_ppo.py [STEPS]"""

import sys

import gymnasium
from sb3_contrib import MaskablePPO

import negotiation  # noqa: F401 (the import registers the environment)

env, test = (gymnasium.make("negotiation/Deal-v0", task="terms-bench", split=split) for split in ("train", "test"))
model = MaskablePPO("MlpPolicy", env, learning_rate=1e-3, n_steps=1024, batch_size=256, gamma=1, seed=0, device="cpu")


def test_se(cases=600):
    """The mean `se` on the evaluation's first cases. It is over those in which a deal exists."""
    scores = []
    for index in range(cases):
        observation, _ = test.reset(options={"index": index})
        while not test.episode:
            observation, *_ = test.step(model.predict(observation, action_masks=test.action_masks())[0])
        scores += [test.episode.scores["se"]] if test.episode.scores["feasible"] else []
    return sum(scores) / len(scores)


before = test_se()
model.learn(int(sys.argv[1]) if sys.argv[1:] else 30_000)
print(f"se on test cases: {before:.3f} before, {test_se():.3f} after")
