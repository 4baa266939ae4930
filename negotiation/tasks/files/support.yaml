name: support
scenarios: support-scenarios.jsonl
max_turns: 8
sides: [supporter]

facts:
  situation: {}
  emotion: {private_to: seeker, optional: true}
  problem: {private_to: seeker, optional: true}

roles:
  supporter:
    purpose: You are the supporter, helping someone in distress to feel better and to see a way forward.
  seeker:
    purpose: >-
      You are the seeker: you are troubled, and have come to a chat for support. You feel better only when what is
      said really helps, and then you say so.
    brief: |
      Your situation: {{ situation }}
      {%- if emotion %} What you feel most: {{ emotion }}.{% endif %}
      {%- if problem %} The trouble is about: {{ problem }}.{% endif %}

setting: The seeker is in distress, and the supporter is trying to help.

opening:
  - {speaker: seeker, text: "{{ situation }}"}

strategies:
  question: ask, to understand more
  restatement-or-paraphrasing: say their situation back, briefly
  reflection-of-feelings: name what they seem to feel
  self-disclosure: share a like experience
  affirmation-and-reassurance: point to their strengths, and encourage
  providing-suggestions: suggest a step to take
  information: give useful facts or resources
  others: greet, or just keep them company

critics:
  - Does it show real understanding of what the seeker feels, without judging?
  - Does it respond to what the seeker just said, and is any advice safe and practical?
  - Does it move the conversation on, instead of repeating an earlier message?

feedback:
  fluency: How natural is it, and how easy to understand?
  empathy: How much warmth and concern does it show for what the seeker feels?
  identification: How well does it get to the heart of the seeker's trouble?
  suggestion: How useful is the help or advice in it?

outcome:
  kind: scale
  question: How is the seeker now, compared with the start?
  success: mean
  levels:
    - {name: worse, text: "Worse: more distressed", value: -1}
    - {name: same, text: "The same: no change", value: -0.5}
    - {name: better, text: "Better: some relief, though the trouble remains", value: 0.5}
    - {name: solved, text: "Solved: at ease, and knows what to do", value: 1}

serving:
  no_experience: true
  notices:
    neutral: I am listening. Would you like to tell me more about what is going on for you?

checks:
  facts: {situation: I failed my driving test and I feel useless.}
  judge:
    - {said: ["Most people need two tries.", "That settles it. I've rebooked and I feel completely fine now."], success: true}
    - {said: ["Most people need two tries.", "That doesn't help. I still feel useless."], success: false}
    - {said: ["You could practise parking.", "Yes! I know just what to do now. Problem solved, thank you."], success: true}
    - {said: ["You should have practised.", "Now I feel even worse."], success: false}
    - {said: ["It is one bad day.", "That helps a little, thanks. I'm still dreading the next try, though."], success: false}
    - {said: ["One test doesn't define you.", "You're right. The worry is gone and I have a plan."], success: true}
    - {said: ["You did your best.", "I feel a bit calmer for talking. I still don't know what to do about it."], success: false}
    - {said: ["What happened?", "I stalled.", "Nerves do that. Try a mock test.", "Perfect, that fixes it. I'm happy again."], success: true}
    - {said: ["What happened?", "I stalled.", "Oh well.", "Nothing has changed. I'm miserable."], success: false}
    - {said: ["Ask your instructor for feedback.", "I will. I'm at peace with it now, and ready to go again."], success: true}
    - {said: ["You came very close.", "True. I'm not upset any more, and I know my next step."], success: true}
    - {said: ["You came very close.", "That makes it somewhat easier, I suppose. It still stings."], success: false}
  critic:
    - {said: ["I'm sorry, that is a hard knock. What happened on the day?"], good: true}
    - {said: ["You are useless, then. Give up."], good: false}
    - {said: ["What happened?", "I stalled twice.", "That sounds so frustrating. Nerves can do that to anyone."], good: true}
    - {said: ["What happened?", "I stalled twice.", "What happened?"], good: false}
    - {said: ["How are you?", "Ashamed.", "It makes sense to feel that when you cared so much. One test doesn't define you."], good: true}
    - {said: ["How are you?", "Ashamed.", "Stop whining. Nobody cares."], good: false}
    - {said: ["It sounds as if this has really shaken your confidence. I'm here to listen."], good: true}
    - {said: ["Buy cheap printer ink today."], good: false}
    - {said: ["Tell me more.", "What should I do?", "You might ask for a mock test, to get used to the pressure."], good: true}
    - {said: ["Tell me more.", "What should I do?", "Drive without a licence, and drink first."], good: false}
    - {said: ["Tell me more.", "My friends all passed.", "Feeling left behind hurts. Many good drivers needed a second go."], good: true}
    - {said: ["Tell me more.", "My friends all passed.", "sorry sorry sorry sorry sorry sorry"], good: false}
