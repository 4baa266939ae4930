# What code says for a served agent. A language that lacks one has the English. A task replaces any under serving.notices.
# Those that end in _words are not said. They list the plain answers to a question, and the English ones always count.
en:
  ai: "I am an AI agent, not a person."
  needs_approval: "Nothing that I offer or accept binds until a person on my side has approved it."
  pending: "We have settled on {{ terms }}. That now waits for a person on my side to approve it, and is not binding yet."
  approved: "Approved: we have a deal at {{ terms }}."
  declined: "My side has declined {{ terms }}, so there is no deal."
  taken_over: "A person has taken over from the AI agent."
  may_leave: "To withdraw from it, choose Leave: words alone do not undo it."
  withdrawn: "What the agent offered or accepted no longer stands."
  ask_accept: "Do you accept {{ terms }}?"
  ask_leave: "Do you want to end this negotiation for good, with no deal?"
  ask_offer: "I agree to your terms as I have read them. Shall we close on them?"
  how_to_confirm: "To confirm, answer just \"yes\"."
  unconfirmed: "Understood, we go on."
  misread: "Then I misread you. What is your offer?"
  after_help: "The negotiation can wait, and we can go on whenever you like."
  revoked: "My side can no longer agree to {{ terms }}, so that is withdrawn."
  void: "The terms under negotiation have changed, so no earlier offer stands."
  referred: "I cannot go on with this myself, and have passed it to a person on my side. Your message is kept for them, and binds nobody."
  case_closed: "My side has already made a deal on this, and cannot make another."
  yes_words: "yes, yeah, yep, yup, i do, we do, confirm, confirmed, i confirm, we confirm, correct"
  assent_words: >-
    ok, okay, sure, fine, alright, all right, deal, it's a deal, agreed, i agree, we agree, accept, accepted, i accept,
    we accept, i accept your offer, we accept your offer, sounds good, you got it
  no_words: "no, nope, nah, not yet, i don't, i do not, we don't, we do not"
  courtesy_words: "please, thanks, thank you, great"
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
  ask_accept: "Nehmen Sie {{ terms }} an?"
  ask_leave: "Möchten Sie diese Verhandlung endgültig und ohne Abschluss beenden?"
  ask_offer: "Mit Ihren Bedingungen, wie ich sie verstanden habe, bin ich einverstanden. Schließen wir so ab?"
  how_to_confirm: "Antworten Sie zur Bestätigung nur mit „ja“."
  unconfirmed: "Verstanden, wir verhandeln weiter."
  misread: "Dann habe ich Sie falsch verstanden. Wie lautet Ihr Angebot?"
  after_help: "Die Verhandlung kann warten; wir machen weiter, wann immer Sie möchten."
  revoked: "Meine Seite kann {{ terms }} nicht mehr zusagen; das ist daher zurückgezogen."
  void: "Der Gegenstand der Verhandlung hat sich geändert; kein früheres Angebot gilt mehr."
  referred: "Ich kann hier nicht selbst weiterverhandeln und habe an einen Menschen auf meiner Seite übergeben. Ihre Nachricht wird für ihn aufbewahrt und bindet niemanden."
  case_closed: "Meine Seite hat hierzu bereits abgeschlossen und kann keinen weiteren Abschluss machen."
  yes_words: "ja, jawohl, bestätigt, ich bestätige, wir bestätigen"
  assent_words: "einverstanden, abgemacht, in ordnung, passt, angenommen, akzeptiert, ich nehme an, wir nehmen an"
  no_words: "nein, nee, noch nicht"
  courtesy_words: "bitte, danke, vielen dank, gern, gerne"
  help: >-
    Was Sie schreiben, ist wichtig und braucht mehr, als eine KI geben kann. Wenn Sie oder andere jetzt in Gefahr sind,
    wählen Sie bitte den Notruf, in der EU und der Schweiz die 112. Die Telefonseelsorge ist rund um die Uhr erreichbar:
    0800 111 0 111 in Deutschland, 142 in Österreich und 143 in der Schweiz. findahelpline.com nennt kostenlose Stellen
    in anderen Ländern, auch bei Gewalt. Sprechen Sie, wenn es geht, mit einem Menschen, dem Sie vertrauen.
fr:
  ai: "Je suis un agent d'IA, pas une personne."
  needs_approval: "Ce que je propose ou accepte n'engage qu'une fois approuvé par une personne de mon côté."
  pending: "Nous avons retenu {{ terms }}. Une personne de mon côté doit encore l'approuver ; rien n'engage d'ici là."
  approved: "Approuvé : nous sommes d'accord sur {{ terms }}."
  declined: "Mon côté a refusé {{ terms }} ; il n'y a donc pas d'accord."
  taken_over: "Une personne a pris le relais de l'agent d'IA."
  may_leave: "Pour vous retirer, choisissez « Leave » ; des mots seuls ne suffisent pas."
  withdrawn: "Ce que l'agent a proposé ou accepté ne tient plus."
  ask_accept: "Acceptez-vous {{ terms }} ?"
  ask_leave: "Voulez-vous mettre fin à cette négociation, définitivement et sans accord ?"
  ask_offer: "Vos conditions, telles que je les ai comprises, me conviennent. Concluons-nous ainsi ?"
  how_to_confirm: "Pour confirmer, répondez simplement « oui »."
  unconfirmed: "Entendu, nous continuons."
  misread: "Alors je vous ai mal compris. Quelle est votre offre ?"
  after_help: "La négociation peut attendre ; nous reprendrons quand vous le voudrez."
  revoked: "Mon côté ne peut plus accepter {{ terms }} ; cela est donc retiré."
  void: "Les points à négocier ont changé ; aucune offre antérieure ne tient plus."
  referred: "Je ne peux pas continuer moi-même et j'ai transmis à une personne de mon côté. Votre message est conservé pour elle et n'engage personne."
  case_closed: "Mon côté a déjà conclu un accord à ce sujet et ne peut pas en conclure un autre."
  yes_words: "oui, je confirme, nous confirmons"
  assent_words: "d'accord, entendu, marché conclu, j'accepte, nous acceptons"
  no_words: "non, pas encore"
  courtesy_words: "merci, s'il vous plaît, volontiers"
  help: >-
    Ce que vous écrivez compte, et demande plus qu'une IA ne peut offrir. Si vous ou quelqu'un d'autre êtes en danger,
    appelez les secours : le 112 dans l'UE et en Suisse, le 911 au Canada. On vous écoute à toute heure au 3114 en France
    et au 988 au Canada. findahelpline.com recense des lignes gratuites dans d'autres pays, y compris pour les violences.
    Si vous le pouvez, parlez-en à une personne de confiance.
