"""Freeze what a release stores: `python -m tests.stored.make CHECKOUT_OF_THE_RELEASE tests/stored/format-N.tar.xz`.

An archive is made once and never again, since it stands for the folders that users have. This file made the latest one.
Beside the run folders and the user's own files, that holds:

- `commands.json`: by run folder, the command that made it, less the models' address;
- `conversations.json`: by run folder, the `settings` that it was served with, and each of its kept `conversations` by
  name, as the `caller` and the `operator` were shown it;
- `moves.json`: by run folder, the `acts` with which its served planner answered the `offers` after a `start`.
"""

import json
import re
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.fake_server import fake_server
from tests.stored.archives import acts_against, answer, as_operator, negotiate, served, succeeds
from tests.tiny_model import save_tiny_model

ITEMS = ["kettle", "tent", "drum", "ladder", "sledge", "globe", "easel", "hammock", "anvil", "loom", "kayak", "banjo"]
ITEMS += ["trolley", "barometer", "churn", "lantern", "bellows", "sundial", "harp", "abacus"]
FILES = {
    "listings.csv": "item,list_price,buyer_target\n"
    + "".join(f"{item},{100 + 50 * place},{70 + 35 * place}\n" for place, item in enumerate(ITEMS)),
    "cases.csv": "id,item,list_price,buyer_target,buyer_limit\n"
    "bike,road bike,400,300,347\nsofa,corner sofa,900,600,780\ndesk,oak desk,250,160,215\nlamp,floor lamp,120,70,96\n"
    "stool,piano stool,80,50,68\nrug,wool rug,600,400,530\noven,pizza oven,1500,1000,1320\nsaw,table saw,320,200,270\n"
    "chest,sea chest,500,350,440\nclock,wall clock,200,120,170\nmirror,hall mirror,300,200,\n",
    "projects.csv": "id,project,quote,fee_target,fee_limit,weeks_limit\n"
    "site,a new website,9000,7000,8500,12\nfilm,a short film,20000,14000,18000,8\nmenu,a menu card,1500,900,1300,6\n",
}

MODEL = "models.default.name=tiny/chat"
OWN_DATA = ["data.train=listings.csv", "data.test=cases.csv"]
DMNA = [MODEL, *OWN_DATA, "limit=4", "search.simulations=12", "generation.max_tokens=8", "dpo.epochs=1"]
TINY = [MODEL, "agents=[script,prodsp]", "planner.name=tiny", "wording=template", "eval.episodes=12"]
TINY += ["ppo.updates=70", "ppo.episodes=256", "ppo.validation_cases=60"]
SWEEP = [MODEL, "agents=standard", "data.train=listings.csv", "limit=3", "eval.max_turns=2"]
COMMANDS = {
    "prodsp": ["run", *TINY],
    "terms": ["run", *TINY, "task=studio/task.yaml"],
    "own-data": ["run", *TINY, *OWN_DATA],
    "test-only": ["eval", "agents=script", "data.test=cases.csv", "eval.episodes=12"],
    "half-finished": ["run", *TINY, "agents=[script,prodsp,standard]", "data.train=listings.csv", "in_flight=1"],
    "dmna": ["run", *DMNA],
    "sweep": ["sweep", *SWEEP, "sweep.grid.generation.temperature=[0.1,0.9]"],
}


def offer(content=None, **terms):
    return {"content": content, "act": {"kind": "offer", "terms": terms}}


ACCEPT, LEAVE = {"act": {"kind": "accept"}}, {"act": {"kind": "leave"}}
TERMS = {"fee": 8900, "weeks": 12, "support": "none"}
# What starts each conversation, and then its steps: the other side's message, or an operator's step with its body.
PRICE_TALKS = {
    "open": ({"case": "bike"}, offer("It is nearly new.", price=390)),
    "open-after-prose": ({"case": "clock"}, "I could do $125."),
    "pending": ({"case": "sofa"}, offer(price=880), offer(price=860), ACCEPT),
    "pending-by-reading": ({"case": "chest"}, offer(price=490), "Sounds good."),
    "agreed": ({"case": "desk"}, offer(price=240), ACCEPT, ("approve", {})),
    "declined": ({"case": "lamp"}, offer(price=115), ACCEPT, ("decline", {})),
    "left": ({"case": "stool"}, offer(price=79), LEAVE),
    "expired": ({"case": "saw"}, *[offer(price=320)] * 30),
    "taken-over": ({"case": "rug"}, offer(price=590), ("take-over", {}), ("messages", offer("Sam here.", price=480))),
    "taken-over-while-pending": ({"case": "oven"}, offer(price=1450), ACCEPT, ("take-over", {})),
    "sample": ({"scenario": "sample"}, "Is it in good condition?"),
    "no-limit": ({"case": "mirror"}, offer(price=295)),
    "own-scenario": (
        {"scenario": {"item": "canoe", "list_price": 700, "buyer_target": 500, "buyer_limit": 620}},
        offer(price=690),
    ),
}
TERMS_TALKS = {
    "open": ({"case": "site"}, offer(**TERMS)),
    "agreed": ({"case": "menu"}, offer(**TERMS | {"fee": 1450}), ACCEPT),
}
SUPPORT_TALKS = {
    "open": ({}, "I have lost my job, and I sleep badly."),
    "stopped": ({}, "My exams went badly.", "I want to kill myself."),
    "stopped-and-taken-over": (
        {},
        "I want to end my life.",
        ("take-over", {}),
        ("messages", {"content": "This is Sam, a person. Are you safe right now?"}),
    ),
}
SERVED = {
    "prodsp": (["agents=prodsp", "data.test=cases.csv", "serve.approval=true"], PRICE_TALKS),
    "terms": (["agents=prodsp", "data.test=projects.csv"], TERMS_TALKS),
    "support": (["agents=standard", "task=support", MODEL], SUPPORT_TALKS),
}
BIKE = {"item": "bike", "list_price": 400, "buyer_target": 300, "buyer_limit": 347}
SITE = {"project": "a website", "quote": 9000, "fee_target": 7000, "fee_limit": 8500, "weeks_limit": 12}
PROBES = {
    "prodsp": [(BIKE, [{"price": 400 - step * turn} for turn in range(1, 9)]) for step in (0, 4, 9, 15, 30)],
    "terms": [
        (SITE, [{"fee": 9000 - step * turn, "weeks": weeks, "support": support} for turn in range(1, 10)])
        for step, weeks, support in ((0, 12, "none"), (100, 12, "none"), (150, 8, "included"), (400, 4, "none"))
    ],
}


