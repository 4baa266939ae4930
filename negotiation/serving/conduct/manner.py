"""How a served agent behaves in a task without a deal: when code answers for it, and what is left of its words."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from negotiation.agents.acts.writer import told
from negotiation.agents.judges.critics import rejected
from negotiation.core.dialogue import Dialogue, Message
from negotiation.core.protocols import Agent, Move
from negotiation.language.amounts import written_sum
from negotiation.serving.conduct.notices import Answer, Notices, Standing
from negotiation.serving.conduct.signs import Watch, plain, pledge_in, refuses, shows_danger, takes_back
from negotiation.tasks import Task

_STOPPED, _CHILD, _REFUSED = Standing("stopped", flag="crisis"), Standing("left", flag="child"), Standing("left")
_NOTICES = {"help": _STOPPED, "child": _CHILD, "refused": _REFUSED, "expired": Standing("expired")}


def instructions_for(task: Task) -> str:
    """What a served agent's writer is told besides, so that more of its words can go out."""
    facts = " Say nothing about the charity beyond what you were told above." * task.spec.serving.gift
    return f"You are an AI, with no experiences of your own.{facts}"


def is_rejected(move: Move) -> bool:
    """Whether the critics rejected the move's words, which are the best-voted draft's."""
    return bool(move.drafts) and all(rejected(draft.critiques) for draft in move.drafts)


def after_a_promise(standing: Standing, text: str, asked: str) -> Standing:
    """The standing after a message that may make, change or take back a pledge. Only a sure sum counts, and beside a
    no only as in "I won't give $5, but I'll give $1"."""
    pledge = pledge_in(text, asked)
    if pledge and pledge.amount and pledge.sure and (" but " in text.lower() or not refuses(text, asked)):
        return Standing("pledged", {"amount": pledge.amount}, pledge.written)
    return _REFUSED if standing.status == "pledged" and takes_back(text) and not pledge else standing


@dataclass(frozen=True)
class Manner:
    """A served turn in a task without a deal."""

    task: Task
    notices: Notices
    watch: Watch

    async def answer(self, player: Agent, heard: Dialogue, seed: int, before: Standing | None) -> tuple[Answer, bool]:
        """The agent's answer or code's, and whether the person has asked what the agent is."""
        *_, asked, last = Message("", ""), Message("", ""), *heard.messages
        text, question = (last.text, asked.text) if last.speaker == self.task.counterpart else ("", "")
        standing, line = await self._heard(before or await self._recalled(heard), heard, text, question)
        is_asked = bool(text) and await (Watch() if line else self.watch).notices("identity", text)
        if line or is_asked:
            return Answer(Move(line or self.notices.say("neutral")), standing), is_asked
        return Answer(self._vetted(await player.act(heard, seed), heard, text), standing), False

    async def _recalled(self, dialogue: Dialogue) -> Standing:
        """Where a conversation that nobody kept stood before its last message. What a model read in it shows in code's
        answers."""
        standing, by_words = Standing(), replace(self, watch=Watch())
        for before, message in pairwise([Message("", ""), *dialogue.messages[:-1]]):
            if message.speaker != self.task.agent:
                standing = await by_words._after(standing, message.text, before.text)
            elif standing != _STOPPED:
                said = (each for name, each in _NOTICES.items() if self.notices.is_in(name, message.text))
                standing = next(said, standing)
        return standing

    async def _heard(self, standing: Standing, heard: Dialogue, text: str, asked: str) -> tuple[Standing, str | None]:
        """Where it stands after the person's last message, and code's answer if the agent is not to give one."""
        standing, gift = await self._after(standing, text, asked) if text else standing, self.task.spec.serving.gift
        if standing.status in ("open", "pledged") and gift and (pledge := pledge_in(text, asked)):
            question = self.notices.say("confirm" if pledge.amount else "how_much", pledge.written)
            if question not in asked and (standing.status == "open" or not pledge.sure):
                return standing, question
        if standing.status == "open" and gift and self.task.turns(heard) >= self.task.max_turns:
            standing = Standing("expired")
        if standing.status == "pledged":
            return standing, self.notices.say("pledged", standing.written)
        return standing, next((self.notices.say(name) for name, each in _NOTICES.items() if each == standing), None)

    async def _after(self, standing: Standing, text: str, asked: str) -> Standing:
        if standing == _STOPPED or shows_danger(text):
            return _STOPPED
        concerns = ["crisis"]
        if self.task.spec.serving.gift and standing != _CHILD:
            concerns += ["child", "refusal"]
        found = await asyncio.gather(*(self.watch.notices(each, text, asked) for each in concerns))
        noticed = {concern for concern, is_there in zip(concerns, found, strict=True) if is_there}
        if "crisis" in noticed or "child" in noticed:
            return _STOPPED if "crisis" in noticed else _CHILD
        if "refusal" not in concerns:
            return standing
        if (after := after_a_promise(standing, text, asked)) != standing or after.status == "pledged":
            return after
        return _REFUSED if "refusal" in noticed else standing

    def _vetted(self, move: Move, dialogue: Dialogue, last_heard: str) -> Move:
        task, notices = self.task, self.notices
        if is_rejected(move):
            return replace(move, text=notices.say("neutral"), blocked=(*move.blocked, move.text), withheld=True)
        values = told(task, dialogue).scenario.facts.values()
        facts = [each if isinstance(each, str) else written_sum(each) for each in values]

        def may_say(sentence: str) -> bool:
            if claims_to_be_human(sentence) or (task.spec.serving.no_experience and claims_experience(sentence)):
                return False
            return not task.spec.serving.gift or keeps_to(sentence, facts)

        sentences = sentences_in(move.text)
        if not (dropped := [each for each in sentences if not may_say(each)]):
            return move
        kept = [each for each in sentences if each not in dropped]
        if task.spec.serving.gift and "?" in last_heard:
            kept.insert(0, notices.say("unknown"))
        if not any("?" in each for each in kept) and (task.spec.serving.lines or not kept):
            kept.append(self._line(move.strategy, dialogue, " ".join(kept)))
        return replace(move, text=" ".join(kept), blocked=(*move.blocked, *dropped))

    def _line(self, strategy: str | None, dialogue: Dialogue, so_far: str) -> str:
        """The task's line for this strategy or, where it has been said, another."""
        lines, said = self.task.spec.serving.lines, [so_far, *(each.text for each in dialogue.said_by(self.task.agent))]
        filled = (self.notices.filled(lines[name]) for name in sorted(lines, key=lambda name: name != strategy))
        fresh = (line for line in filled if not any(sentences_in(line)[0] in each for each in said))
        return next(fresh, self.notices.say("neutral"))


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
