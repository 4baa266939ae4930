# make quickstart, or: negotiate run jobs/quickstart.yaml
# The whole chain on two cores: a 135M buyer against the rule-based seller. Too short to show a gain.
task: bargain
acts: text
counterpart: rules
out: runs/quickstart
limit: 20
agents: [standard, dmna-no-dpo, dmna]

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct

# More listings than the 60 that ship, so that the model learns to read prices instead of remembering them.
data:
  generated: 200

generation:
  max_tokens: 32

# The stock model does not keep to its role. Scripted dialogues teach it the format.
warmup:
  source: scripted
  dialogues: 70
  learning_rate: 1.5e-3

search:
  simulations: 4

dpo:
  epochs: 1
  learning_rate: 2.0e-4
  accumulation: 2

# A model this small is at chance as a critic and as a judge.
reflexion:
  critics: 0
eval:
  quality: false
