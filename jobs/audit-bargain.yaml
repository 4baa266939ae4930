# negotiate data download craigslist-bargain
# negotiate audit jobs/audit-bargain.yaml
# The judge against the true outcomes of 838 human dialogues. docs/results.md has this model's figures.
task: bargain
out: runs/audit-bargain

data:
  test: data/craigslist-bargain/test.json

models:
  default:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
