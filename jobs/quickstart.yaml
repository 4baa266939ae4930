# make quickstart, or: negotiate run jobs/quickstart.yaml
# Both methods on two cores: a 135M buyer by DMNA and the tiny planner by ProDSP, against the league.
task: bargain
out: runs/quickstart
agents: [random, script, dmna-no-dpo, dmna, prodsp]
# The script is tuned on the same opponents.
train_against: league

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
planner:
  name: tiny

data:
  generated: 1000

search:
  states: 600
# A small model learns more from many small steps.
dpo:
  batch_size: 8
  epochs: 6

# The league reads no words, so the model writes only those of the dialogue that is printed.
wording: template
eval:
  episodes: 200
  quality: false
  show: prodsp
# A model this small is at chance as a critic.
reflexion:
  critics: 0
