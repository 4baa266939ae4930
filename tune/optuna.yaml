# negotiate sweep tune/optuna.yaml models.default.name=YOUR_MODEL
# Optuna over DPO's settings. The search's are few and listed, since each new pair of them is mined afresh.
task: bargain
counterpart: rules
out: runs/sweep-optuna
limit: 200
agents: [dmna-no-dpo, dmna]

data:
  generated: 1000

eval:
  quality: false

sweep:
  method: optuna
  trials: 20
  concurrent: 2
  grid:
    search.simulations: [5, 10]
    search.c_p: [0.5, 1]
  ranges:
    dpo.beta: {low: 0.03, high: 0.5, log: true}
    dpo.learning_rate: {low: 1.0e-6, high: 1.0e-4, log: true}
    reflexion.critics: {low: 0, high: 5}
