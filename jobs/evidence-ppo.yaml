# Does PPO teach? Compare prodsp with prodsp-no-ppo. It has never run, and its rates are untuned.
#   negotiate run jobs/evidence-ppo.yaml
#   negotiate run jobs/evidence-ppo.yaml ppo.shuffled=true out=runs/evidence-ppo-shuffled    # the control
# Choose settings with eval.split=valid, in another folder.
task: bargain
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
  updates: 12
  episodes: 64

# A model this small rates at chance, so the reward is the outcome alone.
reward:
  feedback: false
eval:
  episodes: 150
  quality: false
