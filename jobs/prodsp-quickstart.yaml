# negotiate run jobs/prodsp-quickstart.yaml
# ProDSP's whole chain on two cores: t5-small plans and a frozen 135M model writes. Too short to show a gain.
# For another task, add a corpus and a folder:  task=support data.train=FILE data.test=FILE out=FOLDER
task: bargain
acts: text
out: runs/prodsp-quickstart
limit: 12
agents: [standard, prodsp-no-ppo, prodsp]

# The rule-based seller and a scripted warm-up of the writer, for a task that has them.
counterpart: auto
warmup:
  source: auto
  dialogues: 70
  learning_rate: 1.5e-3

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct

generation:
  max_tokens: 32

planner:
  name: google-t5/t5-small
  epochs: 1

ppo:
  updates: 4
  episodes: 16

# A model this small rates at chance, so the reward is the outcome alone.
reward:
  feedback: false
eval:
  quality: false
  corpus_turns: 16
