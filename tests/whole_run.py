"""`python -m tests.whole_run MODEL OUT`: the main job as a user runs it, with a tiny actor that a fake server hosts."""

import sys

from negotiation.cli import main
from tests.fake_server import fake_server


def negotiate(arguments):
    try:
        main(arguments)
    except SystemExit as ended:
        if ended.code:
            raise


if __name__ == "__main__":
    model, out = sys.argv[1:]
    with fake_server() as server:
        arguments = ["run", f"out={out}", f"models.default.name={model}", f"models.default.base_url={server.url}"]
        arguments += ["limit=4", "search.simulations=2"]
        arguments += ["dpo.learning_rate=1e-2", "dpo.epochs=1", "dpo.accumulation=1", "train.max_length=2048"]
        arguments += ["reflexion.critics=0", "eval.quality=false", "eval.max_turns=2"]
        negotiate(arguments)
        calls = len(server.bodies)
        negotiate(arguments)
        print(f"Calls on running again: {len(server.bodies) - calls}")
