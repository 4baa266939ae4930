# negotiate sweep tune/optuna.yaml models.default.name=YOUR_MODEL
# Optuna over DPO's settings. The search's are few and listed, since each new pair of them is mined afresh.
# Critics change only the words, which the league does not read. For what they are worth, set counterpart=llm.
task: bargain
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
    dpo.beta: {low: 0.1, high: 1.0, log: true}
    dpo.learning_rate: {low: 1.0e-4, high: 1.0e-3, log: true}
    reflexion.critics: {low: 0, high: 5}
