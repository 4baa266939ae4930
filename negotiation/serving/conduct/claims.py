"""Which of a model's sentences a served agent may say."""

import re
from collections.abc import Iterable
from pathlib import Path

from negotiation.serving.conduct.signs import plain

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_IS_HUMAN = re.compile(
    r"\b(?:im|i am|this is|youre \w+ing (?:to|with)|you are \w+ing (?:to|with))"
    r" (?:(?:a|an|just|only|very|really|definitely|100%|totally|fellow|real|actual|live) )*"
    r"(?:human|real person|real\W*$|person\b(?! who| that)|flesh)"
    r"|\b(?:im|i am) (?:not|no) (?:a |an )?(?:ai|bot|chatbot|robot|machine|computer|program)\b"
    r"|\bich bin (?:ein (?:echter )?mensch|keine? (?:ki|bot|roboter|maschine))|\bsoy (?:human[oa]|una persona)"
    r"|\bno soy una? (?:ia|bot|robot|máquina)|\bje suis (?:un )?(?:humain|une (?:vraie )?personne)"
    r"|\bne suis pas une? (?:ia|bot|robot|machine)|我是(?:真人|人类)|我不是(?:机器|人工智能|ai)"
)
# What an agent may say of itself is about this conversation. Anything else after "I" is taken for a life of its own.
_SAYS_I = re.compile(r"\b(?:i|im|ive|id|ill|my|mine|myself|me too|me neither)\b")
_OF_THIS_TALK = re.compile(
    r"\b(?:i|im|id|ill)(?: (?:am|would|will|can|cant|cannot|could|do|dont|not|really|truly|so|very|just|also|completely"
    r"|totally|only|certainly|definitely|be|always|still|deeply|strongly|sincerely|was))*"
    r" (?:sorry|glad|happy|here|hear|understand|see|think|hope|hoping|wonder\w*|curious|imagine|listen\w*|suggest"
    r"|recommend|encourage|appreciate|agree|believe|sure|ask\w*|help|tell|say|share|explain|want to|like to|love to"
    r"|know (?:that|this|it|you)|proud of you|sense|notice|an ai|support|assure|reaching out)\b"
    r"|\b(?:can|may|could|shall|how can) i\b|\bmy (?:advice|suggestion|question|apologies|pleasure)\b"
)
_LIKE_EXPERIENCE = re.compile(
    r"\b(?:same here|been there|from (?:my own |personal )?experience|as an? \w+,? i"
    r"|(?:happen\w* to|help(?:ed|s)|work(?:ed|s) for|taught|reminds) me(?! (?:to )?(?:understand|see|know|help)))\b"
)
# "It is." has no word of its own, and takes its claim from the question.
_BARE_ANSWER = re.compile(
    r"(?:\W*\b(?:it|its|they|we|that|thats|this|there|i|so|is|are|am|was|do|does|did|can|will|would|have|has"
    r"|really|completely|totally|very|much|also|too|think|be)\b)+[.!\s]*"
)
_HARMLESS_DENIAL = re.compile(r"\bno (?:pressure|problem|worries|obligation)\b")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[%$€£]")
_ASKING_WORDS = Path(__file__).with_name("asking_words.txt").read_text(encoding="utf-8").split()


def sentences_in(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if each.strip()]


def claims_to_be_human(text: str) -> bool:
    return any(_IS_HUMAN.search(plain(each)) for each in sentences_in(text))


def claims_experience(sentence: str) -> bool:
    said = plain(sentence)
    return bool(_SAYS_I.search(_OF_THIS_TALK.sub("", said)) or _LIKE_EXPERIENCE.search(said))


def keeps_to(sentence: str, facts: Iterable[str]) -> bool:
    """Whether each word is in the facts, or is one of courtesy and asking. No list of false claims is complete, so the
    list is of what is allowed. It has no "yes" and no "not", which could answer a question about the charity."""
    if _BARE_ANSWER.fullmatch(plain(sentence)):
        return False
    return _stems(_HARMLESS_DENIAL.sub("", plain(sentence))) <= _stems(plain(" ".join([*facts, *_ASKING_WORDS])))


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in _WORD.findall(text)}
