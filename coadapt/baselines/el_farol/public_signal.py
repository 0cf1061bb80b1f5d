"""Does a public signal let patrons be efficient, fair and stable at once?"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coadapt.baselines.el_farol import metrics
from coadapt.baselines.el_farol.paper import SEEDS
from coadapt.baselines.findings import intervals_by
from coadapt.core.arrays import Actions, Floats
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Whole
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress, weighted
from coadapt.core.seats import Seats
from coadapt.core.simulation import simulate
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.evaluation.exploitability import exploitability
from coadapt.evaluation.statistics import Estimate, mean_interval
from coadapt.policies import SignalPlans
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table
from coadapt.training.loop import train

SIGNALS, PRACTICE_WEEKS = (1, 2, 4, 5, 10, 20, 40), 2000
NETWORKS_SIGNAL, TRAININGS, NETWORK_STEPS = 10, range(3), 4_000_000
NETWORKS: dict[str, dict[str, Any]] = {
    "IPPO, one network": {"algorithm": "IPPO"},
    "IPPO, one network with memory and team spirit": {
        "algorithm": "IPPO",
        "n_worlds": 8,
        "settings": {"memory": True, "hidden": (48, 48), "team_spirit": 0.97, "gamma": 0.8},
    },
    "PQN, a network each": {
        "algorithm": "PQN",
        "networks": "agent",
        "settings": {"normalize_observations": True, "gamma": 0},
    },
}
_STYLES = {"societal_benefit": ".1f", "fairness": ".3f", "exploitability": ".0f"}


class Grabber(Policy):
    """A deviator made to beat `SignalPlans`, which the built-in ones are not.

    It goes on every value of the signal, in the hope that others make room. After `patience` weeks
    it drops a value that has been crowded `tolerance` times running, down to its fair share.
    """

    games = ("el_farol",)

    patience: Whole = 50
    tolerance: Count = 2

    def reset(self, seats: Seats, streams: Streams) -> None:
        rules, self._week = seats.game.rules, 0
        self._share = rules["capacity"] / rules["n_agents"]

    def act(self, observation: Observation) -> NDArray[np.bool_]:
        signal = observation["signal"] > 0
        if not self._week:
            self._losses = np.zeros((*observation.shape, signal.shape[2]), int)
        return np.asarray((signal & (self._losses < self.tolerance)).any(2))

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        self._week += 1
        if self._week > self.patience:
            can_spare = (self._losses < self.tolerance).mean(2) > self._share
            tried = (observation["signal"] > 0) & (can_spare & (actions == 1))[..., None]
            np.copyto(self._losses, (self._losses + 1) * (rewards < 0)[..., None], where=tried)


_DEVIATORS = [
    SignalPlans(insist=False),
    *(Grabber(patience=weeks, tolerance=times) for weeks in (0, 50, 150) for times in (1, 3)),
]


def _measured(world: ElFarol, policy: Policy) -> tuple[dict[str, Estimate], str]:
    """The three measures, each with its interval over episodes, and the best deviator's name."""
    runs = simulate(world, policy, SEEDS, per_agent=True)
    deviators = {repr(one): one for one in _DEVIATORS}
    found = exploitability(world, policy, runs=len(SEEDS), deviators=deviators, best_response=False)
    return {
        "societal_benefit": mean_interval(metrics.societal_benefit(runs, world)),
        "fairness": mean_interval(metrics.fairness(runs, world)),
        "exploitability": found.gain,
    }, found.deviator


def section(progress: Progress) -> Section:
    """`SignalPlans` against the number of the signal's values."""
    rows, (advance,) = [], weighted(progress, [1], 3 * len(SIGNALS))
    for n_values in SIGNALS:
        world = ElFarol(signal=n_values)
        practised = train(world, SignalPlans(), steps=PRACTICE_WEEKS * world.n_agents).policy
        patrons = {
            "give way": SignalPlans(insist=False),
            "insist": SignalPlans(),
            "insist, after practice": practised,
        }
        for name, policy in patrons.items():
            estimates, deviator = _measured(world, policy)
            rows += [(name, n_values, deviator, k, *one) for k, one in estimates.items()]
            advance(1)
    keys = ["patrons", "K", "best_deviator"]
    data = pd.DataFrame(rows, columns=[*keys, "measure", *Estimate._fields])

    texts = [f"{Estimate(*row[-3:]):{_STYLES[row[3]]}}" for row in rows]
    cells = data.assign(text=texts).pivot(index=keys, columns="measure", values="text")
    cells = cells[list(_STYLES)].reset_index().rename(columns=lambda name: name.replace("_", " "))
    return Section(
        "El Farol with a public signal",
        [
            "All 100 patrons play SignalPlans, and see one of K random values each week. They "
            "start with random plans and either always give way or insist on their share; or they "
            f"first practise for {PRACTICE_WEEKS:,} weeks, once, and go on learning.",
            "Benefit and fairness cover the last 100 of 500 weeks. Exploitability is the return "
            "that the best deviator found gains over all 500, so it is a lower bound. Brackets "
            f"are 95% intervals over {len(SEEDS)} episodes.",
        ],
        [Table("The three measures against K", cells)],
        [_picture(data)],
        {"signal": data},
    )


def _picture(data: pd.DataFrame) -> Picture:
    figure, grid = charts.panels(3)
    for axes, (measure, points) in zip(grid, data.groupby("measure", sort=False), strict=True):
        for name, line in points.groupby("patrons", sort=False):
            margins = line["value"] - line["low"], line["high"] - line["value"]
            axes.errorbar(line["K"], line["value"], margins, marker="o", ms=4)[0].set_gid(name)
        axes.set(xscale="log", xlabel="Values of the signal, K")
        axes.set_ylabel(str(measure).replace("_", " ").capitalize())
        axes.minorticks_off()
        axes.set_xticks(SIGNALS, map(str, SIGNALS))
    grid[0].set_ylim(0, 63)
    sizes = np.geomspace(SIGNALS[0], SIGNALS[-1])
    grid[1].plot(sizes, 1 / (1 + 2 / (3 * sizes)), "k:", gid="1 / (1 + 2 / (3K))")
    charts.legend(grid[1])
    caption = (
        "With 95% intervals. The places divide evenly only where K is a multiple of 5. At any "
        "other K, patrons with no practice give way until their plans have settled."
    )
    return Picture("signal", caption, figure)


def networks(progress: Progress) -> Section:
    """How near do networks come?"""
    world, rows = ElFarol(signal=NETWORKS_SIGNAL), []
    (advance,) = weighted(progress, [1], len(NETWORKS) * len(TRAININGS))
    for name, options in NETWORKS.items():
        for seed in TRAININGS:
            training = train(world, steps=NETWORK_STEPS, seed=seed, **options)
            if training.interrupted:
                raise KeyboardInterrupt
            estimates, _ = _measured(world, training.policy)
            rows.append({"learner": name, "seed": seed} | {k: v[0] for k, v in estimates.items()})
            advance(1)
    data = pd.DataFrame(rows)
    return Section(
        "El Farol with a public signal: networks",
        [
            f"Each learner holds all 100 seats of {world!r}, and is trained for "
            f"{NETWORK_STEPS:,} agent-steps. Brackets are 95% intervals over {len(TRAININGS)} "
            f"trainings, each measured in {len(SEEDS)} episodes."
        ],
        [Table("The three measures", intervals_by(data, "learner", ".2f"))],
        data={"signal_networks": data},
    )
