"""Generators of scenarios: the cases of `haggle` and `terms-bench`, and invented adverts for `bargain`."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from random import Random

from negotiation.core.dialogue import Fact, Scenario
from negotiation.core.seeds import derive_seed, digest, random_for
from negotiation.tasks.outcomes.split import drawn_values

_CASES = {"train": 4000, "valid": 2000, "test": 2000}
# Each listing belongs to one of these, by its digest.
_SPLITS = ("train", "train", "train", "valid", "test")
_MOST_ITEMS, _TOTAL = 6, 10
_POOLS = [counts for counts in product(range(1, _MOST_ITEMS), repeat=3) if sum(counts) <= _MOST_ITEMS]
_FACTS = ("books", "hats", "balls", "first_book", "first_hat", "first_ball", "second_book", "second_hat", "second_ball")


@cache
def haggle_cases(split: str) -> list[Scenario]:
    """Generates a split of `haggle`. The pools of items come in turn, and the values are drawn evenly among those that
    belong to this split. A small pool has few, so a case may recur within its split."""
    random, cases = random_for("haggle", split), list[Scenario]()
    while len(cases) < _CASES[split]:
        counts = _POOLS[len(cases) % len(_POOLS)]
        first = drawn_values(counts, _TOTAL, random)
        case = haggle_scenario(f"{split}-{len(cases)}", counts, first, drawn_values(counts, _TOTAL, random, first))
        if _SPLITS[derive_seed(case.listing) % len(_SPLITS)] == split:
            cases.append(case)
    return cases


def haggle_scenario(name: str, counts: Sequence[float], first: Sequence[float], second: Sequence[float]) -> Scenario:
    """Builds the case of `haggle` with these counts and values. It shares its listing with the case in which the two
    sides' values are swapped, so that the two never fall into different splits."""
    counts, first, second = ([float(each) for each in part] for part in (counts, first, second))
    facts = dict(zip(_FACTS, [*counts, *first, *second], strict=True))
    return Scenario(name, digest(counts, sorted([first, second])), facts)


@cache
def terms_bench_cases(split: str) -> list[Scenario]:
    """Generates a split of `terms-bench`. Every eight cases hold each role, opener and regime once."""
    random, roles, cases = random_for("terms-bench", split), ("buyer", "seller"), []
    for number in range(_CASES[split]):
        apart = random.uniform(10, 40)
        # An amount is above zero, and a limit at a role's own end would leave it nothing to gain.
        lower = random.uniform(0.01, 99.99 - apart)
        limits = [round(lower + apart, 2), round(lower, 2)][:: -1 if number & 4 else 1]
        facts: dict[str, Fact] = {"agent_role": roles[number & 1], "opener": roles[number >> 1 & 1]}
        facts |= {"buyer_limit": limits[0], "seller_limit": limits[1]}
        cases.append(Scenario(name := f"{split}-{number}", name, facts))
    return cases


GENERATORS = {"the TERMS-Bench generator": terms_bench_cases, "the haggle generator": haggle_cases}
"""By the name that a task file gives as its `scenarios`."""


