"""The defaults that differ under binding acts, where a choice is one token and a dialogue costs next to nothing."""

FOR_MOVES: dict[str, object] = {
    "search.margin": 0.01,
    "dpo.beta": 0.5,
    "dpo.epochs": 5,
    "dpo.batch_size": 16,
    "dpo.accumulation": 1,
    "planner.lookahead": 1,
    "planner.epochs": 1,
    "reward.turn_cost": 0.0,
    "ppo.episodes": 128,
    "ppo.epochs": 1,
    "ppo.batch_size": 96,
    "ppo.learning_rate": 3e-3,
    "ppo.kl_weight": 0.0,
    "ppo.entropy_weight": 0.02,
}
FOR_AN_ADAPTER: dict[str, object] = {"dpo.learning_rate": 5e-4}
FOR_THE_TINY_PLANNER: dict[str, object] = {
    "ppo.updates": 150,
    "ppo.episodes": 384,
    "ppo.epochs": 2,
    "ppo.batch_size": 512,
    "ppo.learning_rate": 5e-3,
}
AGAINST_CODED_OPPONENTS: dict[str, object] = {"search.states": 2000}
SECTIONS = sorted({key.partition(".")[0] for key in FOR_MOVES})
