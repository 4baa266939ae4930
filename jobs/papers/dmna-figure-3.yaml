# DMNA's figure 3: how often people prefer its dialogues to four baselines'.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

table:
  name: figure-3
  of: choices
  columns: [non_repetition, coherence, empathy, persuasiveness]
  rows:
    dmna: {}
    trip: {label: TRIP, published: [0.71, 0.55, 0.55, 0.70]}
    gdp-zero: {label: GDP-Zero, published: [0.62, 0.54, 0.57, 0.65]}
    ane: {label: AnE, published: [0.57, 0.50, 0.59, 0.67]}
    icl-aif: {label: ICL-AIF, published: [0.54, 0.50, 0.60, 0.64]}
