"""Prints the tables of docs/speed.md: python benchmarks/speed.py [PART…]

A part is a table, or one of the `GROUPS` of rows in targets.py, such as `training_lists`.
"""

import sys
import tempfile
from functools import partial

import targets
from timing import Habit, aec_episode, markdown, parallel_episode, seconds, vector_steps

import coadapt
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.policies import UCB, Fixed, StatelessQ
from coadapt.policies.catalogue import POLICIES

REPLICATES = 12
# Sizes that nothing was tuned to, and ten times those.
WORLDS = {
    "El Farol": [ElFarol(n_agents=n, capacity=n * 4 // 7, max_cycles=100) for n in (130, 1300)],
    "Uptake": [TechnologyUptake.of_size(factor, max_cycles=100) for factor in (11, 110)],
    "Bar nights": [BarNights(n_agents=n, max_cycles=100) for n in (150, 1500)],
}
HEADER = [
    f"{name}, {len(few.seats)} / {len(many.seats):,} agents" for name, (few, many) in WORLDS.items()
]


def two_digits(value):
    return f"{float(f'{value:.2g}'):g}"


def table(first_column, rows):
    """`rows` has, by name, a function from a world to a figure."""
    cells = [
        [name, *(" / ".join(two_digits(figure(w)) for w in sizes) for sizes in WORLDS.values())]
        for name, figure in rows.items()
    ]
    return markdown([first_column, *HEADER], cells)


def interfaces():
    """Millions of agent-steps a second, with no learner behind the actions."""

    def rate(job_in, n_worlds=REPLICATES):
        return lambda w: (
            n_worlds * len(w.seats) * w.max_cycles / seconds(job_in(w), repeats=3) / 1e6
        )

    def vector(adapter):
        return rate(lambda world: vector_steps(adapter(world, REPLICATES), world.max_cycles))

    rows = {
        "`simulate`": rate(lambda w: partial(coadapt.simulate, w, Fixed(), range(REPLICATES))),
        "`to_gymnasium_vector`": vector(coadapt.to_gymnasium_vector),
        "`to_sb3`": vector(coadapt.to_sb3),
        "`to_torchrl`": rate(lambda w: partial(coadapt.to_torchrl(w, REPLICATES).rollout, 100)),
        "PettingZoo, parallel": rate(lambda w: parallel_episode(coadapt.to_pettingzoo(w)), 1),
        "PettingZoo, AEC": rate(lambda w: aec_episode(coadapt.to_pettingzoo(w, "aec")), 1),
    }
    return table("Interface", rows)


def policies():
    """Millions of agent-steps a second through `simulate`, in a policy's first world."""
    rows = {}
    choices = [*WORLDS.values(), [bar.replace(signal=10) for bar in WORLDS["El Farol"]]]
    for name, policy in {
        **{k: cls() for k, cls in POLICIES.items() if cls.games != ("planner",)},
        "PerAgent": coadapt.PerAgent(Habit),
    }.items():
        sizes = next(s for s in choices if not policy.incompatibility(s[0].seats))
        jobs = [partial(coadapt.simulate, world, policy, range(REPLICATES)) for world in sizes]
        steps = [REPLICATES * len(world.seats) * world.max_cycles for world in sizes]
        rows[f"`{name}`"] = steps / seconds(*jobs, repeats=2) / 1e6
    by_speed = sorted(rows.items(), key=lambda row: -row[1][1])
    return markdown(["Policy", "Small", "Large"], [[k, *map(two_digits, v)] for k, v in by_speed])


def jobs():
    """Seconds."""

    def timed(job):
        return lambda world: seconds(partial(job, world), repeats=1)

    def save_and_load(world):
        policy = coadapt.train(world, networks="agent", steps=10 * len(world.seats)).policy

        def job():
            with tempfile.TemporaryDirectory() as folder:
                coadapt.save_policy(policy, folder)
                coadapt.load_policy(folder)

        return seconds(job, repeats=1)

    def one_role(world):
        return coadapt.with_background(world, Fixed(), focal_role=world.seats.role_names[0])

    rivals = {"Q": StatelessQ(), "UCB": UCB()}
    rows = {
        "`train` IPPO, 2 million agent-steps": timed(partial(coadapt.train, steps=2e6)),
        "Save and load a network for each agent": save_and_load,
        "`evaluate`": timed(lambda w: coadapt.evaluate(UCB(), w).summary),
        "`exploitability`, no best response": timed(
            lambda w: coadapt.exploitability(w, UCB(), best_response=False)
        ),
        "`cross_play` of two": timed(lambda w: coadapt.cross_play(w, rivals)),
        "`empirical_game` of two": timed(
            lambda w: coadapt.empirical_game(one_role(w), rivals).equilibria
        ),
        "`benchmark`, two such trainings": timed(
            lambda w: coadapt.benchmark("IPPO", w, trainings=2, steps=2e6)
        ),
    }
    return table("Job", rows)


def ratios(groups=targets.GROUPS):
    rows = [row for group in groups for row in group()]
    return markdown(["What", "Measured", "Target", "Met", "Detail"], rows)


if __name__ == "__main__":
    tables = {part.__name__: part for part in (interfaces, policies, jobs, ratios)}
    parts = tables | {group.__name__: partial(ratios, [group]) for group in targets.GROUPS}
    if unknown := [name for name in sys.argv[1:] if name not in parts]:
        sys.exit(f"There is no part {unknown[0]!r}. Choose from: {', '.join(parts)}.")
    for name in sys.argv[1:] or tables:
        print(parts[name](), end="\n\n", flush=True)
