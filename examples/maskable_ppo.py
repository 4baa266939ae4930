"""Stable-Baselines3's MaskablePPO on `negotiation/Deal-v0`:  python examples/maskable_ppo.py"""

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import negotiation  # noqa: F401 (the import registers the environment)

env = gymnasium.make("negotiation/Deal-v0")
test = Monitor(gymnasium.make("negotiation/Deal-v0", split="test"))
test.reset(seed=0)
model = MaskablePPO("MlpPolicy", env, learning_rate=1e-3, n_steps=1024, batch_size=256, gamma=1, seed=0, device="cpu")

before, _ = evaluate_policy(model, test, n_eval_episodes=600, deterministic=False)
model.learn(30_000)
after, _ = evaluate_policy(model, test, n_eval_episodes=600, deterministic=False)
print(f"Mean reward on test cases: {before:.3f} before, {after:.3f} after")
