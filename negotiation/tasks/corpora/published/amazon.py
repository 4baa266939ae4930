"""AmazonHistoryPrice: products with their real prices, made into cases as arXiv 2402.15813 does."""

from pydantic import BaseModel

from negotiation.core.dialogue import Fact
from negotiation.tasks.corpora.entries import FileEntry
from negotiation.tasks.corpora.published.craigslist import Price
from negotiation.tasks.corpora.records import Corpus, CorpusBuilder, listing_of

LAYOUT = "amazon-history-price"
KEYS = {"title", "lowest_price", "highest_price"}
_BUDGET = 0.8


class _Product(BaseModel):
    title: str
    description: str | None = None
    list_price: Price | None = None
    lowest_price: Price
    highest_price: Price


def read(entries: list[FileEntry], corpus: CorpusBuilder) -> Corpus:
    for entry in entries:
        product = entry.parse(_Product)
        listed = max(product.list_price or 0, product.highest_price)
        if min(listed, product.lowest_price) <= 0:
            corpus.skipped["product without positive prices"] += 1
            continue
        # The paper gives the buyer no target but its budget.
        budget, listing = round(_BUDGET * listed, 6), listing_of(product.title)
        facts: dict[str, Fact] = {"item": product.title.strip(), "list_price": listed, "buyer_target": budget}
        facts |= {"buyer_limit": budget, "seller_limit": product.lowest_price}
        facts |= {"description": product.description.strip()} if product.description else {}
        corpus.add(listing, listing, facts, line=entry.line)
    return corpus.build(LAYOUT, "bargain")
