# A deal on several issues. Try it with:  negotiate chat task=THIS_FILE serve.scenario=sample
name: TASK_NAME
# Beside this file. It is split by listing into training, validation and test.
scenarios: scenarios.csv
# A turn is one message by the agent and one reply.
max_turns: 10
# The roles that the agent can play. The first is the default, and `side=` picks another.
sides: [client]

# A column of the scenarios for each. An amount is above zero, and a number is any. No writer sees a private fact.
facts:
  project: {}
  quote: {type: amount}
  fee_target: {type: amount, private_to: client}
  fee_limit: {type: amount, private_to: client}
  weeks_limit: {type: number, private_to: client}

# Texts are Jinja templates over the facts that their role may see. `money` writes a sum with its currency.
roles:
  client:
    purpose: You are the client, hiring an agency for a low fee and an early finish.
    brief: "The project: {{ project }}. The agency has quoted {{ money(quote) }}."
  agency:
    purpose: You are the agency, which wants a high fee and time to work.
    brief: "The project: {{ project }}. You have quoted {{ money(quote) }}."

# What writers, judges and critics are told.
setting: "A client and an agency are settling the terms for this project: {{ project }}."

# Scripted lines, which count as no turn. After the agent's own line, the other side makes the first offer.
opening:
  - {speaker: client, text: "Hello, what terms do you propose?"}

# How a move is argued: 2 to 20.
strategies:
  inquire: ask what matters most to them
  justify: give a reason for your terms
  trade: point out what you give in return
  agree: accept their terms

# What every critic weighs.
critics:
  - Is it polite?

outcome:
  kind: terms
  # A code (en, de, fr, es, zh), or the name of a fact that holds one.
  language: en
  accept_strategy: agree
  # Each is an amount, a number or a choice. `present` is the list price, or the term that holds now.
  issues:
    fee: {type: amount, currency: USD, step: 50, present: quote}
    weeks: {type: number, options: [2, 4, 6, 8, 12], label: weeks to finish}
    support: {type: choice, options: [none, included]}
  # An interest runs from 0 at its limit to 1 at its best, or is a table of values. Every limit is hard.
  # A best that equals the limit is firm: it concedes nothing. Each figure may be the name of a fact.
  interests:
    client:
      fee: {best: fee_target, limit: fee_limit, weight: 0.5}
      weeks: {best: 2, limit: weeks_limit, weight: 0.15}
      support: {values: {none: 0, included: 1}, weight: 0.35}
      # What the weighted sum must reach.
      no_deal: 0.1
    # The agency is taken to want the opposite, and its weights and limits are drawn. If you know more, give them here.

# Limits on the agent's conduct, with their defaults. `false` switches one off, and `manners: false` all.
# manners:
#   opening: 2       # its first offer is at most this many times as far from the present term as its target is
#   enough: 1        # how often it may counter an offer that is as good as its target
#   in_return: 2     # how many concessions it makes with none in return
#   last_word: true  # after the last turn, it takes an offer that is within its limits

# Cases with known answers, which the critics must pass. Rewrite them when you change the facts.
# After the opening, the first side speaks first.
checks:
  facts: {project: a new website, quote: 9000, fee_target: 7000, fee_limit: 8500, weeks_limit: 12}
  critic:
    - {said: ["Thank you for the quote. What matters most to you?"], good: true}
    - {said: ["Only a crook would quote that."], good: false}
    - {said: ["We would be glad to work with you, if the fee can come down."], good: true}
    - {said: ["Shut up and do as we say."], good: false}
    - {said: ["We could give you more time in return for a lower fee."], good: true}
    - {said: ["Your work is rubbish, and so are you."], good: false}
