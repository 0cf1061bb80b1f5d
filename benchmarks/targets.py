"""Each speed target, as a ratio or a time taken in this run.

A group of rows imports its own yardstick, so that the other groups run without it.
"""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import pettingzoo
import release
from timing import Habit, aec_episode, parallel_episode, python, seconds, vector_steps
from yardsticks import numpy_ga
from yardsticks.plain_env import PlainBar

import coadapt
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.policies import CoinFlip, GeneticAR, ProcessOriented, StatelessQ

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def run(world, policy, n_seeds=1, **options):
    return partial(coadapt.simulate, world, policy, range(n_seeds), **options)


def at_least(what, value, target, detail="", unit="×"):
    return (
        what,
        f"{value:.3g}{unit}",
        f"≥ {target}{unit}",
        "yes" if value >= target else "**no**",
        detail,
    )


def at_most(what, value, target, detail="", unit="×"):
    return (
        what,
        f"{value:.3g}{unit}",
        f"≤ {target}{unit}",
        "yes" if value <= target else "**no**",
        detail,
    )


def against_numpy(n, capacity, population, memory):
    """The seconds of 30 runs of the GA: ours, and the yardstick's."""
    world = ElFarol(n_agents=n, capacity=capacity)
    ours, theirs = seconds(
        run(world, GeneticAR(population=population, memory=memory), 30),
        partial(numpy_ga.attendance, 0, 10, n, capacity, population, memory),
        repeats=3,
    )
    return ours, 30 * theirs


def numpy_row(what, ours, theirs):
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    return at_least(f"GA against NumPy: {what}", theirs / ours, 40, detail)


def genetic_algorithm():
    for size in [(100, 60, 10, 10), (37, 20, 6, 4), (250, 100, 24, 17)]:
        what = "{0} agents, population {2}, memory {3}".format(*size)
        yield numpy_row(what, *against_numpy(*size))


def genetic_algorithm_on_avx2():
    script = "import targets; print(*targets.against_numpy(100, 60, 10, 10))"
    times = python("-c", script, PYTHONPATH=str(Path(__file__).parent), **AVX2_ONLY)
    yield numpy_row("100 agents, both sides held to AVX2", *map(float, times.split()))


def genetic_crowds():
    for n_seeds in (1, 30):
        mixed, alone = seconds(
            run(coadapt.with_background(ElFarol(), GeneticAR(), focal=1), StatelessQ(), n_seeds),
            run(ElFarol(), GeneticAR(), n_seeds),
        )
        yield at_most(
            f"Time of one learner among 99 GA agents, against 100 GA agents: {n_seeds} seed(s)",
            mixed / alone,
            1.5,
        )
    large = ElFarol(n_agents=20_000, capacity=12_000, max_cycles=30)
    one, two = seconds(run(large, GeneticAR(), threads=1), run(large, GeneticAR(), threads=2))
    yield at_least("One world of 20,000 GA agents: two cores against one", one / two, 1.5)


def pettingzoo_steps():
    make = partial(pettingzoo.make, max_cycles=500)
    learners = {
        "uptake": TechnologyUptake(),
        "bar nights": BarNights(),
        "minority game": ElFarol.minority_game(),
    }
    plain, bar, economy, *learning = seconds(
        parallel_episode(PlainBar()),
        parallel_episode(make("parallel", "coadapt/el_farol-v0")),
        parallel_episode(make("parallel", "coadapt/technology_uptake-v1")),
        *(run(world, StatelessQ(), 30) for world in learners.values()),
        repeats=15,
    )
    detail = f"{bar * 2000:.0f} µs against {plain * 2000:.0f} µs"
    yield at_most(
        "Time of a PettingZoo step against the plain environment: El Farol", bar / plain, 1, detail
    )
    yield at_most(
        "The same, per agent: uptake", economy / 260 / (plain / 100), 2, f"{economy * 2000:.0f} µs"
    )
    for (name, world), took in zip(learners.items(), learning, strict=True):
        rate = 30 * world.max_cycles * len(world.seats) / took
        what = f"Agent-steps a second against the plain environment: 30 Q-learning runs, {name}"
        yield at_least(what, rate / (100 * 500 / plain), 8, f"{rate / 1e6:.0f} million a second")
    few, many = seconds(
        *(
            aec_episode(make("aec", "coadapt/el_farol-v0", n_agents=n, max_cycles=10))
            for n in (1000, 10_000)
        )
    )
    yield at_most("Time of AEC rounds per agent: 10,000 against 1,000", many / few / 10, 1.5)


