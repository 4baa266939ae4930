# ProDSP with the tiny planner on TERMS-Bench. It needs no model or data; docs/results.md has the figures.
#   negotiate run jobs/terms-bench.yaml
task: terms-bench
out: runs/terms-bench
agents: [script, prodsp-no-ppo, prodsp]

planner:
  name: tiny

wording: template
eval:
  episodes: 2000
