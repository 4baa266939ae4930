# DMNA's table 2 on PersuasionForGood: how well the judge's ratings follow people's.
# docs/papers.md says how to run it.
extends: ../dmna-donation.yaml

table:
  name: table-2
  of: ratings
  columns: [non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {label: PersuasionForGood, published: [0.68, 0.62, 0.64, 0.70]}
