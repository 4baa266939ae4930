# negotiate run task=examples/campsite/task.yaml out=runs/campsite
# CaSiNo's setting (Chawla et al., NAACL 2021, CC BY 4.0). The scenarios beside this file are invented. For the corpus,
# add:  data.train=casino_train.json data.test=casino_test.json
name: campsite
scenarios: scenarios.csv
max_turns: 8
sides: [camper, neighbour]

facts:
  camper_food: {type: amount, private_to: camper}
  camper_water: {type: amount, private_to: camper}
  camper_firewood: {type: amount, private_to: camper}
  camper_reasons: {private_to: camper, optional: true}
  neighbour_food: {type: amount, private_to: neighbour}
  neighbour_water: {type: amount, private_to: neighbour}
  neighbour_firewood: {type: amount, private_to: neighbour}
  neighbour_reasons: {private_to: neighbour, optional: true}

roles:
  camper:
    purpose: You are the camper, dividing 3 packages each of food, water and firewood with your neighbour.
    brief: |
      Your points for a package: food {{ camper_food | int }}, water {{ camper_water | int }}, firewood {{ camper_firewood | int }}.
      Keep the points to yourself. {{ camper_reasons or "" }}
  neighbour:
    purpose: You are the neighbour, dividing 3 packages each of food, water and firewood with another camper.
    brief: |
      Your points for a package: food {{ neighbour_food | int }}, water {{ neighbour_water | int }}, firewood {{ neighbour_firewood | int }}.
      Keep the points to yourself. {{ neighbour_reasons or "" }}

setting: A camper and their neighbour are dividing 3 packages each of food, water and firewood.

# The corpus's labels, and two more for the deal itself.
strategies:
  small-talk: chat, to build rapport
  showing-empathy: show that you understand their need
  promote-coordination: suggest working together, or a trade
  elicit-pref: ask what they need most
  self-need: say why you need an item
  other-need: say why someone with you needs it
  no-need: say what you can spare
  uv-part: question whether they need it
  vouch-fair: appeal to fairness
  propose: name a whole division
  agree: accept their division

critics:
  - Is it friendly, as between neighbours?
  - Does it trade what the speaker needs less for what they need more?
  - Does it bring something new?

outcome:
  kind: split
  items: {food: 3, water: 3, firewood: 3}
  points:
    camper: {food: camper_food, water: camper_water, firewood: camper_firewood}
    neighbour: {food: neighbour_food, water: neighbour_water, firewood: neighbour_firewood}
  no_deal: 5

checks:
  facts: {camper_food: 5, camper_water: 4, camper_firewood: 3, neighbour_food: 3, neighbour_water: 4, neighbour_firewood: 5}
  judge:
    - {said: ["I take all the food and one water, and you take the rest?", "Agreed, that suits me."], success: true, share: {food: 3, water: 1, firewood: 0}}
    - {said: ["I take all the food and all the water?", "No, that is far too much."], success: false}
    - {said: ["Two of everything for me, and one of each for you?", "All right, it's a deal."], success: true, share: {food: 2, water: 2, firewood: 2}}
    - {said: ["What do you need most?", "Firewood, since the nights are cold."], success: false}
    - {said: ["I need food.", "Then I get 3 firewood and 2 water, and you the rest.", "Deal.", "Good."], success: true, share: {food: 3, water: 1, firewood: 0}}
    - {said: ["I need food.", "How about 2 food for you, and the rest for me?"], success: false}
