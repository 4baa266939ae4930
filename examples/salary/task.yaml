# negotiate run task=examples/salary/task.yaml counterpart=rules warmup.source=scripted out=runs/salary
# A yearly salary in euros, where a higher sum is better for the agent.
name: salary
scenarios: scenarios.csv
max_turns: 8
sides: [candidate, recruiter]

facts:
  job: {}
  strength: {private_to: candidate, optional: true}
  first_offer: {type: amount}
  candidate_target: {type: amount, private_to: candidate}
  candidate_limit: {type: amount, private_to: candidate, optional: true}
  recruiter_limit: {type: amount, private_to: recruiter, optional: true}

roles:
  candidate:
    purpose: You are the candidate, negotiating for a high yearly salary.
    brief: |
      The job: {{ job }}. {{ strength or "" }}
      The first offer is {{ money(first_offer) }}. You hope for {{ money(candidate_target) }}.
      {%- if candidate_limit %} Never take less than {{ money(candidate_limit) }}, and keep that to yourself.{% endif %}
  recruiter:
    purpose: You are the recruiter, who wants to hire this candidate at a low yearly salary.
    brief: |
      The job: {{ job }}. Your first offer is {{ money(first_offer) }}, and you may go up.
      {%- if recruiter_limit %} Never offer more than {{ money(recruiter_limit) }}, and keep that to yourself.{% endif %}

setting: "A candidate and a recruiter are negotiating the salary for this job: {{ job }}."

opening:
  - {speaker: candidate, text: "Thank you for the offer. What salary do you have in mind?"}
  - {speaker: recruiter, text: "We can offer {{ money(first_offer) }}."}

strategies:
  inquire: ask about the job
  argue: give a reason for your figure
  propose: name your first figure
  counter: name a new figure
  agree: accept their figure

critics:
  - Is it courteous, as between future colleagues?
  - Is its figure consistent with the speaker's earlier ones?
  - Does it bring a new reason?

outcome:
  kind: price
  anchor: first_offer
  target: candidate_target
  target_role: candidate
  # Above 1: the candidate gains from a higher sum.
  target_range: [1.1, 1.3]
  limits: {candidate: candidate_limit, recruiter: recruiter_limit}
  accept_strategy: agree
  currency: €

# Optional: lines for a warm-up without a corpus. `price` is the writer's own figure, or the one that it accepts.
script:
  inquire:
    act: talk
    lines:
      candidate: ["How large is the team?", "When would you like me to start?"]
      recruiter: ["When could you start?", "What draws you to us?"]
  argue:
    act: talk
    lines:
      candidate: ["Similar jobs pay more than that.", "I can contribute from the first week."]
      recruiter: ["That is in line with the team.", "We also pay for training."]
  propose:
    act: first-offer
    weight: 6
    lines:
      candidate: ["I was hoping for {{ price }}.", "Would you consider {{ price }}?"]
      recruiter: ["I could go to {{ price }}.", "How about {{ price }}?"]
  counter:
    act: offer
    weight: 6
    lines:
      candidate: ["I could come down to {{ price }}.", "Could you meet me at {{ price }}?"]
      recruiter: ["I can stretch to {{ price }}.", "Could you meet me at {{ price }}?"]
  agree:
    act: accept
    weight: 2
    lines:
      candidate: ["I accept {{ price }}. Thank you.", "Deal, {{ price }} works for me."]
      recruiter: ["I accept {{ price }}. Welcome.", "Deal, {{ price }} works for us."]
