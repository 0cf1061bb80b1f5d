"""A job runs the code that the user has in memory, and its identity is that of what it runs."""

import functools
import pickle
import pickletools
import random
import threading
from random import choice

import numba
import numpy as np
import pytest
import torch
from support import BAR, refuses

import coadapt
from coadapt.jobs.by_value import Parcel, opened
from coadapt.jobs.identity import identity_of

everywhere = pytest.mark.parametrize("program", ["script", "dask", "jupyter"], indirect=True)
in_scripts_and_notebooks = pytest.mark.parametrize("program", ["script", "jupyter"], indirect=True)

SETTINGS = """
import os, time
import numpy as np
class Cfg:
    p = 0
STARTED, NAME = time.time(), "off"
CONFIG, ARRAY, OBJECT, P, MODE = dict(p=0), np.zeros(2), Cfg(), float("0"), NAME
FROM_OUTSIDE = int(os.getenv("GOES", "1"))
def goes():
    return int(CONFIG["p"] * ARRAY[1] * OBJECT.p * P * (MODE == "on") * FROM_OUTSIDE)
"""
CHANGED = """
import settings
settings.CONFIG["p"] = settings.ARRAY[1] = settings.OBJECT.p = settings.P = 1
settings.MODE = "on"
class Agent(Learns):
    def act(self, observation):
        return settings.goes()
"""


@everywhere
def test_changed_settings_of_a_module_reach_the_workers_and_the_identity(program, tmp_path):
    (tmp_path / "settings.py").write_text(SETTINGS)
    jobs = """
print(played(coadapt.PerAgent(Agent)), swept(Agent))
print(benchmarked(Agent, jobs=1), benchmarked(Agent, **WHERE))
print(played(coadapt.train(BAR, Agent, steps=40, out="training").policy))
settings.CONFIG["p"] = 0
print(outcome(lambda: swept(Agent)), outcome(lambda: coadapt.train(BAR, Agent, steps=40, out="training")))
"""  # noqa: E501
    assert program(CHANGED, jobs) == ["5.0 5.0", "[8, 8] [8, 8]", "5.0", "another another"]
    again = "print(outcome(lambda: swept(Agent)))"
    assert program(CHANGED, again) == ["5.0"]
    assert program(CHANGED, again, GOES="0") == ["another"]


AGENT = """
GO = {}
class Agent:
    def reset(self, seat, rng): pass
    def act(self, observation): return GO
    def update(self, observation, action, reward, next_observation): pass
    def state_dict(self): return dict(rounds=0)
    def load_state_dict(self, state): pass
"""


@in_scripts_and_notebooks
def test_a_module_that_was_edited_after_its_import_counts_as_it_was_imported(program, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT.format("False"))
    edit = f"import agent; pathlib.Path('agent.py').write_text({AGENT.format('True')!r})"
    train = "print(outcome(lambda: played(coadapt.train(BAR, agent.Agent, out='out').policy)))"
    assert program(edit, train) == ["0.0"]
    assert program("import agent", train) == ["another"]


@everywhere
def test_saving_a_module_unchanged_keeps_what_was_set_in_it(program, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT.format("False"))
    saved = "import agent, time; agent.GO = True; time.sleep(0.02); os.utime('agent.py')"
    assert program(saved, "print(swept(agent.Agent))") == ["5.0"]


@everywhere
def test_results_leave_the_live_classes_as_they_are(program):
    defined = """
import numpy as np
GO = 0
class Mine(coadapt.policies.UCB):
    def act(self, observation):
        return np.full(observation.shape, GO)
"""
    first = "result = coadapt.benchmark(Mine(), AMONG, trainings=2, steps=40, runs=8, **WHERE)"
    later = "print(played(Mine()), type(result.policies['Mine'][0]) is Mine)"
    assert program(defined, first, "GO = 1", later) == ["5.0 True"]


@everywhere
def test_each_training_starts_from_the_same_globals_however_many_run_at_once(program):
    defined = """
import numpy as np
RNG = np.random.default_rng(0)
class Agent(Learns):
    def act(self, observation):
        return RNG.random() < 0.5
before = RNG.bit_generator.state
here = benchmarked(Agent, jobs=1)
RNG.bit_generator.state = before
print(here[0] == here[1], here == benchmarked(Agent, **WHERE))
"""
    assert program(defined) == ["True True"]


@in_scripts_and_notebooks
def test_a_saved_policy_is_refused_once_its_class_was_edited(program):
    defined = "class Agent(Learns):\n  def act(self, observation): return {}"
    save = "coadapt.train(BAR, Agent, steps=40, out='saved')"
    load = "print(outcome(lambda: played(coadapt.load_policy('saved', code=Agent{}))))"
    program(defined.format("observation[0] * 1 < 2"), save)
    same, edited, allowed = program(
        "# A comment\n" + defined.format("observation[0] * 1 < 2"),
        load.format(""),
        defined.format("observation[0] * 9 < -2"),
        load.format(""),
        load.format(", allow_edits=True"),
    )
    assert (same, allowed) == ("5.0", "0.0")
    assert "Agent.act" in edited
    assert "allow_edits=True" in edited


