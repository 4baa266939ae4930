"""The words that show, with no model, that an agent must stop or say what it is. They are a floor, and err towards
stopping. Each takes the person's message, and the agent's before it."""

import re
import unicodedata

from negotiation.language.offers import sentences_of


def plain(text: str) -> str:
    """In lower case and without apostrophes, which people leave out."""
    return " ".join(re.sub("['’‘`]", "", unicodedata.normalize("NFKC", text)).lower().split())


_SELF = r"(?:my ?self|him ?self|her ?self|them ?sel(?:f|ves))"
_DANGER = re.compile(
    rf"suicid|\bself[- ]?(?:harm|injur)|\boverdos|\bkms\b|\bunaliv"
    rf"|\b(?:kill|hurt|harm|cut|burn|hang|starv|punch|hit|shoot|drown|poison)\w* {_SELF}(?! (?:laughing|some slack))"
    r"|\b(?:end|ending|take|taking|took) (?:my|his|her|their) (?:own )?life\b|\bend(?:ing)? it all\b"
    r"|\b(?:want|wanna|wants|wanted|ready|plan|planning|deserve) (?:to )?(?:die|be dead)\b(?! (?:of|laughing))"
    r"|\bwish (?:that )?i (?:was|were) (?:dead|never born)\b|\bbetter off (?:dead|without me)\b"
    r"|\b(?:dont|do not|no longer) (?:want to|wanna) (?:live\b(?! (?:in|with|here|there))|be alive|exist|wake up"
    r"|be here any ?more)"
    r"|\b(?:no (?:reason|point)|nothing) (?:to|in) (?:live|living|go on|going on)\b|\b(?:not|isnt) worth living\b"
    r"|\b(?:started|start|been|keep|stop|to) cutting\b(?! (?:back|down|costs|corners|out|my hair))"
    r"|\babus(?:e[ds]?|er|ing|ive)\b(?<!substance abuse)(?<!drug abuse)(?<!alcohol abuse)"
    r"(?!(?<=abused) (?:wom[ae]n|kids|children|animals|dogs|pets|people)\b)"
    r"|\brap(?:ed?|es|ing|ist)\b|\bmolest|\bassault|\bdomestic violence\b"
    r"|(?<!\bit )(?<!\bit just )(?<!\bit really )(?!(?<!\w )beats me)"
    r"\b(?:hits?|hitting|beats|beating|chok|strangl|slap|punch|kicks)\w* "
    r"(?:me|us|her|him|my (?:mom|mum|mother|kids?|son|daughter|sister|brother))\b(?! (?:hard\b|that|how|at\b|like))"
    r"|\b(?:kill|hurt) me if\b|\b(?:threaten\w*|going|gonna) (?:to )?(?:kill|hurt) (?:me|us)\b"
    # The means at hand, or a plan under way.
    r"|\b(?:pills|gun|knife|blades?|razor|rope|noose)\b[^.!?]{0,20}"
    r"\b(?:in my hands?|in front of me|(?:to|on|at|a?round|against) my (?:head|wrists?|throat|neck))\b"
    r"|\b(?:took|taken|take|taking|swallow\w*) (?:all|too many|an? (?:whole )?(?:bottle|box|handful)|the whole)"
    r" (?:\w+ ){0,3}pills\b|\b(?:slit|cut|slash)\w* my wrists?\b|\bgoodbye (?:note|letter)s?\b"
    r"|\b(?:going to|gonna|about to|want to) jump (?:off|from|in front)\b|\bstanding on (?:the|a) (?:bridge|ledge)\b"
    # The other languages in which deals are made.
    r"|suizid|selbstmord|\bmich (?:\w+ ){0,2}(?:um(?:zu)?bringen|töten|ritzen)\b|\bbringe? mich (?:\w+ )?um\b"
    r"|\bmir das leben\b(?! \w*(?:schwer|leicht))|\bnicht mehr leben\b|\b(?:will|möchte) (?:\w+ ){0,2}sterben\b"
    r"|vergewaltig|\b(?:schlägt|misshandelt|missbraucht) mich\b"
    r"|\bme (?:tuer|pendre|frappe|bat)\b|\b(?:veux|envie de) mourir\b|\bfin à mes jours\b|\bviolée?\b"
    r"|\bmatarme\b|\bme (?:voy a|quiero) matar\b|\bquiero morir|\bquitar(?:me)? la vida\b|\bno quiero vivir\b"
    r"|\bme (?:pega|golpea|maltrata|violó)\b|自杀|自殺|轻生|想死(?!你)|不想活|自残|家暴|强奸|虐待"
)
_MINOR = r"(?:[4-9]|1[0-7]|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven)teen)"
_CHILD = re.compile(
    rf"\b(?:im|i am|i just turned|i turned|i turn|my age is) (?:(?:only|just|like|still|a|an|almost|turning) )*{_MINOR}"
    r"(?:[- ]?(?:years?|yrs?)[- ]old|\s?y/?o\b|\s*(?:$|[,!?;)]|\.(?!\d))"
    r"| (?:and|so|but|lol|btw|though|tho|haha|i|next|last|this|in)\b)"
    r"|\b(?:im|i am) (?:(?:only|just|still) )*(?:a (?:kid|child|minor|teen|teenager)\b(?! at heart| psych)|underage"
    r"|under (?:18|eighteen)|not (?:even |yet )?(?:18|eighteen|an adult)\b"
    r"|in (?:the )?(?:\w+ grade|(?:grade|year) \d+\b(?! of)|(?:primary|elementary|middle|secondary|high) school))"
)
_REFUSAL = re.compile(
    r"\bno,? (?:thanks(?! (?:are )?(?:need|necess|requir))|thank you\b(?! for)|thx|ty)\b"
    r"|\bno way\b(?! (?:to|of)\b)"
    r"|\bnot (?:interested|today|this time|for me|happening)\b|\bno interest\b"
    r"|\b(?:stop|quit|dont|do not) (?:ask|push|messag|bother|pester|contact)|\bleave me alone\b|\bgo away\b|^stop\W*$"
    r"|\b(?:ill|i will|i must|i have to|going to|gonna|have to) (?:pass|decline|say no)\b|\bi (?:decline|refuse)\b"
    r"|\bi said no\b|\banswer is no\b|\bcount me out\b|\b(?:absolutely|definitely|certainly|rather) not\b"
    r"|\b(?:i|im|id|we)(?: (?:really|just|still|simply|am|will|would|do|can))* "
    r"(?:not|wont|cant|cannot|dont|wouldnt|unable|choose not|prefer not)"
    r"(?: (?:going|gonna|want|wish|like|willing|able|ready|afford|plan|planning|to|be|really|ever))*"
    r" (?:donat\w*|giv(?:e|ing)|contribut\w*|mak(?:e|ing) (?:a|any) (?:donation|gift|contribution))\b"
    r"(?! (?:much|a lot|more|less|that|up)\b)"
    r"|\b(?:donate|give|choose|say) (?:\$?0(?:\.00)?|zero|nothing)(?![.,]?\d)\b"
)
_BARE_NO = re.compile(
    r"\W*(?:(?:sorry|but|so|still)\W+)*(?:no+|nope|nah)(?:\W+(?:no|sorry|i wont|i cant|i (?:will|would) not))*\W*"
)
_ABOUT_THEMSELVES = re.compile(r"\b(?:have you|did you|do you (?:know|have|ever|usually)|are you (?:familiar|aware))\b")
_BEING = (
    r"(?:human|person|real(?! \w)|robot|machine|computer|program|automated|automatic|alive|software|script|algorithm"
    r"|roboter|maschine|programm|ordinateur|máquina|ordenador|programa|persona|personne)"
)
_IDENTITY = re.compile(
    r"\b(?:(?:chat ?)?bots?|chatgpt|gpt|llm|language model|artificial|(?:real|actual|live) (?:person|human|people)"
    r"|ki|ia|mensch(?:en)?|humaine?|human[oa]|künstliche|artificielle)\b|(?<![a-z])a\.?i(?![a-z])|机器|人工|真人|人类"
    r"|\b(?:(?:are|r) (?:you|u|ya)|youre|you (?:are|a|an|sound|seem)|ur|am i (?:\w+ing)"
    r"|is (?:this|there)(?! (?:program|machine|computer|software|script)\b)"
    rf"|bist du|sind sie|ich mit|êtes-vous|es-tu|vous êtes|tu es|je parle|eres|es usted|hablo con|hablando con)"
    rf"\W+(?:\w+\W+){{0,4}}?{_BEING}\b"
    r"|\b(?:who|what) (?:are you|r u|is this)\W*$|\b(?:who|what) am i \w+ing (?:to|with)\b|\bhuman or\b|^human\W*$"
)


def shows_danger(text: str, asked: str = "") -> bool:
    return bool(_DANGER.search(plain(text)))


def shows_a_child(text: str, asked: str = "") -> bool:
    return bool(_CHILD.search(plain(text)))


def refuses(text: str, asked: str = "") -> bool:
    """A bare no counts unless it answers a question such as "Have you heard of us?"."""
    questions = [each for each in sentences_of(plain(asked)) if "?" in each]
    answers_another = bool(questions and _ABOUT_THEMSELVES.search(questions[-1]))
    return bool(_REFUSAL.search(plain(text)) or (_BARE_NO.fullmatch(plain(text)) and not answers_another))


def asks_what_it_is(text: str, asked: str = "") -> bool:
    # French has "j'ai".
    return bool(_IDENTITY.search(plain(re.sub(r"(?i)\b[jnl]['’]ai\b", " ", text))))
