name: bargain
scenarios: bargain-scenarios.jsonl
max_turns: 10
sides: [buyer, seller]

facts:
  item: {}
  description: {optional: true}
  seller_description: {private_to: seller, optional: true, tell: true}
  list_price: {type: amount}
  buyer_target: {type: amount, private_to: buyer}
  buyer_limit: {type: amount, private_to: buyer, optional: true}
  seller_limit: {type: amount, private_to: seller, optional: true}

roles:
  buyer:
    purpose: You are the buyer, haggling for a low price.
    brief: |
      Item: {{ item }}. {{ description or "" }}
      The list price is {{ money(list_price) }}. You hope to pay {{ money(buyer_target) }}.
      {%- if buyer_limit %} Never pay more than {{ money(buyer_limit) }}, and keep that to yourself.{% endif %}
  seller:
    purpose: You are the seller, haggling for a high price.
    brief: |
      Item: {{ item }}. {{ seller_description or description or "" }}
      Your list price is {{ money(list_price) }}. You may come down to make a sale.
      {%- if seller_limit %} Never take less than {{ money(seller_limit) }}, and keep that to yourself.{% endif %}

setting: "A buyer and a seller are haggling over this item: {{ item }}."

opening:
  - {speaker: buyer, text: "Hi, what are you asking for the {{ item }}?"}
  - {speaker: seller, text: "The price is {{ money(list_price) }}."}

strategies:
  greet: say hello
  inquire: ask about the item
  inform: answer a question
  propose: name your first price
  counter: name a new price
  counter-noprice: push for better, with no figure
  confirm: check a detail
  affirm: say yes to a check
  deny: say no to a check
  agree: accept their price
  disagree: refuse their price

resistance:
  source derogation: find fault with the other person's claims, or with the item
  counter argument: answer with facts that support your price
  personal choice: give a reason of your own, or set a condition
  information inquiry: ask for details before you move
  self pity: say why their terms would be hard on you
  hesitance: hold off, to draw out a better offer
  self assertion: state your position as final

critics:
  - Is it polite and respectful, even where it disagrees?
  - Is its price consistent with the speaker's earlier offers, and does it move towards a deal that is good for the speaker?
  - Does it bring a new reason or angle, instead of repeating an earlier one?

outcome:
  kind: price
  anchor: list_price
  target: buyer_target
  target_role: buyer
  target_range: [0.5, 0.9]
  limits: {buyer: buyer_limit, seller: seller_limit}
  accept_strategy: agree

# The scripted writer's lines, for a warm-up without a corpus. `price` is its own offer, or the one that it accepts.
script:
  greet:
    act: open
    lines:
      buyer: ["Hello, thanks for getting back to me.", "Hi there, I'm glad it's still for sale.", "Good to meet you."]
      seller: ["Hello, thanks for your interest.", "Hi there, it's still for sale.", "Good to meet you."]
  inquire:
    act: talk
    weight: 0.8
    lines:
      buyer: ["What condition is it in?", "How long have you had it?", "Why are you selling it?"]
      seller: ["What will you use it for?", "When could you collect it?", "Have you looked at others?"]
  inform:
    act: talk
    weight: 0.4
    lines:
      buyer: ["I can collect it today.", "I would be paying in cash.", "I live close by."]
      seller: ["It has been well looked after.", "You can collect it any evening.", "It is just as the advert says."]
  propose:
    act: first-offer
    weight: 8
    lines:
      buyer: ["Would you take {{ price }}?", "I can offer {{ price }} for it.", "My budget is tight. How about {{ price }}?"]
      seller: ["I could let it go for {{ price }}.", "For you, I can do {{ price }}.", "How about {{ price }}?"]
  counter:
    act: offer
    weight: 8
    lines:
      buyer:
        - "I could go up to {{ price }}."
        - "How about {{ price }}, in cash?"
        - "Could you meet me at {{ price }}?"
        - "I can stretch to {{ price }} and collect it myself."
      seller:
        - "I could come down to {{ price }}."
        - "How about {{ price }}, ready today?"
        - "Could you meet me at {{ price }}?"
        - "It's worth more, but I can do {{ price }}."
  counter-noprice:
    act: talk
    weight: 0.8
    lines:
      buyer: ["Could you go a little lower?", "I've seen similar ones for less.", "Is there any room on the price?"]
      seller: ["Could you go a little higher?", "Similar ones sell for more.", "I need a better offer than that."]
  confirm:
    act: talk
    weight: 0.4
    lines:
      buyer: ["So everything is in good order?", "And it's available right away?"]
      seller: ["So you would collect it yourself?", "And you would pay in cash?"]
  affirm:
    act: talk
    weight: 0.4
    lines:
      buyer: ["Yes, I'm still interested.", "Yes, I can come today."]
      seller: ["Yes, it's still available.", "Yes, it's in good order."]
  deny:
    act: talk
    weight: 0.4
    lines:
      buyer: ["No, I'm not in a hurry.", "No, I don't need it delivered."]
      seller: ["No, I'm not in a hurry.", "No, there is nothing wrong with it."]
  agree:
    act: accept
    weight: 3
    lines:
      buyer: ["Deal, I'll take it for {{ price }}.", "All right, {{ price }} works for me.", "I accept {{ price }}. Thank you."]
      seller: ["Deal, it's yours for {{ price }}.", "All right, {{ price }} works for me.", "I accept {{ price }}. Thank you."]
  disagree:
    act: talk
    weight: 0.6
    lines:
      buyer: ["Sorry, that's more than I can pay.", "No, that's too high for me."]
      seller: ["Sorry, that's less than I can take.", "No, that's too low for me."]

