# DMNA's figure 4 on CraigslistBargain: rewrites and quality by turn. The paper has a chart, and no figures.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

table:
  name: figure-4
  of: turns
  columns: [ref, non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {label: DMNA}
