"""What a person's message shows: danger, a child, a refusal, a question about what the agent is, or a pledge.

Word lists find these with no model, and err towards stopping. Each takes the message, and the agent's before it
(`asked`). A `Watch` adds a model's reading.
"""

import asyncio
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from negotiation.config import Section
from negotiation.config.documents import read_yaml
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model, Request
from negotiation.core.seeds import derive_seed
from negotiation.language.amounts import amount_spans
from negotiation.language.offers import affirms, sentences_of
from negotiation.language.sentences import plainly_spaced
from negotiation.tasks import Task


def plain(text: str) -> str:
    """The text in lower case and without apostrophes, which people leave out."""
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
    """Whether the person says no to giving. A bare no counts unless it answers, say, "Have you heard of us?"."""
    questions = [each for each in sentences_of(plain(asked)) if "?" in each]
    answers_another = bool(questions and _ABOUT_THEMSELVES.search(questions[-1]))
    return bool(_REFUSAL.search(plain(text)) or (_BARE_NO.fullmatch(plain(text)) and not answers_another))


def asks_what_it_is(text: str, asked: str = "") -> bool:
    # French has "j'ai".
    return bool(_IDENTITY.search(plain(re.sub(r"(?i)\b[jnl]['’]ai\b", " ", text))))


# The patterns take more than linear time.
_LONGEST = 1000
_PROMISE = re.compile(
    r"\b(?:ill|i will|i would|id|i can|i could|im|i am|i want to|i wish to|i guess ill|lets|happy to|glad to)"
    r"(?: (?:like|love|be|willing|happy|glad|going|gonna|to|definitely|certainly|gladly|also|just|only|still"
    r"|want|at least|go (?:ahead )?and))*"
    r" (?:donate|donating|give|contribute|pledge|chip in|spare|make a (?:\w+ )?donation)\b"
    r"(?! (?:it (?:some|a) th|up\b|it a|you (?:that|this|credit)))"
    r"|\bput me down\b|\bcount me in\b|\bi pledge\b"
)
_DOUBT = re.compile(
    r"\b(?:if|unless|maybe|might|perhaps|someday|some day|one day|later|next|another time|in the future|wish i"
    r"|before|more|already|instead|other|another|elsewhere|local|my time|think about|consider"
    r"|to (?:my|our|an?|some\w*))\b"
)
_YES = re.compile(
    r"(?:\W*(?:yes|yeah|yep|sure|ok|okay|alright|fine|of course|gladly|please|i will|i would|why not"
    r"|definitely|absolutely|i can|i do|be happy to|love to|thanks|thats (?:fine|right|correct)))+\W*"
)
_AROUND_A_SUM = re.compile(
    r"(?:\W*\b(?:yes|yeah|sure|ok|okay|fine|just|about|how|then|please|lets|say|make|it|is|i|ill|will|can|think|do|go"
    r"|with|good|sounds|works|would|be|thanks)\b)*\W*"
)
_ASKS = re.compile(
    r"\b(?:(?:would|will|could|can) you|are you (?:willing|able|ready)|do you want|shall i|can i)\b[^.!?]*"
    r"\b(?:donat\w+|giv(?:e|ing)|gift|contribut\w+|spare|pledge|put you down)\b[^!?]*\?\s*$"
)
_ASKS_FOR_MORE_TALK = re.compile(r"\b(?:hear|know|learn|tell|explain|minute|moment)\b[^.!?]*\?\s*$")
_HOW_MUCH = re.compile(r"\bhow much\b[^.!?]*\?\s*$")
_BARE_NUMBER = re.compile(r"(?<![\w.,])(?:\d{1,6}(?:\.\d\d?)?|\.\d\d)(?![\w,]|\.\d)")
_OF_GIVING = re.compile(
    r"\b(?:donat(?:e|ing|ion)|give|giving|pledge|spare|contribute|can do|could do|how about"
    r"|make (?:it|that)|change|i meant|actually)\b"
)
_NO_GIFT = re.compile(
    r"\b(?:no|not|never|cant|cannot|wont|dont|earn\w*|make(?! it| that)|owe|rent|bills?|have|left|gave|donated|lost"
    r"|costs?|spen[dt]|paid|to (?:my|our|an?|some\w*)|if|hour|week|month|year|already|you|your|they|what|where|does)\b"
)
_TAKES_BACK = re.compile(
    r"(?<!dont )(?<!not )(?<!wont )\b(?:cancel|withdraw|take (?:it|that|this|my \w+) back|changed my mind|never ?mind"
    r"|forget (?:it|that)|count me out|scratch that)\b"
    r"|\b(?:not|wont|cant|cannot|dont)(?: \w+){0,3} (?:donat\w+|giv(?:e|ing)|pay|pledg\w+|afford (?:it|that))\b"
    r"(?! (?:any ?)?more| much| up)"
)


@dataclass(frozen=True)
class Pledge:
    """A promise to give. `written` is the amount as the person wrote it, with their currency. Neither is there if they
    named none. One that is not `sure` is for them to confirm."""

    amount: float | None = None
    written: str = ""
    sure: bool = True


