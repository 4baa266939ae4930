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

# One emphasis for each critic.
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