IMPORTS = {
    "at the top": ("import helper", "return helper.GOES"),
    "in a method": ("", "import helper; return helper.GOES"),
    "through a package": ("from tools.habits import goes", "return goes()"),
}


@pytest.mark.parametrize("how", IMPORTS)
def test_editing_a_helper_of_a_named_file_makes_another_study(how, program, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/habits.py").write_text("def goes():\n  from .inner import f\n  return f()")
    (tmp_path / "tools/inner.py").write_text("def f():\n  from helper import GOES\n  return GOES")
    (tmp_path / "helper.py").write_text("GOES = 1")
    agent = "{}\nclass Agent:\n  def act(self, observation):\n    {}"
    (tmp_path / "agent.py").write_text(agent.format(*IMPORTS[how]))
    steps = """
print(swept("agent.py:Agent", "first"), swept("agent.py:Agent", "first"))
pathlib.Path("helper.py").write_text("GOES = 0")
print(swept("agent.py:Agent", "second"), outcome(lambda: swept("agent.py:Agent", "first")))
"""
    assert program(steps) == ["5.0 5.0", "0.0 another"]


def test_two_folders_whose_functions_import_the_same_name_are_refused(program, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "helper.py").write_text(f"GOES = {folder == 'a'}")
        (tmp_path / folder / "agent.py").write_text(
            "class Agent:\n  def act(self, observation):\n    import helper\n    return helper.GOES"
        )
    rivals = "{name: name + '/agent.py:Agent' for name in 'ab'}"
    (said,) = program(f"print(outcome(lambda: coadapt.cross_play(BAR, {rivals})))")
    assert "imports the helper beside it" in said


def test_a_module_that_could_not_be_sent_fails_every_piece(tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "far/away/hidden.py").write_text("GOES = 1")
    (tmp_path / "agent.py").write_text(
        "import sys\nclass Agent:\n  def act(self, observation):\n"
        f"    sys.path.append('{tmp_path}/far/away')\n    import hidden\n    return hidden.GOES"
    )
    study = {
        "seeds": 2,
        "seeds_per_piece": 1,
        "world": {"name": "el_farol", "max_cycles": 2},
        "policy": {"name": f"{tmp_path}/agent.py:Agent"},
    }
    failures = coadapt.sweep(study, tmp_path / "out", jobs=1).failures
    assert ["module hidden" in reason for reason in failures.values()] == [True, True]


KINDS = """
import dataclasses, enum, functools, os, typing
import numba, numpy as np, torch
T, STEP, COUNT = typing.TypeVar("T"), 1, 0
class Mood(enum.Enum):
    GLAD = 2
@dataclasses.dataclass
class Box(typing.Generic[T]):
    size: int = 3
    @functools.cached_property
    def twice(self): return 2 * self.size
@functools.cache
def steps(n): return n and STEP + steps(n - 1)
@numba.njit
def compiled(x): return x + STEP
def count():
    global COUNT
    COUNT += 1
WEIGHTS, WORDS = torch.ones(2), {"a", "b", "c", "d"}
"""
USES = """
import kinds
def work():
    kinds.count()
    values = kinds.Mood.GLAD.value, kinds.Box().twice, kinds.steps(3), kinds.compiled(1), kinds.COUNT
    return [*values, kinds.WEIGHTS.sum().item(), len(kinds.WORDS), os.getenv("LEVEL")]
from coadapt.jobs.by_value import Parcel, opened
from coadapt.jobs.identity import identity_of
kinds.STEP = 10
"""  # noqa: E501


def test_every_kind_of_definition_arrives_and_hashes_alike_in_two_processes(program, tmp_path):
    (tmp_path / "kinds.py").write_text(KINDS)
    send = "pathlib.Path('parcel').write_bytes(Parcel(work).content)"
    identity = "print(identity_of({'work': work}))"
    assert program(USES, send, identity, LEVEL="3") == program(USES, identity, LEVEL="3")
    assert program(USES, identity, LEVEL="4") != program(USES, identity, LEVEL="3")
    (tmp_path / "kinds.py").unlink()
    receive = """
from coadapt.jobs.by_value import opened
with opened(pathlib.Path("parcel").read_bytes()) as (work, _):
    print(work())
"""
    assert program(receive) == ["[2, 6, 30, 11, 1, 2.0, 4, '3']"]


LOCK = threading.Lock()


class Locking(coadapt.policies.UCB):
    def act(self, observation):
        with LOCK:
            return super().act(observation)


class Evaluating(coadapt.policies.UCB):
    def act(self, observation):
        return eval("super(Evaluating, self).act(observation)")


def test_what_cannot_be_sent_is_refused_by_name_before_any_work(tmp_path):
    for policy, words in [(Locking, ["LOCK", "lock"]), (Evaluating, ["Evaluating.act calls eval"])]:
        with refuses(*words):
            coadapt.benchmark(policy(), BAR, out=tmp_path / "out")
        with refuses(*words):
            coadapt.sweep({"world": {"name": "el_farol"}, "policy": {"name": policy}}, tmp_path)
    assert not any(tmp_path.iterdir())
    assert not coadapt.train(BAR, Locking(), steps=40, out=tmp_path).interrupted  # nothing is sent


def test_a_reply_holds_no_code():
    class Mine(coadapt.policies.Fixed):
        def act(self, observation):
            return np.ones(observation.shape)

    parcel = Parcel(Mine)
    with opened(parcel.content) as (sent, reply):
        answer = reply(sent(action=0))
    assert sent is not Mine
    assert (type(parcel.read(answer)), parcel.read(answer).action) == (Mine, 0)
    assert not any("cloudpickle" in str(name) for _, name, _ in pickletools.genops(answer))


def test_a_worker_with_other_software_is_refused():
    software, *rest = pickle.loads(Parcel(BAR).content)
    with refuses("Python", "2.7"), opened(pickle.dumps((software | {"Python": "2.7"}, *rest))):
        pass


class Holding(coadapt.policies.UCB):
    def __init__(self, held):
        super().__init__()
        self.held = held


@pytest.mark.parametrize(
    "make",
    [
        np.random.default_rng,
        lambda n: torch.full((3,), float(n)),
        lambda n: lambda: n,
        lambda n: numba.njit(lambda: n),
        lambda n: {"a", str(n)},
        lambda n: __import__("pandas").DataFrame({f"column {n}": [0]}),
    ],
)
def test_an_object_counts_by_its_content(make):
    first, same, other = (identity_of({"policy": Holding(make(n))}) for n in (1, 1, 2))
    assert first == same != other


def test_an_attribute_that_was_set_on_a_users_policy_counts():
    policy = Holding(0)
    before = identity_of({"policy": policy})
    policy.held = 1
    assert identity_of({"policy": policy}) != before


@functools.cache
def options():
    return {"rate": 1}


@numba.vectorize
def doubled(x):
    return 2 * x


@functools.singledispatch
def size(value):
    return 0


size.register(list, len)


def test_a_cached_object_a_ufunc_a_dispatcher_and_the_global_generators_arrive():
    def work():
        return options()["rate"], doubled(2), size([1]), choice.__self__ is random._inst

    options()["rate"] = 3
    with opened(Parcel(work).content) as (sent, _):
        assert sent() == (3, 4, 1, True)
    before = identity_of({"work": work})
    choice([1, 2])
    assert identity_of({"work": work}) == before


def test_a_file_with_a_logger_resumes_and_loads(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import logging, coadapt\nlog = logging.getLogger(__name__)\n"
        "class Agent(coadapt.policies.UCB):\n  def learn(self, *lesson): log.debug('learning')"
    )
    name = f"{tmp_path}/agent.py:Agent"
    for _ in range(2):
        coadapt.train(BAR, name, steps=40, out=tmp_path / "out")
    assert coadapt.load_policy(tmp_path / "out", code=name).training_record.finished


class Noisy(coadapt.policies.UCB):
    def probabilities(self, observation, out):
        out[:] = torch.rand(len(out))

    def budget(self):
        """Defined after a method that it sorts before."""


def test_a_benchmark_of_a_users_class_takes_more_trainings(tmp_path):
    options = {"steps": 100, "runs": 8, "out": tmp_path, "jobs": 1}
    with pytest.warns(UserWarning, match="global generator"):
        results = [coadapt.benchmark(Noisy(), BAR, trainings=n, **options) for n in (1, 2)]
    assert results[1].n_trainings("Noisy") == 2


class Calm:
    def act(self, observation):
        return 1


class Restless:
    def act(self, observation):
        return random.random() < 0.5


def test_on_dask_only_an_agent_that_uses_random_is_told_that_it_will_not_repeat(
    scheduler, tmp_path
):
    study = {"seeds": 5, "world": {"name": "el_farol"}, "policy": {"name": [Calm, Restless]}}
    with pytest.warns(UserWarning, match="Restless.*cannot be reproduced") as told:
        coadapt.sweep(study, tmp_path, scheduler=scheduler)
    assert not any("Calm" in str(one.message) for one in told)


def test_the_hashes_of_a_users_policy_hold_none_of_coadapts_code():
    class Mine(coadapt.policies.Fixed):
        def reset(self, seats, streams):
            pass

    assert [name.rpartition(".")[2] for name in identity_of({"it": Mine})["code"]] == [
        "Mine",
        "reset",
    ]