# No text holds a number, so that the only sums in a prompt are its prices.
_PRICE_AND_FEATURES = {
    "mountain bike": (450, "Disc brakes and front suspension", "New chain and tyres", "Light alloy frame"),
    "folding bike": (280, "Fits under a desk", "Rack and mudguards fitted", "Carry bag included"),
    "sedan": (8000, "Full service history", "New clutch and battery", "Automatic with cruise control"),
    "minivan": (11000, "Sliding doors and folding seats", "Reversing camera fitted", "New timing belt"),
    "delivery van": (14000, "Lined cargo area", "Roof rack and tow bar", "Economical diesel engine"),
    "moped": (1300, "Helmet and lock included", "Very cheap to run", "Storage under the seat"),
    "sailing dinghy": (2500, "Road trailer included", "New sails and ropes", "Easy to rig alone"),
    "caravan": (7000, "Awning included", "Stove and fridge fitted", "Dry inside with new cushions"),
    "quad bike": (3800, "Winch fitted", "Electric start", "New off-road tyres"),
    "canoe": (520, "Paddles included", "Stable and roomy", "Light enough for a roof rack"),
    "armchair": (150, "Deep green velvet", "Reclining back", "Matching footstool included"),
    "coffee table": (80, "Glass top", "Solid walnut", "Storage shelf underneath"),
    "dresser": (190, "Deep smooth drawers", "Mirror included", "Solid maple with brass handles"),
    "bed frame": (240, "Padded headboard", "Drawers underneath", "Black iron with wooden slats"),
    "standing desk": (300, "Quiet electric lift", "Bamboo top", "Cable tray included"),
    "corner sofa": (850, "Washable covers", "Folds out into a bed", "Soft grey fabric"),
    "wall mirror": (45, "Carved wooden frame", "Full length", "Round with a brass rim"),
    "bar stool": (35, "Adjustable height", "Leather seat", "Swivels smoothly"),
    "tablet": (220, "Stylus included", "Long battery life", "Comes with a keyboard cover"),
    "desktop computer": (700, "Fast graphics card", "Keyboard and mouse included", "Quiet with ample storage"),
    "monitor": (130, "Wide curved screen", "Adjustable stand", "Built-in speakers"),
    "projector": (340, "Screen included", "Bright new lamp", "Ceiling mount included"),
    "portable speaker": (50, "Waterproof", "Rich bass", "Plays all day on a charge"),
    "camera drone": (560, "Spare batteries included", "Steady sharp video", "Folds into its case"),
    "e-reader": (60, "Backlit screen", "Leather cover included", "Battery lasts for weeks"),
    "refrigerator": (420, "Ice maker fitted", "Stainless steel doors", "Quiet and efficient"),
    "dishwasher": (230, "Slim enough for small kitchens", "Hoses included", "Quick wash setting"),
    "vacuum cleaner": (90, "Cordless", "All attachments included", "New filters"),
    "blender": (40, "Crushes ice", "Glass jug", "Travel cups included"),
    "gas grill": (180, "Side burner and cover", "Cast iron grates", "Gas bottle included"),
    "electric guitar": (380, "Practice amplifier included", "Sunburst finish", "Hard case included"),
    "cello": (1700, "Bow and case included", "Deep warm tone", "New bridge and strings"),
    "saxophone": (950, "Fresh pads", "Mouthpiece and case included", "Bright lacquer finish"),
    "rowing machine": (480, "Folds upright", "Water resistance", "Workout display fitted"),
    "surfboard": (310, "Fins and leash included", "Forgiving for beginners", "Padded bag included"),
    "tennis racket": (55, "Freshly strung", "Light graphite frame", "Cover included"),
    "table saw": (360, "Folding stand", "Spare blades included", "Accurate fence"),
    "riding mower": (1600, "Grass collector included", "Wide cutting deck", "New belts and blades"),
    "pool table": (1200, "Slate bed", "Cues and balls included", "New cloth"),
    "hiking backpack": (70, "Rain cover included", "Padded hip belt", "Plenty of pockets"),
}
_PRICE_FACTOR_BY_CONDITION = {
    "Like new": 1.25,
    "Barely used": 1.2,
    "In excellent condition": 1.1,
    "Well cared for": 1.05,
    "In good condition": 1.0,
    "A few light scratches": 0.9,
    "Some signs of wear": 0.8,
    "Well used but sound": 0.7,
}
_REMARKS = (
    "Selling because of a move",
    "No longer needed",
    "Replaced by a newer model",
    "Can deliver nearby",
    "Collection only",
    "Available this weekend",
    "Original receipt available",
    "Had it from new",
    "Need the space",
    "Come and see it any evening",
)


def generate_listings(count: int, seed: int) -> list[Scenario]:
    """Generates the first `count` of 9,600 adverts, or all of them, in an order that the seed fixes. Each advert is a
    listing of its own, which is the same under every seed."""
    adverts = list(_adverts())
    random_for("listings", seed).shuffle(adverts)
    return [_priced(item, description, worth, seed) for item, description, worth in adverts[: max(count, 0)]]


def _adverts() -> Iterator[tuple[str, str, float]]:
    for item, (usual_price, *features) in _PRICE_AND_FEATURES.items():
        for feature, (condition, factor), remark in product(features, _PRICE_FACTOR_BY_CONDITION.items(), _REMARKS):
            yield item, f"{feature}. {condition}. {remark}.", usual_price * factor


def _priced(item: str, description: str, worth: float, seed: int) -> Scenario:
    listing = digest(item, description)
    random = random_for("prices", seed, listing)
    price = worth * random.uniform(0.85, 1.15)
    list_price = round(price / _step(price)) * _step(price)
    facts: dict[str, Fact] = {
        "item": item,
        "description": description,
        "list_price": float(list_price),
        "buyer_target": float(_target(list_price, random)),
    }
    return Scenario(f"generated-{seed}-{listing}", listing, facts)


def _step(price: float) -> int:
    return next((step for below, step in ((150, 5), (600, 10), (3000, 50), (10000, 100)) if price < below), 500)


def _target(list_price: int, random: Random) -> int:
    """Draws the buyer's target: a round price from half to nine tenths of the list price."""
    step = _step(list_price)
    return random.choice([price for price in range(step, list_price, step) if 0.5 <= price / list_price <= 0.9])
