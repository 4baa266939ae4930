# Does ProDSP with T5 beat the tuned script? docs/results.md has the figures.
#   negotiate run jobs/evidence-ppo.yaml
#   negotiate run jobs/evidence-ppo.yaml ppo.shuffled=true out=runs/evidence-ppo-shuffled    # the control
# Choose settings with eval.split=valid, in another folder.
task: bargain
out: runs/evidence-ppo
agents: [script, prodsp-no-ppo, prodsp]

planner:
  name: google-t5/t5-small
  # For speed on a CPU.
  layers: 2

data:
  generated: 5000

wording: template
eval:
  episodes: 1000
  quality: false
