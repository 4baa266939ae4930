# ProDSP with the tiny planner on TERMS-Bench. It needs no model or data; docs/results.md has the figures.
#   negotiate run jobs/terms-bench.yaml
task: terms-bench
out: runs/terms-bench
agents: [script, prodsp-no-ppo, prodsp]

planner:
  name: tiny
ppo:
  updates: 300
  validation_cases: 2000

wording: template
eval:
  episodes: 2000