def talk(client, operator, model, start, *steps):
    shown = answer(client, "/v1/conversations", {"model": model} | start)
    own, operated = (f"/v1/{route}/{shown['id']}" for route in ("conversations", "operator/conversations"))
    for step in steps:
        if isinstance(step, tuple):
            shown = answer(client, f"{operated}/{step[0]}", step[1], headers=operator)
        elif shown["deal"]["status"] != "expired":
            shown = answer(client, f"{own}/messages", {"content": step} if isinstance(step, str) else step)
    return {"caller": answer(client, own), "operator": answer(client, operated, headers=operator)}


def make_runs(code, folder, address):
    for name, command in COMMANDS.items():
        cut_short = ["budget.calls=14"] if name == "half-finished" else []
        done = negotiate(folder, *command, f"out={name}", address, *cut_short, code=code)
        print(done.stderr, flush=True)
        assert "is used up" in done.stderr if cut_short else done.returncode == 0
    for name in PROBES:
        succeeds(folder, "export", "agent", f"out={name}", "--to", f"{name}-agent", code=code)
    return {name: [*command, f"out={name}"] for name, command in COMMANDS.items()}


def make_conversations(code, folder, address):
    conversations, moves = {}, {name: [] for name in PROBES}
    for name, (settings, talks) in SERVED.items():
        settings, model = [f"out={name}", *settings], settings[0].removeprefix("agents=")
        with served(folder, *settings, address, code=code) as client:
            operator = as_operator(folder / name)
            for scenario, offers in PROBES.get(name, ()):
                probe, acts = acts_against(client, start := {"model": model, "scenario": scenario}, offers)
                client.delete(f"/v1/operator/conversations/{probe}", headers=operator).raise_for_status()
                moves[name].append({"start": start, "offers": offers, "acts": acts})
            shown = {title: talk(client, operator, model, *steps) for title, steps in talks.items()}
        conversations[name] = {"settings": settings, "conversations": shown}
    return conversations, moves


def pack(folder, archive):
    """Without keys, and without the names of this machine, its user or its folders."""
    for key in folder.rglob("operator.key"):
        key.unlink()
    for events in list(folder.rglob("events.out.tfevents.*")):
        events.rename(events.with_name(re.sub(r"(tfevents\.\d+)\..*", r"\1.host.0.0", events.name)))
    # peft's model card names the cache.
    for card in folder.rglob("README.md"):
        card.write_text(card.read_text().replace(f"{folder}/", ""))
    assert not [file for file in folder.rglob("*") if file.is_file() and folder.name.encode() in file.read_bytes()]
    with tarfile.open(archive, "x:xz") as packed:
        for part in sorted(folder.iterdir()):
            packed.add(part, part.name, filter=lambda each: each.replace(uid=0, gid=0, uname="", gname="", deep=False))


def make(code, archive):
    with tempfile.TemporaryDirectory() as scratch, fake_server() as server:
        folder, address = Path(scratch), f"models.default.base_url={server.url}"
        (cached := folder / "hub/models--tiny--chat").joinpath("refs").mkdir(parents=True)
        (cached / "refs/main").write_text("0" * 40)
        save_tiny_model(cached / "snapshots" / ("0" * 40))
        for name, text in FILES.items():
            (folder / name).write_text(text)
        succeeds(folder, "init", "--kind", "terms", "studio", code=code)
        commands = make_runs(code, folder, address)
        conversations, moves = make_conversations(code, folder, address)
        for name, content in (("commands", commands), ("conversations", conversations), ("moves", moves)):
            (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
        pack(folder, archive)


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve(), sys.argv[2])
