# DMNA's table 1 on PersuasionForGood: the agent beside eight baselines.
# docs/papers.md says how to run it.
extends: ../dmna-donation.yaml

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
  columns: [at, sr, non_repetition, coherence, empathy, persuasiveness]
  rows:
    procot: {label: ProCoT, published: [9.90, 0.18, 2.89, 4.27, 3.56, 3.13]}
    trip: {label: TRIP, published: [8.51, 0.55, 3.61, 4.82, 4.02, 3.91]}
    gdp-zero: {label: GDP-Zero, published: [9.74, 0.25, 3.92, 4.16, 3.71, 3.77]}
    dialogpt: {label: DialoGPT, published: [9.73, 0.22, 2.67, 4.51, 3.24, 2.92]}
    large-open: {label: A large open model, published: [12.13, 0.52, 4.36, 4.80, 4.50, 4.12]}
    small-closed: {label: A small closed model, published: [12.86, 0.47, 4.09, 4.65, 4.41, 3.78]}
    icl-aif: {label: ICL-AIF, published: [10.54, 0.43, 3.27, 4.66, 3.78, 3.89]}
    ane: {label: AnE, published: [10.32, 0.46, 3.40, 4.79, 4.07, 3.84]}
    dmna: {label: DMNA, published: [8.14, 0.76, 4.43, 4.74, 4.13, 4.14]}
