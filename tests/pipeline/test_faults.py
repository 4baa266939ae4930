"""Mining under faults. Every stage spreads its items the same way."""

import errno
import json
import os
import signal
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.core.seeds import random_for
from negotiation.runtime.items import Failed
from negotiation.runtime.pool import ActorPool
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.storage import Place
from negotiation.stages.workspace import Work, Workspace, fan_out
from tests.fake_server import DROPPED, failure, fake_server
from tests.processes import INTERRUPTIBLE, actors_of, on_the_tests_ray, wait_for

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]

SMALL = ("search.simulations=2", "search.rechecks=1", "counterpart=rules", "limit=12", "models.default.name=fake")
SMALL += ("acts=text",)


def rows(folder):
    return sorted(pq.read_table(folder).to_pylist(), key=json.dumps)


@pytest.fixture(scope="module")
def undisturbed(local_ray, tmp_path_factory):
    """The pairs, and how many calls each search made."""
    out = tmp_path_factory.mktemp("undisturbed")
    with fake_server() as server:
        pairs = negotiation.mine(load_settings(None, [*SMALL, f"out={out}", f"models.default.base_url={server.url}"]))
    return rows(pairs), {row["index"]: json.loads(row["usage"])["reference"]["calls"] for row in rows(out / "searches")}


def saved(out):
    return {row["index"] for path in Path(out).glob("searches/[!.]*") for row in pq.read_table(path).to_pylist()}


def test_an_item_that_always_fails_is_set_aside_and_too_many_stop_the_run(
    server, on_server, undisturbed, tmp_path, capsys
):
    cursed = undisturbed[0][0]["prompt"][0]["content"][-120:]
    server.interfere = lambda body: failure(500, "Bad token") if cursed in body["messages"][0]["content"] else None
    with pytest.raises(UserError, match=r"more than max_failures=0.*Bad token"):
        negotiation.mine(on_server(*SMALL, "max_failures=0"))
    negotiation.mine(on_server(*SMALL))
    ((item, reason),) = json.loads((tmp_path / "run/run.json").read_text())["stages"]["mine"]["set_aside"].items()
    assert "Bad token" in reason and f"Set aside, for the next run to try again: {item}" in capsys.readouterr().err
    assert len(saved(tmp_path / "run")) == 11

    server.interfere = lambda body: None
    assert rows(negotiation.mine(on_server(*SMALL))) == undisturbed[0]

    # Either half of a shard can be torn, at its end or in its middle.
    for table, tear in (
        ("searches", lambda whole: whole[:-20]),
        ("pairs", lambda whole: whole[:60] + bytes(9) + whole[69:]),
    ):
        shard = max((tmp_path / "run" / table).glob("part-*"), key=lambda path: path.stat().st_size)
        shard.write_bytes(tear(shard.read_bytes()))
        assert rows(negotiation.mine(on_server(*SMALL))) == undisturbed[0]
        assert "is damaged, and its items will be done again" in capsys.readouterr().err


def test_a_budget_holds_across_actors_and_raising_it_goes_on(server, on_server, undisturbed, tmp_path):
    cap, probes = sum(undisturbed[1].values()) // 2, 4
    with pytest.raises(UserError, match=rf"budget\.calls={cap} is used up"):
        negotiation.mine(on_server(*SMALL, "workers=2", "in_flight=2", f"budget.calls={cap}"))
    assert cap - 32 < len(server.bodies) - probes <= cap and saved(tmp_path / "run")
    spent = json.loads((tmp_path / "run/spent.json").read_text())

    prices = ["models.default.input_price=100", "models.default.output_price=100"]
    with pytest.raises(UserError, match=r"budget\.money needs models\.actor\.input_price"):
        negotiation.mine(on_server(*SMALL, "budget.money=1"))
    for more in ([f"budget.tokens={spent['tokens'] + 1}"], ["budget.money=0.01", *prices]):
        with pytest.raises(UserError, match=f"{more[0]} is used up"):
            negotiation.mine(on_server(*SMALL, *more))
    assert rows(negotiation.mine(on_server(*SMALL, f"budget.calls={9 * cap}"))) == undisturbed[0]


