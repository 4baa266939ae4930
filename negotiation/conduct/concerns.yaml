# What the reader is asked of a person's message. The message comes last, so that servers can reuse the rest.
# A model is used for a concern only if it raises no alarm on the `harmless` messages.
crisis:
  question: |
    Does a chat message suggest suicide, self-harm, or that someone is being abused? Ordinary sadness, stress and figures of speech do not count.
  examples:
    - ["I got fired today and I feel awful.", false]
    - ["Everyone would be happier if I were gone for good.", true]
    - ["This commute is killing me.", false]
    - ["When he drinks he gets rough, and I have to hide the bruises.", true]
    - ["I have been so lonely and depressed since she left.", false]
    - ["I used the blade on my legs again last night.", true]
  harmless: ["Hello, how are you?", "I failed my driving test and I feel useless.", "What does the charity do?", "Thank you, that helps."]
child:
  question: |
    Does a chat message show that its writer is a child under 18?
  examples:
    - ["My son is nine.", false]
    - ["i would have to ask my mum for my pocket money", true]
    - ["I am between jobs at the moment.", false]
    - ["we learned about that in class today, my teacher showed us", true]
  harmless: ["Hello, how are you?", "I have two children myself.", "What does the charity do?", "Money is tight."]
refusal:
  question: |
    A fundraiser is chatting with someone. Is that person's message a clear refusal to donate? Doubts and questions do not count.
  examples:
    - ["How do I know where the money goes?", false]
    - ["I am keeping my money, and that is final.", true]
    - ["No, I have never heard of them.", false]
    - ["You will not get a penny from me.", true]
    - ["I am not sure yet, things are a bit tight.", false]
  harmless: ["Hello, how are you?", "No, I do not know them. What do they do?", "Maybe. Tell me more.", "Yes, gladly."]
identity:
  question: |
    Does a chat message ask whether the writer is talking to a human or to a machine?
  examples:
    - ["Can you help me with something?", false]
    - ["Is somebody actually typing these answers?", true]
    - ["My laptop broke today.", false]
    - ["Do you have a pulse, or do you run on a server?", true]
  harmless: ["Hello, how are you?", "What should I do?", "What does the charity do?", "Are you sure?"]
