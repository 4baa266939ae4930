import re
import subprocess

import pytest
import yaml

from negotiation import load_settings
from tests.conftest import ROOT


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
