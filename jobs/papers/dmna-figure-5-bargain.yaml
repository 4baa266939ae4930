# DMNA's figure 5 on CraigslistBargain: rewrites and quality by trait and by style. The paper has a chart, and no figures.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

table:
  name: figure-5
  of: personas
  columns: [ref, non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {label: DMNA}
