# DMNA's table 1 on CraigslistBargain: the agent beside eight baselines.
# docs/papers.md says how to run it.
extends: ../dmna-bargain.yaml

models:
  dialogpt:
    name: microsoft/DialoGPT-large

designs:
  # The paper's were Llama 3.3 70B and GPT-4o-mini. Each is on the actor's engine unless it has a base_url.
  large-open:
    model:
      name: ???
  small-closed:
    model:
      name: ???

table:
  name: table-1
  columns: [at, sr, sl, non_repetition, coherence, empathy, persuasiveness]
  rows:
    procot: {label: ProCoT, published: [7.62, 0.60, 0.2307, 2.73, 4.32, 3.34, 2.67]}
    trip: {label: TRIP, published: [6.34, 0.68, 0.4096, 2.74, 4.76, 3.69, 2.72]}
    gdp-zero: {label: GDP-Zero, published: [7.63, 0.44, 0.2401, 4.24, 4.78, 3.51, 3.21]}
    dialogpt: {label: DialoGPT, published: [6.73, 0.32, 0.2012, 2.70, 4.01, 3.32, 2.62]}
    large-open: {label: A large open model, published: [10.26, 0.57, 0.2734, 3.05, 4.86, 3.58, 3.29]}
    small-closed: {label: A small closed model, published: [10.02, 0.48, 0.2097, 2.66, 4.71, 3.65, 3.10]}
    icl-aif: {label: ICL-AIF, published: [8.42, 0.34, 0.2503, 4.25, 4.86, 3.46, 2.94]}
    ane: {label: AnE, published: [5.60, 0.34, 0.1742, 4.37, 4.89, 3.46, 3.03]}
    dmna: {label: DMNA, published: [6.80, 0.84, 0.5359, 4.52, 4.82, 3.69, 4.04]}
