# Does PPO teach? Compare prodsp with prodsp-no-ppo; docs/results.md has the figures.
#   negotiate run jobs/evidence-ppo.yaml
#   negotiate run jobs/evidence-ppo.yaml ppo.shuffled=true out=runs/evidence-ppo-shuffled    # the control
# Choose settings with eval.split=valid, in another folder.
task: bargain
acts: text
counterpart: rules
out: runs/evidence-ppo
agents: [prodsp-no-ppo, prodsp]

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    concurrency: 64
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

planner:
  name: google-t5/t5-small
  layers: 2
  max_tokens: 32
  epochs: 1
  scripted_dialogues: 400
  # The warm-up never shows the writer a plan.
  lookahead: 1

ppo:
  updates: 10
  episodes: 64
  # Ten updates are few, so they are bolder than the defaults.
  learning_rate: 1.0e-3
  kl_weight: 0.005
  gae_lambda: 0.7

# A model this small rates at chance, so the reward is the outcome alone.
reward:
  feedback: false
  # SL charges nothing for a turn. With a cost, the planner agrees a turn early.
  turn_cost: 0
eval:
  episodes: 150
  quality: false
