"""A library may drop a private name in any release, so one whose private names are used needs an upper bound."""

import ast
import re
import tomllib
from importlib.metadata import packages_distributions, version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.conftest import ROOT

SOURCES = [*(ROOT / "negotiation").rglob("*.py"), *(ROOT / "cluster").glob("*.py")]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = {each.name: each for each in map(Requirement, PROJECT["dependencies"])}
# Private attributes of objects, whose library a parser cannot tell.
ATTRIBUTES = {
    "_attn_implementation": "transformers",
    "_prepare_inputs": "transformers",
    "_controller": "ray",
    "_compute_loss": "trl",
    "_metrics": "trl",
    "_accumulate_rewards": "pettingzoo",
    "_was_dead_step": "pettingzoo",
    "_zero3_consolidated_16bit_state_dict": "deepspeed",
}
# No part of Ray's API, though no underscore says so.
RAY_INTERNALS = ("ray.autoscaler.v2", "ray.core.generated", "ray.experimental.internal_kv")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def nodes():
    return [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]


def dotted_names(among):
    for node in among:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node).partition("(")[0]


def test_every_private_attribute_is_our_own_or_has_its_library_listed():
    own = {node.name for node in nodes() if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {node.id for node in nodes() if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    attributes = [node for node in nodes() if isinstance(node, ast.Attribute) and is_private(node.attr)]
    own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    foreign = {node.attr for node in attributes if ast.unparse(node).split(".")[0] not in REQUIREMENTS}
    assert foreign - own - {"_asdict", "_replace"} == ATTRIBUTES.keys(), "those two are a named tuple's public methods"


def test_a_library_whose_private_names_are_used_is_bounded():
    distributions = packages_distributions()
    modules = {name.split(".")[0] for name in dotted_names(nodes()) if any(map(is_private, name.split(".")[1:]))}
    libraries = {distributions[module][0] for module in modules & distributions.keys() - {"negotiation"}}
    assert "ray" in libraries
    for library in libraries | set(ATTRIBUTES.values()):
        requirement = REQUIREMENTS[library.replace("_", "-")]
        later = f"{Version(version(library)).major}.999"
        assert later not in requirement.specifier, f"{requirement} admits releases that nobody has checked"


def private_to_ray(source):
    found = list(ast.walk(ast.parse(source)))
    strings = [node.value for node in found if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    imports = [node for node in found if isinstance(node, ast.Import | ast.ImportFrom)]
    roots = {"ray"} | {
        each.asname or each.name
        for node in imports
        for each in node.names
        if (getattr(node, "module", None) or each.name).split(".")[0] == "ray"
    }
    names = [name for name in dotted_names(found) if name.split(".")[0] in roots]
    names += [each for each in strings if re.fullmatch(r"ray(\.\w+)+", each)]
    return [
        *(name for name in names if any(map(is_private, name.split("."))) or name.startswith(RAY_INTERNALS)),
        *(node.attr for node in found if isinstance(node, ast.Attribute) and ATTRIBUTES.get(node.attr) == "ray"),
        *(
            keyword.arg
            for node in found
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[0] in roots
            for keyword in node.keywords
            if is_private(keyword.arg or "")
        ),
    ]


def test_one_module_holds_all_of_rays_private_names():
    assert [path.name for path in SOURCES if private_to_ray(path.read_text())] == ["ray_private.py"]


@pytest.mark.parametrize(
    "source",
    [
        "import ray._private.state",
        "from ray.serve.context import _get_global_client",
        "from ray.autoscaler.v2.utils import is_autoscaler_v2",
        "ray._private.state.jobs()",
        "from ray import serve; serve.context._get_global_client()",
        "from ray import serve; serve.delete(name, _blocking=False)",
        "client._controller",
        "patch('ray._private.utils.set_sigterm_handler')",
    ],
)
def test_each_way_to_reach_a_private_name_of_rays_is_seen(source):
    assert private_to_ray(source)
