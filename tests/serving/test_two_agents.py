import ast
import re
import shlex
import sys
from contextlib import ExitStack

from tests.conftest import ROOT
from tests.processes import succeeds
from tests.serving.endpoint import listening, service_of

EXAMPLE = ROOT / "examples/two_agents.py"


def test_the_example_ends_in_a_deal(tmp_path):
    with ExitStack() as running:
        urls = []
        for settings in re.findall(r"^negotiate serve (.*)$", EXAMPLE.read_text(), re.M):
            service, _ = running.enter_context(service_of(f"out={tmp_path}", *shlex.split(settings)))
            urls.append(f"{running.enter_context(listening(service))}/v1")
        *said, deal = succeeds([sys.executable, EXAMPLE, *urls]).splitlines()
    deal = ast.literal_eval(deal)
    assert deal["status"] == "agreed" and 300 <= deal["terms"]["price"] < 400
    assert len(said) > 3 and all(f"${deal['terms']['price']:g}." in line for line in said[-2:])