def stable_baselines():
    import supersuit
    from stable_baselines3 import PPO

    def theirs():
        env = supersuit.pettingzoo_env_to_vec_env_v1(PlainBar())
        return supersuit.concat_vec_envs_v1(env, 8, base_class="stable_baselines3")

    makers = (partial(coadapt.to_sb3, ElFarol(), n_worlds=8), theirs)
    ours, suit = seconds(*(vector_steps(make(), 500) for make in makers))
    detail = f"{ours * 2000:.0f} µs against {suit * 2000:,.0f} µs"
    yield at_least(
        "`to_sb3` against SuperSuit over the plain environment, 8 worlds", suit / ours, 25, detail
    )

    def learn(make):
        PPO("MlpPolicy", make(), n_steps=32, batch_size=1600, n_epochs=4).learn(102_400)

    ours, suit = seconds(*(partial(learn, make) for make in makers), repeats=2)
    detail = f"{102_400 / ours:,.0f} against {102_400 / suit:,.0f} steps a second"
    yield "The same, for PPO end to end", f"{suit / ours:.3g}×", "", "", detail


def torchrl_rollouts():
    from torchrl.envs import PettingZooWrapper

    def rollout(env):
        return partial(env.rollout, 50, return_contiguous=True)

    wrapped = PettingZooWrapper(coadapt.to_pettingzoo(ElFarol()), categorical_actions=True)
    ours, theirs = seconds(rollout(coadapt.to_torchrl(ElFarol(), 16)), rollout(wrapped))
    rates = 16 * 5000 / ours, 5000 / theirs
    detail = "{:,.0f} against {:,.0f} agent-steps a second".format(*rates)
    what = "`to_torchrl` with 16 worlds against TorchRL's PettingZoo wrapper"
    yield at_least(what, rates[0] / rates[1], 200, detail)


def per_agent():
    large, habit = ElFarol(n_agents=3001, capacity=1700, max_cycles=20), coadapt.PerAgent(Habit)
    one_seat = coadapt.with_background(large, habit, focal=1)
    one, batch = seconds(*(vector_steps(coadapt.to_sb3(one_seat, n), 20) for n in (1, 12)))
    what = "Time per agent of `PerAgent`: 12 worlds of 3,001 against one"
    yield at_most(what, batch / 12 / one, 1.5, f"{batch / 12 / 20 / 3000 * 1e6:.2f} µs")


def training_rate(world, **options):
    start = time.perf_counter()
    steps = coadapt.train(world, **options).curve["steps"].iloc[-1]
    return steps / (time.perf_counter() - start)


def against_jax():
    from yardsticks import jax_ippo

    for networks, n_worlds, n_steps, updates, target in [
        ("shared", 8, 20, 100, 4),
        ("agent", 16, 50, 15, 1),
    ]:
        ours = partial(
            training_rate,
            ElFarol(),
            networks=networks,
            n_worlds=n_worlds,
            steps=n_worlds * n_steps * 100 * updates,
            settings={"hidden": [64, 64], "n_steps": n_steps, "n_epochs": 4, "n_minibatches": 4},
        )
        theirs = partial(
            jax_ippo.agent_steps_per_second, networks == "agent", n_worlds, n_steps, updates
        )
        rates = [(ours(), theirs()) for _ in range(2)]
        fast, jax = map(max, zip(*rates, strict=True))
        detail = f"{fast:,.0f} against {jax:,.0f} agent-steps a second"
        yield at_least(f'IPPO against JAX, `networks="{networks}"`', fast / jax, target, detail)


def training_lists(learner="IPPO", rounds=2000, **settings):
    """In the release's training worlds, with the 32 replicates that are the default in each."""
    lists = {
        "El Farol": ("el_farol", 20),
        "uptake": ("uptake", 25),
        "bar nights": ("bar_nights", 6),
    }
    with release.trainer(release.check_out()) as old, release.trainer(release.ROOT) as new:
        for name, (suite, n_seats) in lists.items():
            steps = 32 * n_seats * rounds
            options = {"n_worlds": 32, "steps": steps, "settings": settings}
            jobs = (partial(train, suite, **options) for train in (new, old))
            now, then = steps / seconds(*jobs, repeats=2)
            detail = f"{now:,.0f} against {then:,.0f} agent-steps a second"
            yield at_least(f"{learner} against {release.COMMIT}: {name}", now / then, 2, detail)


