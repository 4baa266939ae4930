# Does DMNA beat the tuned script? docs/results.md has the figures.
#   negotiate run jobs/evidence-dpo.yaml
#   negotiate run jobs/evidence-dpo.yaml dpo.shuffled=true out=runs/evidence-dpo-shuffled    # the control
# Choose settings with eval.split=valid, in another folder.
task: bargain
out: runs/evidence-dpo
agents: [script, dmna-no-dpo, dmna]
train_against: league
rounds: 3

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  generated: 5000

# The league reads no words.
wording: template
# A model this small is at chance as a critic.
reflexion:
  critics: 0
eval:
  episodes: 1000
  quality: false
