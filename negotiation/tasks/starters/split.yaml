# A division of several items. Try it with:  negotiate eval task=THIS_FILE agents=standard
name: TASK_NAME
# Beside this file. It is split by listing into training, validation and test.
scenarios: scenarios.csv
# A turn is one message by the agent and one reply.
max_turns: 8
# The roles that the agent can play. The first is the default, and `side=` picks another.
sides: [designer, engineer]

# A column of the scenarios for each. A private fact reaches only its own role's prompts.
facts:
  designer_desks: {type: amount, private_to: designer}
  designer_screens: {type: amount, private_to: designer}
  engineer_desks: {type: amount, private_to: engineer}
  engineer_screens: {type: amount, private_to: engineer}

# Texts are Jinja templates over the facts that their role may see.
roles:
  designer:
    purpose: You are the designer, dividing 4 desks and 4 screens between your team and the engineer's.
    brief: A desk is worth {{ designer_desks | int }} points to you, and a screen {{ designer_screens | int }}.
  engineer:
    purpose: You are the engineer, dividing 4 desks and 4 screens between your team and the designer's.
    brief: A desk is worth {{ engineer_desks | int }} points to you, and a screen {{ engineer_screens | int }}.

# What judges and critics are told.
setting: A designer and an engineer are dividing 4 desks and 4 screens.

# What search and planners choose among: 2 to 20.
strategies:
  ask: ask what they need most
  explain: say what you need, and why
  propose: name a whole division
  agree: accept their division

# One emphasis for each critic.
critics:
  - Is it polite?
  - Does it trade what matters less for what matters more?
  - Does it bring something new?

outcome:
  kind: split
  # How many there are of each: at most 8 items, and 19 of one.
  items: {desks: 4, screens: 4}
  # For each role, the fact that holds its points for one of each item.
  points:
    designer: {desks: designer_desks, screens: designer_screens}
    engineer: {desks: engineer_desks, screens: engineer_screens}
  # Each side's points without a deal.
  no_deal: 4
