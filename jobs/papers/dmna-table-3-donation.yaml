# DMNA's table 3 on PersuasionForGood: the ablations.
# docs/papers.md says how to run it.
extends: ../dmna-donation.yaml

table:
  name: table-3
  columns: [at, sr, non_repetition, coherence, empathy, persuasiveness, ref]
  rows:
    dmna: {label: DMNA, published: [8.14, 0.76, 4.43, 4.74, 4.13, 4.14, 3.24]}
    dmna-no-dpo: {label: Without DPO, published: [9.51, 0.66, 3.87, 4.73, 4.01, 4.15, 5.32]}
    dmna-no-reflexion: {label: Without reflexion, published: [8.72, 0.67, 4.31, 4.76, 3.92, 3.92, null]}
    dmna-one-critic: {label: With one critic, published: [9.20, 0.70, 4.36, 4.77, 3.95, 4.06, 5.66]}
