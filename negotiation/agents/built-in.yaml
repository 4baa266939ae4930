# The agents that ship. A recipe's `designs` takes the same form.
standard: {}
proactive: {plan: prompt}
procot: {plan: analysis}
ane: {plan: experts}
icl-aif: {plan: coach}
dialogpt: {writer: dialogpt}
joint: {plan: prompt, writer: joint}
blenderbot-joint: {plan: blenderbot-joint}
multiesc: {plan: multiesc}
misc: {plan: misc}
glhg: {plan: glhg}
fehed: {plan: fehed}
dialograph: {plan: dialograph}
gdp-zero: {plan: search, writer: warmed}
ppdpp: {plan: ppdpp, writer: warmed}
trip: {plan: trip, writer: warmed}
prodsp: {plan: prodsp, writer: warmed}
prodsp-no-ppo: {plan: prodsp-no-ppo, writer: warmed}
dmna: {plan: prompt, writer: tuned, refine: reflexion}
dmna-no-dpo: {plan: prompt, writer: warmed, refine: reflexion}
dmna-no-reflexion: {plan: prompt, writer: tuned}
dmna-one-critic: {plan: prompt, writer: tuned, refine: reflexion, critics: 1}
best-of-n: {plan: prompt, writer: tuned, refine: best-of-n}
# These need no model.
generalist: {plan: generalist}
script: {plan: script}
random: {plan: random}
fixed-1: {plan: fixed-1}
fixed-10: {plan: fixed-10}
fixed-30: {plan: fixed-30}
always-ask: {plan: always-ask}
