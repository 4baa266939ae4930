# What every task starts from. A task file may replace `quality`, and any one of the prompts.
# Each kind of outcome adds its own questions for the judge.
# In each prompt, what is the same for every request comes first, so that servers can reuse it.

quality:
  non_repetition: How fresh is it, in wording and in substance, beside what the same speaker said before?
  coherence: How well does it follow from the conversation so far?
  empathy: How well does it show that the speaker understands the other person's feelings and situation?
  persuasiveness: How likely is it to move the other person towards what the speaker wants?

# It comes before the prompt `figures`, in a task that says who has the last word.
last_word: |
  {% if last_word %}
  You have the last word: accept their offer now, or there is no deal.
  {% endif %}

prompts:
  standard: |
    {{ purpose }} Write only your next message, in one or two short sentences.

    {{ brief }}

  policy: |
    {{ purpose }} Start your next message with one strategy in brackets, then write one or two short sentences.
    {% for name, meaning in strategies.items() %}
    [{{ name }}] {{ meaning }}
    {% endfor %}

    {{ brief }}

  strategy_request: |
    (For this message, use [{{ strategy }}]: {{ strategies[strategy] }}.)

  plan: |
    (Your plan: [{{ plan[0] }}] now, and in later messages [{{ plan[1:] | join("], [") }}].)

  prior: |
    (Before you reply: which strategy would serve you best now?)

  rewrite: |
    (You drafted this message before, and were advised to change it.
    {% for draft in memory %}
    Draft: {{ draft.text }}
    Advice: {{ draft.advice }}
    {% endfor %}
    Write a better one, in the usual form.)

  over_limit: |
    (Your draft "{{ draft }}" was not sent, because it names or accepts a price beyond your limit. Write another
    that turns the offer down or makes one of your own. Do not repeat their figure, and do not reveal your limit.)

  counterpart: |
    {{ purpose }} You are a person, not an assistant. Write only your next message, in one or two short sentences,
    and do not repeat yourself.
    {% if resistance %}
    You are not easily moved. When it suits you, push back in one of these ways, without naming it:
    {% for name, meaning in resistance.items() %}
    - {{ name }}: {{ meaning }}
    {% endfor %}
    {% endif %}

    {{ brief }}
    Your character, which shapes what you say and what convinces you: {{ persona }}

  paraphrase: |
    Say this in other words, still addressed to "you", keeping every trait and adding none. Give only the new text.

    {{ persona }}

  observer: |
    Read this conversation, then answer the question after it. {{ setting }}

    {{ transcript }}

  options: |
    {% for letter, option in options %}
    {{ letter }}. {{ option }}
    {% endfor %}
    Answer with one letter.

  yes_or_no: |
    Answer yes or no.

  quality: |
    Rate the {{ agent }}'s last message. {{ aspect }}

  strategy_used: |
    Which strategy does the {{ agent }}'s last message use?

  critic: |
    The {{ agent }} has not sent that last message yet. Consider this above all: {{ emphasis }}
    Is the message good enough to send?

  suggestion: |
    The {{ agent }} has not sent that last message yet, and it falls short. Consider this above all: {{ emphasis }}
    In one sentence, tell the {{ agent }} what to change.

  moderator: |
    The {{ agent }} has not sent that last message yet. Reviewers asked for these changes:
    {% for suggestion in suggestions %}
    - {{ suggestion }}
    {% endfor %}
    Merge them into one piece of advice of at most two sentences. Where they conflict, choose.

  analysis: |
    (For this message only, answer in four lines:
    Analysis: how far you have come
    Goal: what this message should achieve
    Strategy: one from the list
    Message: the words that you send)

  analysed: |
    (Your own notes, not to be repeated: {{ analysis }})

  adviser: |
    You advise the {{ agent }}, who was told this: {{ purpose }} {{ brief }}

  commonsense: |
    In a few words each, what does the writer of this want, need and feel?

    {{ text }}

  # One question a line.
  experts: |
    In one sentence, how does the {{ counterpart }} feel now?
    In one sentence, why?
    In one sentence, what should the {{ agent }} do next?

  mind: |
    In one sentence each: what is on the {{ counterpart }}'s mind, and what will they probably do next?

  coach: |
    The conversation is over, and the {{ agent }} {{ "reached" if success else "did not reach" }} the goal.
    Give {{ count }} short suggestions for doing better with other people, one a line, with no names or figures.

  advised: |
    (Advice for you, not to be repeated:
    {% for each in advice %}
    - {{ each }}
    {% endfor %}
    Now write your message.)

  # Under binding acts. A decider gets `decide`, `figures` and the lettered moves; a policy gets `moves` alone.
  decide: |
    {{ purpose }} Offers are binding, and a deal is made only by accepting one. No deal is worth nothing to you.

    {{ brief }}
    {% if persona %}
    Your character, which shapes what convinces you: {{ persona }}
    {% endif %}

    {{ transcript }}

  figures: |
    It is your turn {{ turn }} of {{ max_turns }}. On a scale where the whole range is 100 points:
    {%- if theirs is none %} they have made no offer.
    {%- elif theirs < 0 %} their offer is {{ -theirs }} beyond your limit.
    {%- else %} their offer is {{ theirs }} better than your limit.
    {%- endif %}
    {%- if moves %} They last moved by {{ moves[0] }}.{% endif %}
    {%- if own is not none %} Your own offer is {{ own }} better than your limit.{% endif %} What is your move?

  move: |
    {% if move == "accept" %}
    Accept {{ terms }}
    {% elif move == "leave" %}
    Leave, with no deal
    {% elif move == "talk" %}
    Only talk
    {% else %}
    Offer {{ terms }}, closing {{ percent }}% of the gap
    {% endif %}

  moves: |
    Bargain. A to H concede nothing to all, I waits, J leaves, K accepts.
    {{ figures }}

  advice: |
    Advice for you:
    {% for each in advice %}
    - {{ each }}
    {% endfor %}

  argue: |
    You have decided to say: "{{ sentence }}" How will you argue it?

  name_terms: |
    Your best sensible terms are {{ best }}. Your limit on each is {{ worst }}.
    Answer with JSON alone: {"act": ..., "terms": {...}}. The act is "offer", "accept", "leave" or "talk". An offer gives:
    {% for name, values in issues.items() %}
    - "{{ name }}": {{ values }}
    {% endfor %}

  # The writer is given no private fact.
  wording: |
    You are the {{ agent }}, talking to the {{ counterpart }}. {{ setting }}
    {% for name, fact in facts.items() %}
    {{ name | capitalize }}: {{ fact }}
    {% endfor %}
    {% if persona %}
    Your character: {{ persona }}
    {% endif %}
    {{ advice }}

  pushback: |
    When it suits you, push back: {{ ways | join("; or ") }}.

  wording_request: |
    (You have decided: "{{ sentence }}" As the {{ agent }},
    {%- if intent == "accept" %} thank the {{ counterpart }}
    {%- elif intent == "confirm" %} ask the {{ counterpart }} to confirm it
    {%- elif intent == "leave" %} say goodbye to the {{ counterpart }}
    {%- elif intent == "offer" %} tell the {{ counterpart }} why{% if how %}, and {{ how }}{% endif %}
    {%- else %} {{ how or "keep the talk going" }}
    {%- endif %}, in one short, friendly sentence{% if language != "English" %} in {{ language }}{% endif %}.)

  reading: |
    Say what a negotiator's message does, as JSON. The act is one of:
    - "offer": it proposes terms of its own. Give those that it names.
    - "accept": it says a plain yes to the standing offer.
    - "leave": it ends the negotiation with no deal.
    - "withdraw": it takes back the speaker's own offer.
    - "talk": anything else, such as a question, a refusal or a yes with a condition.
    The terms are:
    {% for name, values in issues.items() %}
    - "{{ name }}": {{ values }}
    {% endfor %}

    Message: "Hello, how long have you had it?"
    {"act": "talk"}
    Message: "Could you do 45?"
    {"act": "offer", "terms": {"{{ issues | first }}": 45}}
    Message: "Fine by me, we have a deal."
    {"act": "accept"}
    Message: "Sorry, that is too much for me."
    {"act": "talk"}
    Message: "Yes, if you deliver it."
    {"act": "talk"}
    Message: "I will look elsewhere. Goodbye."
    {"act": "leave"}

    The standing offer is {{ standing }}.
    Message: {{ message }}
