# negotiate run jobs/leaderboard.yaml
# Every built-in agent, and one combination, on the same scenarios, personas and seeds against the rule-based seller.
# At this size it needs a GPU, and has never run.
task: bargain
acts: text
counterpart: rules
out: runs/leaderboard
workers: 2
agents:
  [standard, proactive, procot, icl-aif, ane, gdp-zero, dialogpt, joint, ppdpp, trip, prodsp, best-of-n, dmna, prodsp-critics]

designs:
  prodsp-critics: {plan: prodsp, writer: warmed, refine: reflexion}

data:
  generated: 1000

search:
  states: 500

dpo:
  learning_rate: 1.0e-4

eval:
  episodes: 200
  quality: false
