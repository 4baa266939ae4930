"""How well the actors use a server that has a fixed latency."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import openai
import psutil

import negotiation
from benchmarks.common import REPEATS, Runs, scratch_settings
from benchmarks.fake_server import FakeServer, fake_server
from negotiation.agents.actor import policy_prompt
from negotiation.commands.resolve import resolve
from negotiation.methods.prodsp.method import PRODSP
from negotiation.stages.endpoints import probe_servers
from negotiation.stages.workspace import Workspace

_SECONDS_TO_SETTLE = 6


@contextmanager
def _mining(latency: float, *overrides: str, slots: int = 1024) -> Iterator[FakeServer]:
    """`negotiate mine` in full flow, with more searches to do than there is time for."""
    with (
        fake_server(latency, slots) as server,
        scratch_settings(
            *server.overrides, *overrides, "limit=100000", "max_failures=0", "models.default.retries=0"
        ) as settings,
    ):

        def mine() -> None:
            with suppress(negotiation.UserError):
                negotiation.mine(settings)

        miner = threading.Thread(target=mine)
        miner.start()
        while server.tally()["calls"] < 100:
            time.sleep(0.2)
        time.sleep(_SECONDS_TO_SETTLE)
        try:
            yield server
        finally:
            psutil.Process(server.pid).kill()
            miner.join()


def _over(window: float, read: Callable[[], dict[str, float]]) -> dict[str, float]:
    before = read()
    time.sleep(window)
    return {name: value - before[name] for name, value in read().items()}


def server_busy() -> Runs:
    with _mining(0.5, "models.default.concurrency=64", slots=64) as server:
        for _ in REPEATS:
            used = _over(15, server.tally)
            yield {"% busy": 100 * used["busy"] / (64 * used["time"])}


def four_actors() -> Runs:
    rates = {}
    for workers in (1, 4):
        # A slot for each item in flight, so that each actor has the same number of calls under way.
        with _mining(0.25, f"workers={workers}", f"models.default.concurrency={8 * workers}") as server:
            rates[workers] = [(used := _over(5, server.tally))["calls"] / used["time"] for _ in REPEATS]
    for one, four in zip(rates[1], rates[4], strict=True):
        yield {"calls a second, 1 actor": one, "4 actors against 1": four / one}


def _cpu_seconds(without: int) -> float:
    """Of this process and all of Ray's."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2]) * (process.pid != without)
    return total


async def _bare_loop(server: FakeServer, calls: int) -> float:
    """CPU seconds a call, with a prompt such as the pipeline sends."""
    setup = resolve(negotiation.load_settings(None, ["acts=text"]))
    dialogue = setup.task.opening(setup.training_data.split.scenarios[0])
    messages = policy_prompt(setup.task, dialogue.then(*dialogue.messages * 2))
    async with openai.AsyncOpenAI(base_url=server.url, api_key="none") as client:

        async def caller(count: int) -> None:
            for seed in range(count):
                await client.chat.completions.create(
                    model="fake", messages=messages, seed=seed, max_tokens=80, temperature=1
                )

        await caller(1)
        started = time.process_time()
        await asyncio.gather(*(caller(calls // 32) for _ in range(32)))
        return (time.process_time() - started) / calls


def cpu_per_call() -> Runs:
    with fake_server(0.1) as server:
        bare = [asyncio.run(_bare_loop(server, 1280)) for _ in REPEATS]
    with _mining(0.1) as server:
        for baseline in bare:
            used = _over(10, lambda: server.tally() | {"cpu": _cpu_seconds(server.pid)})
            own = used["cpu"] / used["calls"]
            yield {
                "bare loop, ms": 1000 * baseline,
                "pipeline, ms": 1000 * own,
                "against the bare loop": own / baseline,
            }


def rollouts() -> Runs:
    from negotiation.methods.prodsp.networks.network import Layout
    from negotiation.methods.prodsp.networks.storage import new_planner, save_planner

    rates = {}
    for way, more in {
        "serial": ["in_flight=1", "models.default.concurrency=64", "ppo.episodes=1"],
        "pooled": ["models.default.concurrency=64"],
    }.items():
        with fake_server(0.5) as server, scratch_settings(*server.overrides, *more) as settings:
            stage, workspace, planner = PRODSP.rl_stage(resolve(settings)), Workspace(settings), settings.planner
            network = new_planner(
                planner.name, Layout(stage.arena.task.strategies, planner.lookahead, planner.max_tokens)
            )
            save_planner(network, workspace.folder.place(stage.start).on_disk())
            endpoints, weights = probe_servers(workspace, stage.called), network.weights()
            with stage.rollouts(workspace, endpoints, workspace.folder.place(stage.start))() as play:
                rates[way] = []
                # The first update also starts the actor and loads its planner.
                for version in range(1 + len(REPEATS)):
                    started = time.perf_counter()
                    trajectories, _ = play(weights, [{}] * version)
                    rates[way].append(sum(map(len, trajectories)) / (time.perf_counter() - started))
    for serial, pooled in zip(rates["serial"][1:], rates["pooled"][1:], strict=True):
        yield {"turns a second, one dialogue at a time": serial, "against that": pooled / serial}
