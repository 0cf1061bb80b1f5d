"""A network earns here what its own training loop measured: scripts/test-frameworks."""

import re

import pytest
from support import ROOT, python, succeeded


def figures(example, more, cwd):
    code = (ROOT / "examples/frameworks" / example).read_text() + more
    output = succeeded(python("-c", code, cwd=cwd))
    return {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)", output, re.M)}


def test_a_cleanrl_style_ppo_needs_its_environment(tmp_path):
    more = """
bare = coadapt.simulate(bar, coadapt.from_torch(actor, world=bar), range(20))
print("bare", bare["focal_return"].mean().item())
"""
    found = figures("cleanrl_style_ppo.py", more, tmp_path)
    assert found["measured"] > 20  # of 25
    assert found["return"] == pytest.approx(found["measured"], abs=1)
    assert found["bare"] < found["measured"] - 2


def test_skrls_networks_keep_their_seats_when_saved(tmp_path):
    more = """
coadapt.save_policy(coadapt.from_torch(networks, env=env), "saved")
loaded = coadapt.load_policy("saved", module=networks)
print("loaded", coadapt.simulate(bar, loaded, range(20))["mean_return"].mean().item())
shared = coadapt.from_torch(networks["patron_0"], env=env)
print("shared", coadapt.simulate(bar, shared, range(20))["mean_return"].mean().item())
try:
    coadapt.simulate(bar, coadapt.from_torch(agent.policies, env=env))
except coadapt.UsageError as error:
    print("refused", 1)
"""
    found = figures("skrl_ippo.py", more, tmp_path)
    assert found["measured"] > 25  # of 33
    assert found["return"] == pytest.approx(found["measured"], abs=2)
    assert found["loaded"] == pytest.approx(found["measured"], abs=2)
    assert found["shared"] < found["measured"] - 5
    assert found["refused"]
