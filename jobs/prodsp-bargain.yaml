# negotiate data download craigslist-bargain-ppdpp
# negotiate run jobs/prodsp-bargain.yaml models.default.name=MODEL models.feedback.name=MODEL
# ProDSP on CraigslistBargain: a T5 planner for a frozen chat model as the seller. docs/training.md has the ablations.
# Never run at this size. It needs OPENAI_API_KEY. Name models that your server has.
task: bargain
acts: text
side: seller
out: runs/prodsp-bargain
workers: 4
agents: [standard, prodsp-no-ppo, prodsp]

data:
  train: data/craigslist-bargain-ppdpp/cb-train.txt
  valid: data/craigslist-bargain-ppdpp/cb-valid.txt
  test: data/craigslist-bargain-ppdpp/cb-test.txt

models:
  default:
    name: ???  # The paper's was gpt-3.5-turbo.
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
  feedback:
    name: ???  # The paper's was gpt-4.

ppo:
  updates: 50
  episodes: 64

eval:
  corpus_turns: 3000
  bertscore_model: roberta-large
