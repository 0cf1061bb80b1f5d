"""The result of `evaluate` and `benchmark`, and its report."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from coadapt.core.policy import Policy
from coadapt.evaluation import figures, tables
from coadapt.evaluation.marl_eval import marl_eval
from coadapt.evaluation.scores import Scores
from coadapt.evaluation.suite import FIRST_EVALUATION_SEED, SUITE_VERSION
from coadapt.jobs.output_folder import OutputFolder
from coadapt.reports.output import write_data
from coadapt.reports.result import Result
from coadapt.reports.section import Section, Table

_FIGURES = ("scores", "performance_profiles", "training_curves", "learning_curves_*")
_DATA = ("runs", "summary", "overall", "exploitability")


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(Scores, Result):
    """The result of `evaluate` and `benchmark`."""

    FILES = (
        *Result.FILES,
        "marl_eval.json",
        *(f"evaluation_{name}.csv" for name in _DATA),
        *(f"{name}.csv" for name in ("learning_curves", "performance_profiles", "training_curves")),
        *(f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")),
    )

    policies: Mapping[str, Sequence[Policy]] = dataclasses.field(default_factory=dict)
    """Of `benchmark`: by name, what each training gave."""
    training_curves: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    """Of `benchmark`: the `mean_reward` by `policy`, `training` and `steps`."""

    def tables(self) -> list[Table]:
        """Each world's metrics, the verdicts and what was skipped, and last the overall scores."""
        by_world = [tables.metrics(self, entry) for entry in self.worlds.values()]
        kinds = (tables.verdicts, tables.comparisons, tables.trainings, tables.overall)
        return [*by_world, *(table for kind in kinds for table in kind(self))]

    def report(self) -> tuple[str, list[Section]]:
        profiles, headline, verdicts = (
            figures.profile_data(self),
            tables.overall(self),
            tables.verdicts(self),
        )
        overall = [
            (world, policy, *self.overall(world, policy))
            for world in self.worlds
            for policy in self.policies_with_overall(world)
        ]
        data = {
            "evaluation_overall": pd.DataFrame(
                overall, columns=["world", "policy", "overall", "low", "high"]
            ),
            "evaluation_summary": self.summary.reset_index(),
            "evaluation_exploitability": self.exploitability.reset_index(),
            "performance_profiles": profiles,
            "learning_curves": figures.episode_curve_data(self.curves),
            "training_curves": self.training_curves,
        }
        method = (
            f"Suite version {SUITE_VERSION}. Every policy takes the same seats under the same "
            f"{self.runs['seed'].nunique()} seeds, from {FIRST_EVALUATION_SEED:,} up. Figures are "
            "interquartile means, averaged over trainings, and differences are paired by seed. "
            "Every run is in evaluation_runs.csv."
        )
        overview = Section(
            "Summary",
            [method],
            [*(headline or verdicts), *tables.trainings(self)],
            [
                *figures.scores(self),
                *figures.profiles(self, profiles),
                *figures.training_curves(self.training_curves),
            ],
            {k: v.assign(suite_version=SUITE_VERSION) for k, v in data.items() if len(v)},
            [*tables.comparisons(self), *verdicts] if headline else [],
        )
        worlds = [
            Section(
                entry.title,
                [f"The {entry.reference_label} is {entry.reference!r}."],
                pictures=[figures.episode_curves(self, entry)],
                details=[tables.metrics(self, entry, True), *tables.deviators(self, entry)],
            )
            for entry in self.worlds.values()
        ]
        return f"Evaluation of {', '.join(self.candidates)}", [overview, *worlds]

    def _check_folder(self, folder: OutputFolder) -> bool:
        return False if self.policies else super()._check_folder(folder)

    def write_to(self, folder: OutputFolder) -> Path:
        folder.clear(self.FILES)
        # All else follows from the runs, so they are safe before anything is computed or drawn.
        write_data(self.runs.assign(suite_version=SUITE_VERSION), "evaluation_runs", folder)
        folder.write_bytes("marl_eval.json", json.dumps(marl_eval(self)).encode())
        return self._write_page(folder)
