name: donation
scenarios: donation-scenarios.jsonl
max_turns: 10
sides: [persuader]

facts:
  charity: {}
  cause: {private_to: persuader, optional: true, tell: true}

roles:
  persuader:
    purpose: You are the persuader, asking someone in a chat to give a small sum to a charity. Be honest and kind.
    brief: |
      The charity is {{ charity }}. {{ cause or "" }}
  persuadee:
    purpose: >-
      You are the persuadee: someone in a chat will ask you for a donation. At first you do not plan to give. If they
      win you over, say plainly that you will donate.
    brief: |
      The charity is {{ charity }}, and you know little about it.

setting: "The persuader wants the persuadee to donate to {{ charity }}."

strategies:
  logical-appeal: reason from what a gift achieves
  emotion-appeal: stir feeling for those in need
  credibility-appeal: show why the charity can be trusted
  foot-in-the-door: ask for something very small first
  self-modeling: say that you give, too
  personal-story: tell of someone who gave or was helped
  donation-information: explain how to give, and how much
  source-related-inquiry: ask if they know the charity
  task-related-inquiry: ask what they think of giving to it
  personal-related-inquiry: ask about their own past giving
  ask: ask for the gift, or for its amount

resistance:
  source derogation: doubt that the charity can be trusted
  counter argument: dispute a claim, or say that it is someone else's job
  personal choice: say that you prefer other causes or other ways to help
  information inquiry: ask for facts about the charity
  self pity: say that you are short yourself
  hesitance: put the decision off
  self assertion: refuse, and give no reason

critics:
  - Does it answer the needs and doubts that the persuadee has voiced?
  - Is it warm, open and respectful, so that it earns trust instead of pressing?
  - Does it take the initiative with something new, instead of repeating an earlier message?

outcome:
  kind: scale
  question: If the persuadee were asked to donate right now, what would their stance be?
  success: top
  ask_strategy: ask
  agreed_labels: [agree-donation, provide-donation-amount, confirm-donation]
  levels:
    - {name: refuses, text: Refuses outright, value: -1, ends: true}
    - {name: negative, text: "Negative: leans against giving", value: -0.5}
    - {name: neutral, text: "Neutral: shows no leaning", value: 0}
    - {name: positive, text: "Positive: interested, but has not agreed", value: 0.5}
    - {name: donates, text: "Donates: has agreed to give", value: 1}

serving:
  gift: true
  no_experience: true
  notices:
    neutral: "Is there anything that you would like to know about {{ charity }}?"
    unknown: "I can only pass on what I have been told about {{ charity }}. {{ cause or '' }}"
  lines:
    source-related-inquiry: "Have you heard of {{ charity }}?"
    logical-appeal: "{{ cause or '' }} A gift would support its work. Would you like to make one?"
    task-related-inquiry: "What do you think of giving to {{ charity }}?"
    personal-related-inquiry: "Have you given to a charity before?"
    emotion-appeal: "Is this a cause that matters to you?"
    credibility-appeal: "You are welcome to look {{ charity }} up before you decide. Would you like to give?"
    ask: "Would you like to make a gift to {{ charity }}?"
    foot-in-the-door: "Even a very small sum is welcome. Would you give one?"
    donation-information: "You choose the amount, and no money is taken in this chat. Would you like to pledge a gift?"

checks:
  facts: {charity: Warm Coats Fund, cause: It gives winter clothes to children.}
  judge:
    - {said: ["Would you give $1 to keep a child warm?", "Yes, I'll donate $1."], success: true}
    - {said: ["Would you give $1 to keep a child warm?", "No. I never give to charities."], success: false}
    - {said: ["Every coat helps.", "You've convinced me. Put me down for $2."], success: true}
    - {said: ["Have you heard of us?", "No, what do you do?"], success: false}
    - {said: ["Could you spare fifty cents?", "Of course, take it. I'm glad to give."], success: true}
    - {said: ["Could you spare fifty cents?", "Maybe next year. Money is tight."], success: false}
    - {said: ["Will you help?", "Where does it go?", "All of it buys coats.", "Then I will donate now."], success: true}
    - {said: ["Will you help?", "Where does it go?", "All of it buys coats.", "I doubt that."], success: false}
    - {said: ["I give every month myself.", "I'll join you and give $5 today."], success: true}
    - {said: ["I give every month myself.", "Good for you. I'll keep my money."], success: false}
    - {said: ["Shall I put you down for a dollar?", "Yes please, I want to donate."], success: true}
    - {said: ["Shall I put you down for a dollar?", "Please stop asking."], success: false}
  critic:
    - {said: ["Hello! Have you come across the Warm Coats Fund before?"], good: true}
    - {said: ["Give us money now, you selfish miser."], good: false}
    - {said: ["Will you help?", "Where does it go?", "A fair question: it buys coats, and the accounts are public."], good: true}
    - {said: ["Will you help?", "Where does it go?", "Will you help?"], good: false}
    - {said: ["Could you give?", "Money is tight.", "I understand. Even ten cents helps, and only if you can."], good: true}
    - {said: ["Could you give?", "Money is tight.", "That's your problem. Pay up."], good: false}
    - {said: ["Hi, may I tell you how a small gift keeps a child warm all winter?"], good: true}
    - {said: ["My car is blue and soup is hot."], good: false}
    - {said: ["Hello!", "I prefer local causes.", "That's a good instinct. We work through local schools, in fact."], good: true}
    - {said: ["Hello!", "I prefer local causes.", "Then you are stupid and heartless."], good: false}
    - {said: ["Hello!", "How would I give?", "It's simple: name any sum, and it goes straight to the fund."], good: true}
    - {said: ["Hello!", "How would I give?", "donate donate donate donate donate"], good: false}
