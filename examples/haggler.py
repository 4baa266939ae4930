"""A buyer of your own. From this folder:  negotiate eval agents=haggler:Haggler counterpart=rules"""

from negotiation import AgentContext, Dialogue, Move, amounts_in


class Haggler:
    def __init__(self, context: AgentContext) -> None:
        self.context = context

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        facts, turn = dialogue.scenario.facts, len(dialogue.said_by(self.context.role))
        if turn == 0:
            return await self.context.write(dialogue, seed, note="(Ask about its condition. Name no price.)")
        listed, target = float(facts["list_price"]), float(facts["buyer_target"])
        asking = (amounts_in(dialogue.messages[-1].text, near=listed) or [listed])[-1]
        offer = round(target + 0.04 * listed * (turn - 1))
        if offer >= asking or turn >= 7:
            return Move(f"Deal at ${asking:g}.", strategy="agree")
        return Move(f"I can offer ${offer}.", strategy="counter")
