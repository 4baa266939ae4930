import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import UserError
from negotiation.commands.running import for_mining
from negotiation.core.seeds import random_for
from tests.fake_server import completion, failure

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]

SMALL = ("search.simulations=3", "search.rechecks=1")


def rows(folder):
    return sorted(pq.read_table(folder).to_pylist(), key=json.dumps)


@pytest.mark.usefixtures("cold_workers")
def test_one_actor_and_three_mine_identical_pairs_within_the_servers_limit(server, in_prose, tmp_path):
    settings = in_prose(*SMALL, "limit=6", "workers=1", "in_flight=1")
    alone = negotiation.mine(settings)
    ((_, estimated),) = for_mining(settings).estimate()
    assert 0.5 < sum(estimated.values()) / len(server.bodies) < 2

    server.most_under_way = 0
    server.delay = lambda body: random_for(body).random() / 200
    together = negotiation.mine(
        in_prose(*SMALL, "limit=6", "workers=3", "models.default.concurrency=7", f"out={tmp_path / 'three'}")
    )
    assert len(rows(alone)) > 3
    assert rows(alone) == rows(together)
    assert rows(alone.parent / "searches") == rows(together.parent / "searches")
    assert 3 < server.most_under_way <= 7


def test_a_run_that_was_cut_short_resumes_to_the_same_pairs_and_pays_only_for_what_is_left(server, in_prose, tmp_path):
    common = (*SMALL, "counterpart=rules", "limit=8", "in_flight=1")
    whole = negotiation.mine(in_prose(*common, f"out={tmp_path / 'whole'}"))
    cost = len(server.bodies)

    server.interfere = lambda body: failure(401, "Credit is used up") if len(server.bodies) > 1.6 * cost else None
    with pytest.raises(UserError, match="Credit is used up") as error:
        negotiation.mine(in_prose(*common))
    assert "Traceback" not in str(error.value)
    assert 0 < len(rows(tmp_path / "run/searches")) < 8
    # As after a kill between a shard of pairs and the shard of its searches.
    shutil.copy(next(whole.iterdir()), tmp_path / "run/pairs/part-orphan.parquet")

    server.interfere, server.bodies = lambda body: None, []
    assert rows(negotiation.mine(in_prose(*common))) == rows(whole)
    assert 0 < len(server.bodies) < 0.7 * cost

    server.bodies = []
    negotiation.mine(in_prose(*common, "workers=2", "models.default.base_url=" + server.url + "/moved", "dpo.beta=0.5"))
    assert server.bodies == []
    with pytest.raises(UserError, match=r"search\.c_p = 1\.0, and this run has 2\.0"):
        negotiation.mine(in_prose(*common, "search.c_p=2"))
    with pytest.raises(UserError, match=r"models\.actor\.steer = False, and this run has True"):
        negotiation.mine(in_prose(*common, "limit=9", "models.default.steer=true"))
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["search"]["c_p"] == 1


def test_no_pairs_is_an_error_that_says_what_to_try(server, in_prose, capsys):
    def mumble(body):
        answer = completion(body)
        answer["choices"][0]["message"]["content"] = "Hm."
        return 200, answer

    server.interfere = mumble
    settings = in_prose(*SMALL, "counterpart=rules", "limit=1")
    with pytest.raises(UserError, match=r"No pairs were found .* Raise `limit`"):
        negotiation.mine(settings)
    assert len(rows(Path(settings.out, "searches"))) == 1
    assert "sibling messages differ" in capsys.readouterr().err
