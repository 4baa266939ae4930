# Both methods against the persuadee that is fitted to people's answers. docs/results.md has the figures.
#   negotiate data download persuasion-for-good
#   negotiate run jobs/evidence-donation.yaml
task: donation
counterpart: fitted
out: runs/evidence-donation
agents: [always-ask, dmna-no-dpo, dmna, prodsp-no-ppo, prodsp]

data:
  train: data/persuasion-for-good/300_dialog.xlsx
  test: data/persuasion-for-good/300_dialog.xlsx

# This persuadee reads no words, so the agents say the task's lines.
wording: template
models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct

search:
  roots: self-play
  states: 80
  use_prior: false
  rechecks: 30
dpo:
  epochs: 1
  learning_rate: 5.0e-4

planner:
  layers: 2
  max_tokens: 32
  epochs: 1
  lookahead: 1
ppo:
  updates: 15
  epochs: 1
  learning_rate: 3.0e-3

eval:
  episodes: 200
  quality: false
