import json
import subprocess
import sys

import pytest

from tests.fake_autoscaler import autoscaling_cluster

pytestmark = pytest.mark.ray

ASKING = """
import json
from negotiation.core.errors import UserError
from negotiation.runtime import resources
from negotiation.runtime.cluster import ray_session

resources.SECONDS_FOR_NODES_TO_JOIN = 15
with ray_session():
    seen = {"at first": resources.supply().get("CPU", 0), "uses_gpu": resources.uses_gpu("auto")}
    # The autoscaler is at work by now, and looks at the demand every second.
    resources.SECONDS_FOR_NODES_TO_JOIN = 5
    try:
        resources.require_resources("Training", {"GPU": 2})
    except UserError as error:
        seen["refusal"] = str(error)
print(json.dumps(seen))
"""


def python(environment, *arguments):
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("version", [1, 2])
def test_a_gpu_node_is_asked_for_before_the_engine_is_chosen(version):
    with autoscaling_cluster(version, cpus=({"CPU": 2}, 1), gpus=({"CPU": 2, "GPU": 1}, 1)) as environment:
        seen = json.loads(python(environment, "-c", ASKING).splitlines()[-1])
    assert seen == {"at first": 0, "uses_gpu": True, "refusal": "Training needs 2 GPU, the cluster has 1."}


def test_an_evaluation_gets_its_nodes_from_a_head_with_no_cpu(tmp_path, server):
    settings = [f"models.default.base_url={server.url}", "models.default.name=fake", "agents=standard", "limit=4"]
    with autoscaling_cluster(2, cpus=({"CPU": 2}, 2)) as environment:
        python(environment, "jobs/eval.py", *settings, "counterpart=rules", "eval.quality=false", f"out={tmp_path}")
    assert json.loads((tmp_path / "metrics.json").read_text())["agents"]["standard"]["sr"]["n"] == 4
