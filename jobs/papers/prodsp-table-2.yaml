# ProDSP's table 2: the next strategy and reply on CraigslistBargain.
# docs/papers.md says how to run it.
extends: ../prodsp-bargain.yaml

out: runs/prodsp-table-2

# The paper's reward: each turn's ratings and ROUGE-L, from the corpus's states. Each ablation changes one setting.
reward:
  form: paper
  rouge_weight: 1

# The table is of the corpus, so few dialogues are played.
eval:
  episodes: 20
  quality: false

table:
  name: table-2
  of: corpus
  columns: [macro_f1, macro_auc, bleu_4, bert_score_rescaled]
  rows:
    proactive: {label: Proactive, published: [13.7, 50.9, 3.9, 2.9]}
    procot: {label: ProCoT, published: [15.1, 55.5, 3.9, 1.6]}
    prodsp-1:
      label: ProDSP at 1%
      agent: prodsp
      settings: {planner.fraction: 0.01}
      published: [22.1, 56.3, 10.5, 12.0]
    prodsp-1-no-simulator:
      label: ProDSP at 1%, no simulator
      agent: prodsp
      settings: {planner.fraction: 0.01, reward.simulator: false}
      published: [20.4, 55.7, 8.9, 11.6]
    prodsp-1-no-feedback:
      label: ProDSP at 1%, no feedback
      agent: prodsp
      settings: {planner.fraction: 0.01, reward.feedback: false}
      published: [19.8, 53.1, 8.2, 9.7]
    prodsp-10:
      label: ProDSP at 10%
      agent: prodsp
      settings: {planner.fraction: 0.1}
      published: [28.5, 68.7, 18.6, 19.3]
    prodsp-10-no-simulator:
      label: ProDSP at 10%, no simulator
      agent: prodsp
      settings: {planner.fraction: 0.1, reward.simulator: false}
      published: [19.8, 67.2, 15.7, 19.5]
    prodsp-10-no-feedback:
      label: ProDSP at 10%, no feedback
      agent: prodsp
      settings: {planner.fraction: 0.1, reward.feedback: false}
      published: [25.2, 65.1, 14.5, 18.7]
    fehed: {label: FeHED, published: [17.6, 55.8, 23.7, 27.0]}
    dialograph: {label: DialoGraph, published: [26.1, 68.1, 24.7, 28.1]}
