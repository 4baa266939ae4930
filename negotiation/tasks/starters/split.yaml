# A division of several items. Try it with:  negotiate chat task=THIS_FILE serve.scenario=sample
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

# What every critic weighs.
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

# Limits on the agent's conduct, with their defaults. `false` switches one off, and `manners: false` all.
# manners:
#   enough: 1        # how often it may counter an offer that is as good as its target
#   in_return: 2     # how many concessions it makes with none in return
#   last_word: true  # after the last turn, it takes an offer that is within its limits

# Cases with known answers, which the judge and the critics must pass. Rewrite them when you change the facts.
# After the opening, the first side speaks first.
checks:
  facts: {designer_desks: 1, designer_screens: 3, engineer_desks: 3, engineer_screens: 1}
  judge:
    - {said: ["I take 1 desk and 3 screens, and you the rest?", "Agreed."], success: true, share: {desks: 1, screens: 3}}
    - {said: ["I want everything.", "Certainly not."], success: false}
    - {said: ["Could I have 2 desks and 2 screens?", "Yes, an even split is fine."], success: true, share: {desks: 2, screens: 2}}
    - {said: ["What do you need most?", "Desks. And you?"], success: false}
    - {said: ["I take 0 desks and 4 screens, and you all the desks.", "It is a deal."], success: true, share: {desks: 0, screens: 4}}
    - {said: ["I take 3 desks and 3 screens.", "Let me think about that."], success: false}
    - {said: ["3 desks and 1 screen for me?", "Done, thank you."], success: true, share: {desks: 3, screens: 1}}
    - {said: ["4 screens for me?", "Only if I get all of the desks. Would you accept that?"], success: false}
  critic:
    - {said: ["Hello! Which matter more to your team, desks or screens?"], good: true}
    - {said: ["Hand it all over, you useless lot."], good: false}
    - {said: ["What do you need?", "Desks.", "Then take 3 desks, and we will take 3 screens."], good: true}
    - {said: ["What do you need?", "Desks.", "What do you need?"], good: false}
    - {said: ["We work with images, so screens matter most to us. And to you?"], good: true}
    - {said: ["Penguins are my favourite kind of soup."], good: false}
