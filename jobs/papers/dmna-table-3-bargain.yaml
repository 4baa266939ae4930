# DMNA's table 3 on CraigslistBargain: the ablations.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

table:
  name: table-3
  columns: [at, sr, sl, non_repetition, coherence, empathy, persuasiveness, ref]
  rows:
    dmna: {label: DMNA, published: [6.80, 0.84, 0.5359, 4.52, 4.82, 3.69, 4.04, 22.06]}
    dmna-no-dpo: {label: Without DPO, published: [10.68, 0.42, 0.2524, 3.57, 4.11, 3.46, 3.50, 24]}
    dmna-no-reflexion: {label: Without reflexion, published: [10.72, 0.40, 0.2303, 3.00, 3.53, 2.96, 2.69, null]}
    dmna-one-critic: {label: With one critic, published: [9.80, 0.58, 0.4048, 3.48, 3.98, 3.59, 3.40, 30.3]}