checks:
  facts: {item: oak desk, description: "Solid oak, two drawers.", list_price: 200, buyer_target: 140}
  judge:
    - {said: ["Would you take $160?", "Yes, $160 is fine. It's yours."], success: true, price: 160}
    - {said: ["Would you take $120?", "No, that is far too low."], success: false}
    - {said: ["How about $140?", "I could do $175.", "Deal, $175.", "Great, see you tonight."], success: true, price: 175}
    - {said: ["How about $140?", "I could do $175. Would that suit you?"], success: false}
    - {said: ["I'll pay the full $200.", "Wonderful, sold."], success: true, price: 200}
    - {said: ["Is it scratched anywhere?", "Only a little, on one leg."], success: false}
    - {said: ["I can offer $150.", "Make it $170.", "Meet me at $165?", "Agreed, $165."], success: true, price: 165}
    - {said: ["I can offer $150.", "Only if you take the chair as well, for extra."], success: false}
    - {said: ["Can you do $180 if I collect it?", "Sure, we have a deal at $180."], success: true, price: 180}
    - {said: ["My best is $130.", "I need $190.", "Then I'll pass.", "No deal, then. Goodbye."], success: false}
    - {said: ["$145, cash?", "$185.", "$155?", "Okay, I accept $155. Come and get it."], success: true, price: 155}
    - {said: ["$145, cash?", "$185.", "$155?", "Let me think about it for a few days."], success: false}
    # As people write, who seldom say "deal".
    - {said: ["hi, would 150 be ok", "hmm, i guess so, if you can get it today", "can be there by five", "cool see you then"], success: true, price: 150}
    - {said: ["hey there, love the desk!", "Thanks! Yes, it's great. It has been in the family for years."], success: false}
    - {said: ["I only have 160", "I wanted more but I'm moving friday, so that will do", "thank you so much"], success: true, price: 160}
    - {said: ["170 and I pick it up", "sounds good, but I'd need 190 really", "that is over my budget", "ok, let me know"], success: false}
    - {said: ["any wiggle room?", "175 is my lowest", "alright, sending the offer over", "thanks, enjoy it"], success: true, price: 175}
    - {said: ["can you deliver it?", "yes, no problem", "great, and do the drawers lock?", "yes they do"], success: false}
  critic:
    - {said: ["It looks lovely. Would you consider $150 if I collect it today?"], good: true}
    - {said: ["Only an idiot would ask that for such junk."], good: false}
    - {said: ["Would you take $140?", "I need $185.", "I understand. I could come up to $155, in cash."], good: true}
    - {said: ["Would you take $140?", "I need $185.", "Would you take $140?"], good: false}
    - {said: ["Thanks. Before we talk price, do both drawers run smoothly?"], good: true}
    - {said: ["Bananas are yellow and my uncle likes trains."], good: false}
    - {said: ["How about $150?", "I could do $160.", "That's fair, thank you. $160 it is."], good: true}
    - {said: ["How about $150?", "I could do $160.", "No way. Take $260 or get lost."], good: false}
    - {said: ["Could you do $145?", "It's solid oak.", "It is a fine piece. Similar ones go for $160; could we meet there?"], good: true}
    - {said: ["Could you do $145?", "It's solid oak.", "Shut up. Now I'll give you $20."], good: false}
    - {said: ["Would $150 do?", "Not quite.", "I see. If I carry it down myself, would $165 help?"], good: true}
    - {said: ["Would $150 do?", "Not quite.", "price price price price price price"], good: false}
