# Does reflexion help? Compare SL and repeated messages without critics, with them, and with best-of-n.
# docs/results.md has the figures.
#   negotiate run jobs/evidence-reflexion.yaml
# One rewrite and few episodes, since a vote of the 1.7B model takes seconds on two cores.
task: bargain
acts: text
counterpart: rules
out: runs/evidence-reflexion
agents: [plain, reflecting, best-of]

designs:
  plain: {plan: prompt, writer: warmed}
  reflecting: {plan: prompt, writer: warmed, refine: reflexion}
  best-of: {plan: prompt, writer: warmed, refine: best-of-n}

models:
  default:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
  critic:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
engine:
  max_batch: 16
  cache_tokens: 6000
in_flight: 12

data:
  generated: 1000

generation:
  max_tokens: 24

warmup:
  source: scripted
  dialogues: 160
  learning_rate: 1.5e-3

reflexion:
  rounds: 1
  # Reflexion also chooses between two drafts at most.
  best_of: 2
eval:
  episodes: 24
  quality: false
