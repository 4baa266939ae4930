"""side=both: every case from both seats, and one trained agent for either."""

from collections import Counter

import pytest

from negotiation import load_settings
from negotiation.commands.resolve import require_usable, resolve
from negotiation.config import DataSettings
from negotiation.core.errors import UserError
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.data import load_split, stable_order
from negotiation.tasks import load_task


def setup_of(out, *overrides):
    return resolve(load_settings(None, [f"out={out}", *overrides]))


@pytest.mark.parametrize("name", ["bargain", "examples/campsite/task.yaml", "terms-bench"])
def test_every_case_is_met_from_both_seats_in_one_listing(name):
    task, alone = load_task(name, "both", binding=True), load_task(name, binding=True)
    cases = stable_order(load_split(task, DataSettings(), "test").scenarios, 0)
    assert len({each.id for each in cases}) == 2 * len(load_split(alone, DataSettings(), "test").scenarios)
    for one, other in zip(cases[::2], cases[1::2], strict=True):
        assert {task.seated(one).agent, task.seated(other).agent} == {*task.spec.roles}
        assert (one.listing, one.facts | {"agent_role": ""}) == (other.listing, other.facts | {"agent_role": ""})
    assert len({task.seated(each).agent for each in cases[::2]}) == 2


@pytest.mark.parametrize("split", ["train", "valid"])
def test_training_and_validation_meet_both_seats(tmp_path, split):
    cases = setup_of(tmp_path, "side=both", "agents=script").cases_on(split).cases.drawn(200)
    roles = Counter(each.role for each in cases)
    assert min(roles["buyer"], roles["seller"]) > 80


@pytest.mark.parametrize(
    ("overrides", "message"),
    [(["task=donation"], "side=both needs a task with a deal"), (["acts=text"], "side=both needs binding acts")],
)
def test_it_is_refused_where_it_cannot_work(tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        setup_of(tmp_path, "side=both", *overrides)


@pytest.mark.parametrize(("trained", "plays"), [("both", {"buyer", "seller", "both"}), ("buyer", {"buyer"})])
def test_only_weights_for_both_seats_play_either(tmp_path, trained, plays):
    folder, agent = RunFolder(str(tmp_path)), ["agents=prodsp", "planner.name=tiny"]
    planner = setup_of(tmp_path, *agent).designs["prodsp"].planner
    (tmp_path / planner.folder).mkdir()
    (tmp_path / planner.folder / "weights").touch()
    seat = setup_of(tmp_path, *agent, f"side={trained}").seat.fingerprint
    folder.stages[planner.stages[-1]] = {"fingerprint": seat, "outputs": [planner.folder]}
    for side in ("buyer", "seller", "both"):
        setup = setup_of(tmp_path, *agent, f"side={side}")
        if side in plays:
            require_usable(setup, folder)
        else:
            with pytest.raises(UserError, match="made with side = buyer"):
                require_usable(setup, folder)