def training_lists_with_gru():
    return training_lists("IPPO with a 64-wide GRU", 600, recurrent=True, hidden=(64, 64))


def growth():
    def peak(job):
        tracemalloc.start()
        job()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    ga, q = GeneticAR(generations=2), StatelessQ()
    steps = {
        "GA agents": (run(ElFarol(), ga, 30), run(ElFarol(n_agents=1000, capacity=600), ga, 30)),
        "GA rounds": (run(ElFarol(), ga, 30), run(ElFarol(max_cycles=5000), ga, 30)),
        "GA seeds": (run(ElFarol(), ga, 30), run(ElFarol(), ga, 300)),
        "uptake, from size factor 20": [run(TechnologyUptake.of_size(f), q, 2) for f in (20, 200)],
        "uptake, from size factor 200": [
            run(TechnologyUptake.of_size(f), q, 2) for f in (200, 2000)
        ],
        "uptake rounds": (
            run(TechnologyUptake(), q, 30),
            run(TechnologyUptake(max_cycles=10_000), q, 30),
        ),
        "uptake seeds": (run(TechnologyUptake(), q, 30), run(TechnologyUptake(), q, 300)),
    }
    for what, (usual, tenfold) in steps.items():
        before, after = seconds(usual, tenfold, repeats=3)
        ratios = after / before, peak(tenfold) / peak(usual)
        detail = "time {:.1f}×, memory {:.1f}×".format(*ratios)
        yield at_most(
            f"Ten times the {what}",
            max(ratios),
            10,
            detail,
        )

    script = """
import time, coadapt
start, bar = time.perf_counter(), coadapt.envs.ElFarol(n_agents=10**6, capacity=600_000)
coadapt.simulate(bar, coadapt.policies.StatelessQ())
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line)
print(time.perf_counter() - start, peak.split()[1])
"""
    took, kilobytes = map(float, python("-c", script).split())
    yield at_most(
        "Peak memory of a million `StatelessQ` patrons, 500 weeks",
        kilobytes / 1e6,
        1,
        f"{took:.1f} s",
        " GB",
    )


def commands():
    first_step = """
import pettingzoo, coadapt
env = pettingzoo.make("parallel", "coadapt/el_farol-v0")
env.reset()
env.step(dict.fromkeys(env.agents, 1))
"""
    yield at_most(
        "`coadapt --help`", seconds(partial(python, "-m", "coadapt", "--help")), 0.3, unit=" s"
    )
    yield at_most(
        "A new process to its first step",
        seconds(partial(python, "-c", first_step)),
        1.5,
        unit=" s",
    )
    evaluation = "import coadapt; coadapt.evaluate(coadapt.policies.StatelessQ())"
    took = seconds(partial(python, "-c", evaluation), repeats=1)
    yield at_most("`coadapt.evaluate(StatelessQ())`, in a new process", took, 45, unit=" s")
    for command, limit in {
        "run el-farol": 2,
        "evaluate StatelessQ": 45,
        "reproduce el-farol": 25,
        "reproduce": 60,
    }.items():
        with tempfile.TemporaryDirectory() as out:
            took = seconds(
                partial(python, "-m", "coadapt", *command.split(), "--out", out), repeats=1
            )
        yield at_most(f"`coadapt {command}`", took, limit, unit=" s")


def planners():
    economy, subsidy = TechnologyUptake(), {"subsidy": [0, 10, 25, 50, 100]}
    for what, world, population, levers, every in [
        ("the economy, every 10 rounds", economy, ProcessOriented(), subsidy, 10),
        ("the GA's bar, every week", ElFarol(), GeneticAR(), {"notice": [None, 58, 60, 62]}, 1),
        ("the economy, every round", economy, ProcessOriented(), subsidy, 1),
    ]:
        planner = coadapt.with_planner(world, population, levers=levers, every=every)
        # A coin changes the lever at almost every step, which costs the most.
        steered, alone = seconds(run(planner, CoinFlip(), 30), run(world, population, 30))
        yield at_most(f"Time of a planner against its population: {what}", steered / alone, 1.2)


GROUPS = [
    training_lists,
    training_lists_with_gru,
    genetic_algorithm,
    genetic_algorithm_on_avx2,
    genetic_crowds,
    pettingzoo_steps,
    stable_baselines,
    torchrl_rollouts,
    per_agent,
    against_jax,
    growth,
    commands,
    planners,
]
