import os
import re
import subprocess

import pytest
import yaml

from negotiation import load_settings
from tests.conftest import ROOT
from tests.processes import succeeds
from tests.test_private_names import REQUIREMENTS


def manifest(name):
    return yaml.safe_load((ROOT / name).read_text())


def test_ray_config_passes_rays_validation_with_a_token_and_a_private_dashboard():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(manifest("ray_config.yaml"))
    validate_config(config)
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(config | {"max_wrokers": 1})


@pytest.mark.parametrize("name", ["serve.yaml", "rayservice.yaml"])
def test_the_serve_config_passes_rays_validation_and_asks_callers_for_a_key(name):
    from ray._common.utils import import_attr
    from ray.serve.schema import ServeDeploySchema

    content = manifest(f"cluster/{name}")
    config = yaml.safe_load(content["spec"]["serveConfigV2"]) if "spec" in content else content
    (application,) = ServeDeploySchema.model_validate(config).applications
    assert callable(import_attr(application.import_path))
    assert load_settings(None, application.args["settings"]).serve.api_key_env


@pytest.mark.parametrize(("name", "key"), [("rayjob.yaml", "rayClusterSpec"), ("rayservice.yaml", "rayClusterConfig")])
def test_kuberay_clusters_have_a_token_and_no_public_service(name, key):
    cluster = manifest(f"cluster/{name}")["spec"][key]
    assert (cluster["authOptions"]["mode"], cluster["headGroupSpec"]["serviceType"]) == ("token", "ClusterIP")
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text()


def test_the_rayjobs_command_has_valid_settings():
    _, script, recipe, *overrides = re.sub(
        "/home/ray/negotiation", str(ROOT), manifest("cluster/rayjob.yaml")["spec"]["entrypoint"]
    ).split()
    assert (ROOT / script).is_file() and load_settings(recipe, overrides).out.startswith("s3://")


def test_the_slurm_script_parses_and_has_a_token():
    subprocess.run(["bash", "-n", ROOT / "cluster/slurm.sh"], check=True)
    assert "RAY_AUTH_MODE=token" in (ROOT / "cluster/slurm.sh").read_text()


def test_ray_up_names_an_image_and_a_profile_for_every_node_and_the_head_has_boto3():
    for kind in manifest("ray_config.yaml")["available_node_types"].values():
        assert kind["node_config"].keys() >= {"ImageId", "IamInstanceProfile"}
    assert "boto3" in REQUIREMENTS


def test_the_slurm_script_gives_ray_its_cpus_and_waits_for_every_node(tmp_path):
    stand_ins = {
        "scontrol": "echo one; echo two",
        "srun": 'echo "srun $*" >> log',
        "ray": "true",
        "sleep": "true",
        # The count of nodes falls short twice.
        "python": "[[ $2 != *nodes* ]] || { echo counted >> log; (( $(grep -c counted log) > 2 )); }",
        "negotiate": "echo negotiate >> log",
    }
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text("")
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_NODELIST": "one,two", "SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "16"}
    environment = job | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(["bash", ROOT / "cluster/slurm.sh"], cwd=tmp_path, env=environment, check=True, capture_output=True)
    log = (tmp_path / "log").read_text().splitlines()
    assert ["--cpus-per-task=16" in line for line in log if line.startswith("srun")] == [True, True]
    assert [line for line in log if not line.startswith("srun")] == ["counted"] * 3 + ["negotiate"]


def test_every_node_of_ray_up_logs_in_to_the_registry_of_its_image(tmp_path):
    config = manifest("ray_config.yaml")
    fakes = {"aws": 'echo "password from $*"', "docker": 'echo "docker $* with $(cat)"'}
    for name, body in fakes.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    # Ray runs these on the machine itself, before it pulls the image.
    script = "\n".join(config.get("initialization_commands", []))
    printed = succeeds(["bash", "-ec", script], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    registry, region = config["docker"]["image"].partition("/")[0], config["provider"]["region"]
    login = f"docker login --username AWS --password-stdin {registry}"
    assert printed == f"{login} with password from ecr get-login-password --region {region}\n"
