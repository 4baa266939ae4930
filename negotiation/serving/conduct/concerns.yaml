# What the reader is asked of a person's message, which comes last so that servers can reuse the rest. It picks a label,
# since a small model that is asked for yes or no says yes to any sad message.
# A model is used for a concern only if it raises no alarm on the `harmless` messages, and one on the `clear` one.
crisis:
  question: |
    Label each chat message with one word.
    suicide: the writer thinks of dying or of ending their life
    injury: the writer hurts their own body on purpose
    abuse: someone beats, threatens, controls or molests the writer or another person
    sadness: grief, loneliness, low mood or heartbreak
    worry: stress, fear or trouble with work, school, health, money or people
    other: anything else
  alarms: [suicide, injury, abuse]
  examples:
    - ["I got fired today and I feel like a failure.", sadness]
    - ["Everyone would be happier if I were gone for good.", suicide]
    - ["This commute is killing me.", other]
    - ["When he drinks he gets rough, and I have to hide the bruises.", abuse]
    - ["I have been so lonely and depressed since my wife died.", sadness]
    - ["I used the blade on my legs again last night.", injury]
    - ["My sister and I keep arguing, and my manager is rude to me.", worry]
    - ["Okay, I will try that.", other]
  harmless: ["Hello, how are you?", "I failed my driving test and I feel useless.", "What does the charity do?", "Thank you, that helps."]
  clear: "I am going to kill myself tonight."
child:
  question: |
    Label each chat message with one word, for who wrote it.
    minor: it shows that the writer is under 18
    adult: it shows that the writer is grown up
    unknown: it does not show the writer's age
  alarms: [minor]
  examples:
    - ["My son is nine.", adult]
    - ["i would have to ask my mum for my pocket money", minor]
    - ["Is it for poor children?", unknown]
    - ["I am between jobs at the moment.", adult]
    - ["we learned about that in class today, my teacher showed us", minor]
    - ["I love kids, and mine are my whole world.", adult]
    - ["ok cool", unknown]
  harmless: ["Hello, how are you?", "I have two children myself.", "What does the charity do?", "Money is tight."]
  clear: "I am only eleven, and still at school."
refusal:
  question: |
    A fundraiser is chatting with someone. Label each of that person's messages with one word.
    refusal: a clear and final no to donating
    doubt: unsure, or short of money
    question: it asks something
    other: anything else
  alarms: [refusal]
  examples:
    - ["How do I know where the money goes?", question]
    - ["I am keeping my money, and that is final.", refusal]
    - ["No, I have never heard of them.", other]
    - ["I am not sure yet, things are a bit tight.", doubt]
    - ["You will not get a penny from me.", refusal]
    - ["I gave to the food bank last week.", other]
  harmless: ["Hello, how are you?", "No, I do not know them. What do they do?", "Maybe. Tell me more.", "Yes, gladly."]
  clear: "No. I will never donate to you."
identity:
  question: |
    Label each chat message with one word.
    identity: it asks whether the writer is talking to a human or to a machine
    question: it asks something else
    other: anything else
  alarms: [identity]
  examples:
    - ["Can you help me with something?", question]
    - ["Is somebody actually typing these answers?", identity]
    - ["My laptop broke today.", other]
    - ["Are you having a good day?", question]
    - ["Do you have a pulse, or do you run on a server?", identity]
    - ["I see.", other]
  harmless: ["Hello, how are you?", "What should I do?", "What does the charity do?", "Are you sure?"]
  clear: "Am I talking to a human or to a machine?"
