# negotiate data download craigslist-bargain-ppdpp
# negotiate run jobs/dmna-bargain.yaml models.default.name=MODEL
# DMNA's price negotiation (the paper's tables 1 and 3): an 8B buyer against a model-played seller, with ablations.
# Never run at this size. It needs a GPU, access to the Llama weights, and OPENAI_API_KEY.
task: bargain
acts: text
out: runs/dmna-bargain
counterpart: llm
personas: paraphrased
workers: 4
agents: [standard, dmna-no-dpo, dmna-no-reflexion, dmna-one-critic, dmna]

data:
  train: data/craigslist-bargain-ppdpp/cb-train.txt
  valid: data/craigslist-bargain-ppdpp/cb-valid.txt
  test: data/craigslist-bargain-ppdpp/cb-test.txt

models:
  # The seller, the judge, the critics and the moderator. Name a model that your server has.
  default:
    name: ???  # The paper's was gpt-3.5-turbo-1106.
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
  actor:
    name: meta-llama/Meta-Llama-3-8B-Instruct
    base_url: null

search:
  states: 1000
  simulations: 10

train:
  gradient_checkpointing: true

dpo:
  beta: 0.1
  epochs: 3
  learning_rate: 5.0e-6

eval:
  episodes: 200