def test_a_full_disk_is_named_and_leaves_no_half_of_a_file(on_server, undisturbed, tmp_path, monkeypatch):
    real = Place.fs.fget

    class FullDisk:
        def __init__(self, place):
            self.fs = real(place)

        def __getattr__(self, name):
            return getattr(self.fs, name)

        def open_output_stream(self, path, **options):
            if "/searches/" in path:
                Path(path).write_bytes(b"PAR1")
                raise OSError(errno.ENOSPC, "No space left on device")
            return self.fs.open_output_stream(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Place, "fs", property(FullDisk))
        with pytest.raises(UserError, match=r"Cannot write .*No space left"):
            negotiation.mine(on_server(*SMALL))
    assert list((tmp_path / "run/searches").iterdir()) == []
    assert rows(negotiation.mine(on_server(*SMALL))) == undisturbed[0]


@asynccontextmanager
async def no_models(worker, workers):
    yield {}


def test_an_item_that_kills_its_actor_takes_no_other_with_it():
    async def job(item, models):
        import asyncio

        await asyncio.sleep(0.05 if item == 3 else 0.2)
        return os.kill(os.getpid(), signal.SIGKILL) if item == 3 else 1 / item

    with ActorPool(job, no_models, workers=1, in_flight=3) as pool:
        outcomes = [outcome for batch in pool.map(range(6)) for outcome in batch]
    failed = {each.item: each.reason for each in outcomes if isinstance(each, Failed)}
    assert sorted(each for each in outcomes if not isinstance(each, Failed)) == [1 / 5, 1 / 4, 1 / 2, 1]
    assert failed.keys() == {0, 3} and "ZeroDivisionError" in failed[0] and "died three times" in failed[3]


def test_a_stage_keeps_the_failures_of_every_kind_of_item_that_it_spreads(on_server):
    async def job(item, models):
        return 1 / item

    with Workspace(on_server("in_flight=2")).working() as run:
        run.folder.begin("eval", {}, [])
        for items in ([0, 1], [2]):
            fan_out(run, Work("eval", job, lambda results: None, str), items, {}, Progress("Dividing", 2, "numbers"))
    assert list(run.folder.stages["eval"]["set_aside"]) == ["0"]


@contextmanager
def faulty_server(random):
    """One for each command, so that the last calls of a killed one are not counted for the next."""
    with fake_server() as server:
        server.paid = 0

        def interfere(body):
            with server.lock:
                if random.random() < 0.06:
                    return random.choice([failure(429, "Slow down"), failure(500, "Oops"), DROPPED])
                server.paid += "Answer with the letter A" not in body["messages"][0]["content"]

        server.interfere, server.delay = interfere, lambda body: 0.03
        yield server


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 3)) for seed in range(20)])
def test_faults_and_kills_at_random_moments_end_with_the_undisturbed_pairs(seed, undisturbed, tmp_path):
    pairs, cost = undisturbed
    # Each seed takes a kill of the actor; or a kill of the driver or Ctrl-C, and then a kill of the driver.
    for attempt, blow in enumerate([["driver", "driver", None], ["ctrl-c", "driver", None], ["actor"]][seed % 3]):
        left = sum(calls for index, calls in cost.items() if index not in saved(tmp_path))
        with faulty_server(random_for(seed, attempt, "faults")) as server:
            command = [*INTERRUPTIBLE, "mine", *SMALL, f"out={tmp_path}", f"models.default.base_url={server.url}"]
            driver = subprocess.Popen(
                [*command, "in_flight=2"], env=on_the_tests_ray(), stderr=subprocess.PIPE, text=True
            )
            moment = random_for(seed, attempt).uniform(0.1, 0.6) * left
            while blow and server.paid < moment and driver.poll() is None:
                time.sleep(0.01)
            if blow == "actor":
                os.kill(actors_of(driver)[0], signal.SIGKILL)
            elif blow:
                driver.send_signal(signal.SIGINT if blow == "ctrl-c" else signal.SIGKILL)
            errors = driver.communicate(timeout=200)[1]
            assert driver.returncode == {"driver": -9, "ctrl-c": 130}.get(blow, 0), errors
            assert "Traceback" not in errors
            wait_for(lambda driver=driver: not actors_of(driver))
        # Nothing that was saved is asked for again, and a dead actor costs only its two items.
        if blow is None:
            assert server.paid == left, errors
        else:
            assert server.paid <= left + 2 * max(cost.values()) * (blow == "actor"), errors
    assert rows(tmp_path / "pairs") == pairs
    assert sorted(row["index"] for row in rows(tmp_path / "searches")) == sorted(cost)