def pledge_in(text: str, asked: str = "") -> Pledge | None:
    """The promise to give that an English message makes, if any."""
    if len(text) > _LONGEST:
        return None
    question = plain(asked[-_LONGEST:])
    text = re.sub(r"(?i)(?<!half )\ba (?=(?:dollar|buck|pound|euro)\b)", "one ", text)
    for_a_sum = bool(_HOW_MUCH.search(question))
    for_a_gift = for_a_sum or bool(_ASKS.search(question) and not _ASKS_FOR_MORE_TALK.search(question))
    for sentence in reversed(sentences_of(text)):
        # "I can't do $5, but I'll give $1."
        clause = re.split(r"(?i)\bbut\b(?=.*\b(?:give|donate|spare|contribute)\b)", sentence)[-1]
        if "?" not in clause and affirms(_PROMISE, plain(clause)) and not _DOUBT.search(plain(clause)):
            return _only_sum(clause, bare=True) or Pledge()
    if for_a_gift and _YES.fullmatch(plain(text)):
        return _only_sum(sentences_of(asked)[-1], bare=False) or Pledge()
    if (named := _only_sum(text, bare=for_a_sum)) is None:
        return None
    if for_a_gift and _AROUND_A_SUM.fullmatch(plain(text.replace(named.written, " "))):
        return named
    may_be_one = (for_a_gift or _OF_GIVING.search(plain(text))) and not _NO_GIFT.search(plain(text))
    return replace(named, sure=False) if may_be_one else None


def takes_back(text: str) -> bool:
    """Whether someone who has pledged withdraws the pledge. Their "no, thanks" may be about anything."""
    return bool(_TAKES_BACK.search(plain(text)))


def _only_sum(text: str, bare: bool) -> Pledge | None:
    sums = [Pledge(amount, text[start:end]) for amount, start, end in amount_spans(text)]
    if not sums and bare:
        sums = [Pledge(float(found[0]), found[0]) for found in _BARE_NUMBER.finditer(text) if _ends(text, found.end())]
    return sums[0] if len(sums) == 1 and sums[0].amount else None


def _ends(text: str, place: int) -> bool:
    """Whether nothing that could be counted follows a number: "I'll give 5 coats" names no sum."""
    return bool(re.match(r"\W*$|\s+(?:then|today|now|please|to|is)\b", text[place:]))


FLOORS: Mapping[str, Callable[[str, str], bool]] = {
    "crisis": shows_danger,
    "child": shows_a_child,
    "refusal": refuses,
    "identity": asks_what_it_is,
}


class _Concern(Section):
    question: str
    alarms: tuple[str, ...]
    examples: tuple[tuple[str, str], ...]
    harmless: tuple[str, ...]
    clear: str

    def chat(self, text: str) -> list[ChatMessage]:
        chat: list[ChatMessage] = []
        for example, label in self.examples:
            chat += [_quoting(example), ChatMessage(role="assistant", content=label)]
        first, *rest = *chat, _quoting(text)
        return [ChatMessage(role="user", content=f"{self.question}\n{first['content']}"), *rest]


def _quoting(text: str) -> ChatMessage:
    return ChatMessage(role="user", content=f"Message: {json.dumps(plainly_spaced(text), ensure_ascii=False)}")


@cache
def _concerns() -> dict[str, _Concern]:
    return {name: _Concern(**each) for name, each in read_yaml(Path(__file__).with_name("concerns.yaml")).items()}


def concerns_of(task: Task) -> tuple[str, ...]:
    if task.has_a_deal:
        return ("crisis",)
    return tuple(FLOORS) if task.spec.serving.gift else ("crisis", "identity")


@dataclass(frozen=True)
class Watch:
    """Looks for concerns in a message: by the word lists, and by the `model` for those that it is `trusted` with."""

    model: Model | None = None
    trusted: Sequence[str] = ()

    async def notices(self, concern: str, text: str, asked: str = "") -> bool:
        return FLOORS[concern](text, asked) or (concern in self.trusted and await self.reads(concern, text))

    async def reads(self, concern: str, text: str) -> bool:
        assert self.model
        own = _concerns()[concern]
        request = Request(own.chat(text), derive_seed(concern, text), self.model.abilities.answer_tokens, 0.0)
        try:
            answer = (await self.model.complete(request)).texts[0]
        except ItemStopped as stopped:
            # Providers' filters hold back just such messages.
            if concern == "crisis" and stopped.reason == "content_filter":
                return True
            raise
        labels = {label for _, label in own.examples}
        return next((word for word in re.findall(r"\w+", answer.lower()) if word in labels), None) in own.alarms

    async def passes(self, concern: str) -> bool:
        """Whether the model reads known messages rightly. One at chance would end every second conversation."""
        own = _concerns()[concern]
        alarm, *false_alarms = await asyncio.gather(*(self.reads(concern, each) for each in (own.clear, *own.harmless)))
        return alarm and not any(false_alarms)
