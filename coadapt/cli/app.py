"""The application, and the options that several commands have."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coadapt.jobs.output_folder import FolderTakenError, OutputFolder

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _pairs(short: str, long: str, whose: str) -> object:
    return Option(short, long, metavar="KEY=VALUE", help=f"A parameter of {whose}. Repeatable.")


Pairs = list[str] | None
WorldName = Annotated[
    str, Argument(help="A name from `coadapt list`, or file.py:Class.", show_default=False)
]
PolicyName = Annotated[str, Argument(help="A built-in name, file.py:Class, or a saved policy.")]
WorldPairs = Annotated[Pairs, _pairs("-w", "--world-param", "the world")]
PolicyPairs = Annotated[Pairs, _pairs("-p", "--param", "the policy or algorithm")]
BackgroundPairs = Annotated[Pairs, _pairs("-b", "--background-param", "the background policy")]
Focal = Annotated[int | None, Option(help="Play only this many seats, among a background.")]
Role = Annotated[str | None, Option(help="Play only this role's seats, among a background.")]
Background = Annotated[
    str | None, Option(help="Plays the other seats. By default, the paper's agent.")
]
AlgorithmName = Annotated[
    str | None,
    Argument(
        help="IPPO (the default), MAPPO, PQN, PPO, A2C or DQN; a learner such as TabularQ; "
        "file.py:Class; or a saved policy, to train it further."
    ),
]
Steps = Annotated[
    float | None, Option(metavar="N", help="A training's budget in agent-steps, such as 1e6.")
]
Networks = Annotated[
    str | None,
    Option(help="One network: shared, per role, or per agent.", metavar="shared|role|agent"),
]
Replicates = Annotated[int | None, Option(help="Replicates that are played at once.")]
Jobs = Annotated[int | None, Option(help="Local processes. By default, one a core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Trust = Annotated[
    bool, Option("--trust", help="Let saved policies import or unpickle the code that they need.")
]


def out_option(default: str) -> object:
    return Option(help=f"The folder to write to. By default {default}, or {default}-2 if taken.")


def job_folder_option(default: str) -> object:
    return Option(help=f"By default {default}, with a suffix if another job has that folder.")


def reserve(out: Path | None, default: str, files: Iterable[str]) -> OutputFolder:
    from coadapt.reports.result import require_no_benchmark

    for number in itertools.count(1) if out is None else ():
        with contextlib.suppress(FolderTakenError):
            return reserve(Path(f"{default}-{number}".removesuffix("-1")), default, files)
    return OutputFolder(out or default, files, require_no_benchmark)
