"""The commands that run and train. Each imports what it needs when run, so --help stays quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import coadapt
from coadapt.cli.app import (
    AlgorithmName,
    Background,
    BackgroundPairs,
    Focal,
    Jobs,
    Networks,
    PolicyPairs,
    Replicates,
    Role,
    Scheduler,
    Steps,
    Trust,
    WorldName,
    WorldPairs,
    app,
    job_folder_option,
    out_option,
    reserve,
)
from coadapt.core.version import __version__


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Environments in which many agents adapt to each other: run, train and score learners."""


@app.command()
def reproduce(
    targets: Annotated[
        list[str] | None,
        Argument(help="Targets or groups from `coadapt list`, or all. By default, papers."),
    ] = None,
    out: Annotated[Path | None, out_option("results/papers")] = None,
) -> None:
    """Rerun the papers' experiments and compare the results."""
    import pkgutil

    from coadapt.cli.options import targets_named
    from coadapt.cli.terminal import progress_bar, show
    from coadapt.reports.output import write_report

    chosen, sections = targets_named(targets or ["papers"]), []
    files = [f"{e.files}.{kind}" for e in chosen.values() for kind in ("png", "pdf", "csv")]
    with reserve(out, "results/papers", ["report.html", *files]) as folder:
        try:
            for name, experiment in chosen.items():
                with progress_bar(name) as progress:
                    sections.append(section := pkgutil.resolve_name(experiment.function)(progress))
                print(f"\n{section.title}\n\n" + "\n".join(section.paragraphs) + "\n")
                show(section.tables)
        finally:  # the finished targets outlast a later one's failure, or Ctrl-C
            if sections:
                print(f"Report: {write_report('coadapt: the papers, rerun', sections, folder)}")


@app.command()
def run(
    world: WorldName,
    policy: Annotated[
        str | None,
        Argument(
            help="A built-in name, file.py:Class, or a saved policy. By default, the paper's agent."
        ),
    ] = None,
    world_param: WorldPairs = None,
    param: PolicyPairs = None,
    focal: Focal = None,
    role: Role = None,
    background: Background = None,
    background_param: BackgroundPairs = None,
    seeds: Annotated[int, Option(min=1, help="The number of runs.")] = 10,
    first_seed: Annotated[int, Option(min=0, max=2**62, help="The seed of the first run.")] = 0,
    gif: Annotated[bool, Option("--gif", help="Also animate the first run.")] = False,
    trust: Trust = False,
    out: Annotated[Path | None, out_option("results/run")] = None,
) -> None:
    """Run a policy in a world; write a summary, a plot and the data."""
    from coadapt.cli import outputs
    from coadapt.cli.options import Reader
    from coadapt.cli.terminal import progress_bar, show

    reader = Reader(trust)
    seated, reference = reader.world(world, world_param, focal, role, background, background_param)
    player = reader.policy(policy or reference, param)
    files = [name for name in outputs.RUN_FILES if gif or name != "run.gif"]
    with reserve(out, "results/run", files) as folder:
        with progress_bar("run", seeds) as progress:
            runs = coadapt.simulate(
                seated, player, range(first_seed, first_seed + seeds), progress=progress
            )
        outputs.write_run(runs, seated, folder)
        show([outputs.run_summary(runs, seated)])
        if gif:
            outputs.write_gif(seated, player, first_seed, folder)
    print(f"Wrote {', '.join(files)} to {folder.path}")


@app.command()
def train(
    world: WorldName,
    algorithm: AlgorithmName = None,
    world_param: WorldPairs = None,
    param: PolicyPairs = None,
    focal: Focal = None,
    role: Role = None,
    background: Background = None,
    background_param: BackgroundPairs = None,
    steps: Steps = None,
    networks: Networks = None,
    n_worlds: Replicates = None,
    seed: Annotated[int, Option(help="Of the worlds and the learner.")] = 0,
    start_from: Annotated[
        str | None, Option(metavar="POLICY", help="A saved policy to start from.")
    ] = None,
    trust: Trust = False,
    out: Annotated[Path | None, job_folder_option("results/policy")] = None,
) -> None:
    """Train a learner and save it. If it is stopped, the same command resumes."""
    from coadapt.cli import outputs
    from coadapt.cli.options import Reader
    from coadapt.cli.terminal import progress_bar
    from coadapt.core.ignored_payoffs import warn_of_ignored_payoffs
    from coadapt.jobs.identity import default_folder
    from coadapt.training.checkpoints import TrainingFolder, holds_training
    from coadapt.training.loop import TrainingRun

    reader = Reader(trust)
    seated, _ = reader.world(world, world_param, focal, role, background, background_param)
    trainer, start = reader.trainer(algorithm, param, networks, start_from)
    job = TrainingRun(seated, trainer, steps=steps, n_worlds=n_worlds, seed=seed, start_from=start)
    warn_of_ignored_payoffs(seated, [])
    out = out or default_folder(Path("results/policy"), job.identity, holds_training)
    with TrainingFolder(out, job.identity) as folder:
        print(f"Training {trainer!r} for {job.steps:,} agent-steps in {folder.path}", flush=True)
        with progress_bar("train", job.steps) as progress:
            result = job.play_in(folder, progress=progress)
        print(f"Saved {result.policy!r} to {folder.path}", flush=True)
        outputs.write_curve(job, result.curve, folder)
    if result.interrupted:
        raise KeyboardInterrupt
    tenth, rewards = max(len(result.curve) // 10, 1), result.curve["mean_reward"]
    first, last = rewards[:tenth].mean(), rewards[-tenth:].mean()
    print(f"Mean reward: {first:.3f} in the first tenth of training, {last:.3f} in the last.")


@app.command()
def sweep(
    study: Annotated[Path, Argument(help="A TOML file.")],
    out: Annotated[Path | None, job_folder_option("results/ and the study's name")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a grid of parameters and seeds, or resume it."""
    from coadapt.cli.terminal import progress_bar
    from coadapt.jobs.identity import default_folder
    from coadapt.sweeps.runner import holds_study, run_study
    from coadapt.sweeps.study import read_study

    plan = read_study(study)
    folder = out or default_folder(
        Path("results", study.stem), plan.identity, lambda path, _: holds_study(path, plan)
    )
    with progress_bar("sweep") as progress:
        results = run_study(plan, folder, jobs, scheduler, progress)
    for piece, reason in results.failures.items():
        print(f"Failed: {piece}: {reason.strip().splitlines()[-1]}", file=sys.stderr)
    n_pieces, n_failed = len(results.pieces), len(results.failures)
    print(f"{n_pieces - n_failed} of {n_pieces} pieces are done. Summary: {folder / 'summary.csv'}")
    if n_failed:
        print(
            f"Details: {folder / 'failures.txt'}. The same command retries them.", file=sys.stderr
        )
        raise typer.Exit(1)


@app.command("list")
def list_(
    name: Annotated[
        str | None, Argument(help="A world, a policy or an algorithm, to see its parameters.")
    ] = None,
) -> None:
    """List the worlds, policies, algorithms, scenarios and targets of reproduce."""
    from coadapt.cli.listing import listing
    from coadapt.cli.terminal import show

    show(listing(name))
