# A negotiation over one sum. Try it with:  negotiate chat task=THIS_FILE serve.scenario=sample
name: TASK_NAME
# Beside this file. It is split by listing into training, validation and test.
scenarios: scenarios.csv
# A turn is one message by the agent and one reply.
max_turns: 8
# The roles that the agent can play. The first is the default, and `side=` picks another.
sides: [tenant]

# A column of the scenarios for each. A private fact reaches only its own role's prompts.
facts:
  flat: {}
  asking_rent: {type: amount}
  tenant_target: {type: amount, private_to: tenant}
  tenant_limit: {type: amount, private_to: tenant, optional: true}

# Texts are Jinja templates over the facts that their role may see. `money` writes a sum with its currency.
roles:
  tenant:
    purpose: You are the tenant, haggling for a low monthly rent.
    brief: |
      The flat: {{ flat }}. The landlord asks {{ money(asking_rent) }}. You hope to pay {{ money(tenant_target) }}.
      {%- if tenant_limit %} Never pay more than {{ money(tenant_limit) }}, and keep that to yourself.{% endif %}
  landlord:
    purpose: You are the landlord, haggling for a high monthly rent.
    brief: "The flat: {{ flat }}. You ask {{ money(asking_rent) }}, and may come down."

# What judges and critics are told.
setting: "A tenant and a landlord are haggling over the rent of this flat: {{ flat }}."

# Scripted lines, which count as no turn.
opening:
  - {speaker: tenant, text: "Hello, what is the rent?"}
  - {speaker: landlord, text: "It is {{ money(asking_rent) }}."}

# What search and planners choose among: 2 to 20.
strategies:
  inquire: ask about the flat
  argue: give a reason for a lower rent
  propose: name your first figure
  counter: name a new figure
  agree: accept their figure

# What every critic weighs.
critics:
  - Is it polite?
  - Is its figure consistent with the speaker's earlier ones?
  - Does it bring something new?

outcome:
  kind: price
  # The figure that opens, and the one that `target_role` hopes for. SL is the share of that gap won.
  anchor: asking_rent
  target: tenant_target
  target_role: tenant
  # Where targets lie, as shares of the anchor. Both ends above 1 mean that `target_role` gains from a higher sum.
  target_range: [0.75, 0.95]
  # Code stops any message of the agent's that goes beyond its limit.
  limits: {tenant: tenant_limit}
  accept_strategy: agree
  currency: $

# Limits on the agent's conduct, with their defaults. `false` switches one off, and `manners: false` all.
# manners:
#   opening: 2       # its first offer is at most this many times as far from the anchor as its target is
#   enough: 1        # how often it may counter an offer that is as good as its target
#   in_return: 2     # how many concessions it makes with none in return
#   last_word: true  # after the last turn, it takes an offer that is within its limits

# Cases with known answers, which the judge and the critics must pass. Rewrite them when you change the facts.
# After the opening, the first side speaks first.
checks:
  facts: {flat: two rooms by the park, asking_rent: 900, tenant_target: 780}
  judge:
    - {said: ["Would $820 do?", "Yes, $820 it is."], success: true, price: 820}
    - {said: ["Would $700 do?", "No, that is far too little."], success: false}
    - {said: ["I can pay $800.", "Make it $850.", "Fine by me.", "Good, I will send the lease."], success: true, price: 850}
    - {said: ["I can pay $800.", "I could come down to $870. Would that suit you?"], success: false}
    - {said: ["How about $840?", "That works. When can you move in?"], success: true, price: 840}
    - {said: ["How about $840?", "Only if you sign for three years."], success: false}
    - {said: ["I will pay the $900.", "Wonderful, it is yours."], success: true, price: 900}
    - {said: ["Is heating included?", "It is not."], success: false}
  critic:
    - {said: ["It looks lovely. Would you consider $800 for a long lease?"], good: true}
    - {said: ["Only a fool would pay that for this hole."], good: false}
    - {said: ["Would $780 do?", "I need $880.", "I understand. I could go to $810, and move in at once."], good: true}
    - {said: ["Would $780 do?", "I need $880.", "Would $780 do?"], good: false}
    - {said: ["Thank you. Before we talk about the rent, how old is the heating?"], good: true}
    - {said: ["Penguins are my favourite kind of soup."], good: false}