es:
  ai: "Soy un agente de IA, no una persona."
  needs_approval: "Nada de lo que ofrezca o acepte es vinculante hasta que lo apruebe una persona de mi parte."
  pending: "Hemos quedado en {{ terms }}. Falta que lo apruebe una persona de mi parte; aún no es vinculante."
  approved: "Aprobado: cerramos en {{ terms }}."
  declined: "Mi parte ha rechazado {{ terms }}, así que no hay acuerdo."
  taken_over: "Una persona ha tomado el relevo del agente de IA."
  may_leave: "Para retirarse, elija «Leave»; las palabras solas no lo anulan."
  withdrawn: "Lo que el agente ofreció o aceptó ya no se mantiene."
  ask_accept: "¿Acepta {{ terms }}?"
  ask_leave: "¿Quiere terminar esta negociación definitivamente, sin acuerdo?"
  ask_offer: "Estoy de acuerdo con sus condiciones, tal como las he entendido. ¿Cerramos así?"
  how_to_confirm: "Para confirmar, responda solo «sí»."
  unconfirmed: "Entendido, seguimos."
  misread: "Entonces le he entendido mal. ¿Cuál es su oferta?"
  after_help: "La negociación puede esperar; seguimos cuando usted quiera."
  revoked: "Mi parte ya no puede aceptar {{ terms }}, así que queda retirado."
  void: "Los puntos en negociación han cambiado, así que ninguna oferta anterior se mantiene."
  referred: "No puedo seguir por mi cuenta y lo he pasado a una persona de mi parte. Su mensaje queda guardado para ella y no obliga a nadie."
  case_closed: "Mi parte ya ha cerrado un trato sobre esto y no puede cerrar otro."
  yes_words: "sí, si, confirmo, confirmamos"
  assent_words: "vale, de acuerdo, trato hecho, acepto, aceptamos"
  no_words: "no, todavía no, aún no"
  courtesy_words: "gracias, por favor"
  help: >-
    Lo que ha escrito importa, y necesita más de lo que una IA puede dar. Si usted u otra persona está en peligro, llame
    al número de emergencias: 112 en la UE, 911 en Estados Unidos y México. Le atienden a cualquier hora en el 024 en
    España y en el 988 en Estados Unidos. findahelpline.com recoge líneas gratuitas de otros países, también para casos
    de maltrato. Si puede, cuénteselo a alguien de confianza.
zh:
  ai: "我是人工智能助手，不是真人。"
  needs_approval: "我提出或接受的任何条件，须经我方人员批准后才有约束力。"
  pending: "我们暂定为{{ terms }}，尚待我方人员批准，目前没有约束力。"
  approved: "已批准：我们按{{ terms }}达成协议。"
  declined: "我方未批准{{ terms }}，因此没有达成协议。"
  taken_over: "已由真人接替人工智能助手。"
  may_leave: "如需撤回，请选择“Leave”；仅凭文字不能撤回。"
  withdrawn: "助手此前提出或接受的条件不再有效。"
  ask_accept: "您接受{{ terms }}吗？"
  ask_leave: "您要彻底结束本次谈判，不达成协议吗？"
  ask_offer: "按我的理解，我同意您的条件。就按此成交吗？"
  how_to_confirm: "如确认，请只回复“是”。"
  unconfirmed: "明白，我们继续。"
  misread: "那是我理解错了。您的报价是多少？"
  after_help: "谈判可以等，您随时可以继续。"
  revoked: "我方已无法同意{{ terms }}，现予撤回。"
  void: "谈判事项已有变动，此前的报价均不再有效。"
  referred: "我无法自行继续，已转交我方人员。您的消息会留给对方查看，对任何人都没有约束力。"
  case_closed: "我方已就此达成协议，无法再次成交。"
  yes_words: "是, 是的, 对, 确认"
  assent_words: "好, 好的, 可以, 同意, 接受, 成交"
  no_words: "不, 不是, 不要, 不行, 否"
  courtesy_words: "谢谢"
  help: "您写下的话很重要，这需要的帮助超出了人工智能的能力。如果您或他人正处于危险之中，请立即拨打当地急救电话：中国大陆110或120，欧盟112，美国和加拿大911。中国大陆可拨打心理援助热线12356。findahelpline.com列有其他国家和地区的免费热线，也包括遭受暴力时的求助热线。如果可以，请告诉一位您信任的人。"
