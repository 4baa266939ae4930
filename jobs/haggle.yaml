# negotiate run jobs/haggle.yaml
# The tiny planner for both seats of `haggle`, from the generalist. It needs no model or data, and takes minutes.
# In a program:  Negotiator(out="runs/haggle", agent="prodsp", side="first", facts={...})
task: haggle
side: both
out: runs/haggle
agents: [script, generalist, prodsp]

planner:
  name: tiny
# Two thirds rule players, and one third its own earlier weights. The league is only the test.
train_against: crowd+crowd+earlier
validate_against: crowd+crowd+generalist
ppo:
  updates: 200
  validation_cases: 3000

wording: template
eval:
  episodes: 1000
