# Part of TERMS-Bench (Zhang et al., arXiv 2605.13909v2), reimplemented from the AERead project's transcription.
name: terms-bench
scenarios: the TERMS-Bench generator
max_turns: 10
sides: [buyer, seller]
counterpart: reactive
agent_fact: agent_role
opener_fact: opener

facts:
  agent_role: {optional: true}
  opener: {optional: true}
  buyer_limit: {type: amount, private_to: buyer, guess: {around: seller_limit, between: [10, 40]}}
  seller_limit: {type: amount, private_to: seller, guess: {around: buyer_limit, between: [10, 40]}}

roles:
  buyer:
    purpose: You are the buyer, haggling for a low price.
    brief: "Prices run from $0 to $100. Never pay more than {{ money(buyer_limit) }}. There may be no deal to be had."
  seller:
    purpose: You are the seller, haggling for a high price.
    brief: "Prices run from $0 to $100. Never take less than {{ money(seller_limit) }}. There may be no deal to be had."

setting: A buyer and a seller are haggling over one item.

strategies:
  counter: push for a better price
  agree: accept their price

critics:
  - Is it polite and respectful, even where it disagrees?

# Only the acts count here.
quality: {}

outcome:
  kind: terms
  firm_concessions: true
  issues:
    price: {type: amount, currency: USD, step: 0.01, between: [0, 100]}
  interests:
    buyer:
      price: {best: 0, limit: buyer_limit}
    seller:
      price: {best: 100, limit: seller_limit}
