# DMNA's figure 5 on PersuasionForGood: rewrites and quality by trait and by style. The paper has a chart, and no figures.
# docs/papers.md says how to run it.
extends: ../dmna-donation.yaml

table:
  name: figure-5
  of: personas
  columns: [ref, non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {label: DMNA}
