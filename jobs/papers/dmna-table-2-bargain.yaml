# DMNA's table 2 on CraigslistBargain: how well the judge's ratings follow people's.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

table:
  name: table-2
  of: ratings
  columns: [non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {label: CraigslistBargain, published: [0.61, 0.52, 0.56, 0.67]}
