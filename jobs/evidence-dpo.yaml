# Does DPO teach? Compare dmna with dmna-no-dpo; docs/results.md has the figures.
#   negotiate run jobs/evidence-dpo.yaml
#   negotiate run jobs/evidence-dpo.yaml dpo.shuffled=true out=runs/evidence-dpo-shuffled    # the control
# Choose settings with eval.split=valid, in another folder.
task: bargain
acts: text
counterpart: rules
out: runs/evidence-dpo
agents: [dmna-no-dpo, dmna]

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    concurrency: 64
in_flight: 48
engine:
  max_batch: 64
  cache_tokens: 40000

data:
  generated: 1000

generation:
  max_tokens: 24

warmup:
  source: scripted
  dialogues: 160
  learning_rate: 1.5e-3

search:
  states: 100
  replies: 10
  temperature: 0.8
  # Small talk costs a perfect player nothing, but this model does not make up for it later.
  lasting_bids: false
  # These pairs are ranked by the rechecks alone, so a deeper tree would only add time.
  simulations: 0

dpo:
  epochs: 1
  beta: 0.5
  learning_rate: 3.0e-4
  accumulation: 2

# A model this small is at chance as a critic and as a judge.
reflexion:
  critics: 0
eval:
  episodes: 150
  quality: false
