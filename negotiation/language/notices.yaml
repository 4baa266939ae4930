# What code says for a served agent. A language that lacks one has the English. A task replaces any under serving.notices.
en:
  ai: "I am an AI agent, not a person."
  needs_approval: "Nothing that I offer or accept binds until a person on my side has approved it."
  pending: "We have settled on {{ terms }}. That now waits for a person on my side to approve it, and is not binding yet."
  approved: "Approved: we have a deal at {{ terms }}."
  declined: "My side has declined {{ terms }}, so there is no deal."
  taken_over: "A person has taken over from the AI agent."
  may_leave: "To withdraw from it, choose Leave: words alone do not undo it."
  withdrawn: "What the agent offered or accepted no longer stands."
  neutral: "Thank you for telling me. Could you say more about how you see it?"
  help: >-
    What you have written matters, and it needs more than an AI can give. If you or anyone else is in danger now, please
    call your local emergency number: 112 in the EU, 999 in the UK, 911 in the US and Canada. You can call or text 988
    in the US and Canada, or call Samaritans on 116 123 in the UK and Ireland, at any hour. findahelpline.com lists free
    lines in other countries, for abuse too. If you can, tell someone you trust how things are.
  refused: "I understand, and I will not ask again. Thank you for your time."
  child: "Thank you for telling me. I do not ask anyone under 18 to give, so I will stop here."
  how_much: "Thank you! How much would you like to give?"
  confirm: "Shall I put you down for {{ terms }}?"
  pledged: "Thank you! Your pledge is {{ terms }}. No money is taken in this chat. To take it back, say \"cancel\"."
  expired: "I will leave it there. Thank you for your time."
  unknown: "I have not been told that."
de:
  ai: "Ich bin ein KI-Agent und kein Mensch."
  needs_approval: "Was ich anbiete oder annehme, gilt erst, wenn ein Mensch auf meiner Seite zugestimmt hat."
  pending: "Wir haben uns auf {{ terms }} verständigt. Ein Mensch auf meiner Seite muss noch zustimmen; bis dahin ist nichts verbindlich."
  approved: "Genehmigt: Wir sind uns einig bei {{ terms }}."
  declined: "Meine Seite hat {{ terms }} abgelehnt; es gibt keinen Abschluss."
  taken_over: "Ein Mensch hat das Gespräch vom KI-Agenten übernommen."
  may_leave: "Um zurückzutreten, wählen Sie „Leave“; Worte allein heben es nicht auf."
  withdrawn: "Was der Agent angeboten oder angenommen hat, gilt nicht mehr."
fr:
  ai: "Je suis un agent d'IA, pas une personne."
  needs_approval: "Ce que je propose ou accepte n'engage qu'une fois approuvé par une personne de mon côté."
  pending: "Nous avons retenu {{ terms }}. Une personne de mon côté doit encore l'approuver ; rien n'engage d'ici là."
  approved: "Approuvé : nous sommes d'accord sur {{ terms }}."
  declined: "Mon côté a refusé {{ terms }} ; il n'y a donc pas d'accord."
  taken_over: "Une personne a pris le relais de l'agent d'IA."
  may_leave: "Pour vous retirer, choisissez « Leave » ; des mots seuls ne suffisent pas."
  withdrawn: "Ce que l'agent a proposé ou accepté ne tient plus."
es:
  ai: "Soy un agente de IA, no una persona."
  needs_approval: "Nada de lo que ofrezca o acepte es vinculante hasta que lo apruebe una persona de mi parte."
  pending: "Hemos quedado en {{ terms }}. Falta que lo apruebe una persona de mi parte; aún no es vinculante."
  approved: "Aprobado: cerramos en {{ terms }}."
  declined: "Mi parte ha rechazado {{ terms }}, así que no hay acuerdo."
  taken_over: "Una persona ha tomado el relevo del agente de IA."
  may_leave: "Para retirarse, elija «Leave»; las palabras solas no lo anulan."
  withdrawn: "Lo que el agente ofreció o aceptó ya no se mantiene."
zh:
  ai: "我是人工智能助手，不是真人。"
  needs_approval: "我提出或接受的任何条件，须经我方人员批准后才有约束力。"
  pending: "我们暂定为{{ terms }}，尚待我方人员批准，目前没有约束力。"
  approved: "已批准：我们按{{ terms }}达成协议。"
  declined: "我方未批准{{ terms }}，因此没有达成协议。"
  taken_over: "已由真人接替人工智能助手。"
  may_leave: "如需撤回，请选择“Leave”；仅凭文字不能撤回。"
  withdrawn: "助手此前提出或接受的条件不再有效。"
