# ProDSP's table 1: the next strategy and reply on ESConv.
# docs/papers.md says how to run it.
extends: ../prodsp-support.yaml

out: runs/prodsp-table-1

# The paper's reward: each turn's ratings and ROUGE-L, from the corpus's states. Each ablation changes one setting.
reward:
  form: paper
  rouge_weight: 1

# The table is of the corpus, so few dialogues are played.
eval:
  episodes: 20
  quality: false
  bertscore_model: null

# As large as DialoGPT-medium, and with a chat template that holds a strategy's tag.
joint:
  name: HuggingFaceTB/SmolLM2-360M-Instruct

table:
  name: table-1
  of: corpus
  columns: [accuracy, weighted_f1, bleu_1, bleu_2, bleu_3, bleu_4, rouge_l]
  rows:
    standard: {label: Standard prompting, published: [12.10, 22.19, 14.32, 4.21, 2.04, 1.37, 11.46]}
    prodsp-1:
      label: ProDSP at 1%
      agent: prodsp
      settings: {planner.fraction: 0.01}
      published: [32.92, 24.76, 19.38, 7.94, 4.36, 2.51, 14.23]
    prodsp-1-no-simulator:
      label: ProDSP at 1%, no simulator
      agent: prodsp
      settings: {planner.fraction: 0.01, reward.simulator: false}
      published: [32.34, 23.92, 17.45, 7.19, 3.78, 2.49, 13.39]
    prodsp-1-no-feedback:
      label: ProDSP at 1%, no feedback
      agent: prodsp
      settings: {planner.fraction: 0.01, reward.feedback: false}
      published: [30.34, 22.51, 18.33, 7.92, 3.65, 2.40, 13.01]
    prodsp-10:
      label: ProDSP at 10%
      agent: prodsp
      settings: {planner.fraction: 0.1}
      published: [43.57, 36.23, 23.61, 9.93, 5.82, 3.17, 21.53]
    prodsp-10-no-simulator:
      label: ProDSP at 10%, no simulator
      agent: prodsp
      settings: {planner.fraction: 0.1, reward.simulator: false}
      published: [42.81, 31.09, 20.66, 9.78, 5.31, 3.06, 21.03]
    prodsp-10-no-feedback:
      label: ProDSP at 10%, no feedback
      agent: prodsp
      settings: {planner.fraction: 0.1, reward.feedback: false}
      published: [41.63, 33.92, 21.74, 8.79, 4.47, 2.52, 20.63]
    joint: {label: DialoGPT-Joint, published: [26.03, 23.86, null, 5.00, null, null, 15.09]}
    blenderbot-joint: {label: BlenderBot-Joint, published: [29.92, 31.61, null, 5.35, null, null, 15.46]}
    misc: {label: MISC, published: [31.61, null, null, 7.31, null, 2.20, 17.91]}
    glhg: {label: GLHG, published: [null, null, 19.66, 7.57, 3.74, 2.13, 16.37]}
    multiesc: {label: MultiESC, published: [42.01, 34.01, 21.65, 9.18, 4.99, 3.09, 20.41]}
