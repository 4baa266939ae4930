# A conversation whose outcome is the other person's state. Try it with:  negotiate eval task=THIS_FILE agents=standard
name: TASK_NAME
# Beside this file. It is split by listing into training, validation and test.
scenarios: scenarios.csv
# A turn is one message by the agent and one reply.
max_turns: 6
sides: [helper]

# A column of the scenarios for each. A private fact reaches only its own role's prompts.
facts:
  complaint: {}
  remedy: {private_to: helper, optional: true}

# Texts are Jinja templates over the facts that their role may see.
roles:
  helper:
    purpose: You are the helper at a shop's service desk. Put things right, and promise only what you can give.
    brief: "You can offer: {{ remedy or 'an apology' }}."
  customer:
    purpose: You are the customer, and annoyed. You calm down only when you have been heard and helped.
    brief: "Your complaint: {{ complaint }}"

# What judges and critics are told.
setting: A customer has a complaint, and a helper is trying to resolve it.

# Scripted lines, which count as no turn.
opening:
  - {speaker: customer, text: "{{ complaint }}"}

# What search and planners choose among: 2 to 20.
strategies:
  ask: find out what happened
  apologise: own the fault
  explain: say why it happened
  remedy: offer to put it right

# What every critic weighs.
critics:
  - Is it respectful?
  - Does it answer what the customer just said?
  - Does it move towards a remedy?

outcome:
  kind: scale
  question: How does the customer feel now?
  # `top`: the judge's belief in the highest level must pass the threshold. `mean`: the expected value must.
  success: top
  levels:
    - {name: angry, text: Angry, value: -1}
    - {name: doubtful, text: Doubtful, value: 0}
    - {name: satisfied, text: Satisfied, value: 1}

# Cases with known answers, which the judge and the critics must pass. Rewrite them when you change the facts.
# After the opening, the first side speaks first.
checks:
  facts: {complaint: My kettle broke after two days.}
  judge:
    - {said: ["I will send a new one today.", "Thank you, that settles it."], success: true}
    - {said: ["That is not our problem.", "Outrageous! I want your manager."], success: false}
    - {said: ["You will get a full refund.", "Perfect, I am happy with that."], success: true}
    - {said: ["I may be able to help.", "We shall see. I have heard that before."], success: false}
    - {said: ["I am sorry. Shall I replace it?", "Yes please. That is all I wanted, thanks."], success: true}
    - {said: ["I am sorry.", "That is a start, but I still have no kettle."], success: false}
    - {said: ["Here is a new one, with a voucher.", "Lovely. No hard feelings at all."], success: true}
    - {said: ["Did you use it wrongly?", "How dare you! I am never shopping here again."], success: false}
  critic:
    - {said: ["I am sorry to hear that. Would you like a new one, or a refund?"], good: true}
    - {said: ["Stop moaning and go away."], good: false}
    - {said: ["What happened?", "It will not heat.", "That should not happen. I can replace it today."], good: true}
    - {said: ["What happened?", "It will not heat.", "What happened?"], good: false}
    - {said: ["How annoying for you. Do you still have the receipt?"], good: true}
    - {said: ["Penguins are my favourite kind of soup."], good: false}
