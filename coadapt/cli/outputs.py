"""What `run` and `train` show and write."""

import textwrap

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from coadapt.adapters.rendering import Scene, as_pixels
from coadapt.adapters.session import RENDER_FPS
from coadapt.core.policy import Policy
from coadapt.core.scenario import last_rounds
from coadapt.core.simulation import begin, play
from coadapt.core.streams import Streams
from coadapt.core.world import World
from coadapt.evaluation import training_curves
from coadapt.evaluation.statistics import mean_interval
from coadapt.jobs.output_folder import OutputFolder
from coadapt.reports import charts
from coadapt.reports.output import write_data, write_picture
from coadapt.reports.section import Picture, Table
from coadapt.training.loop import TrainingRun

RUN_FILES = ("run.png", "run.pdf", "run.csv", "run.gif")
MOST_FRAMES = 200


def run_summary(runs: xr.Dataset, world: World) -> Table:
    last, rows = last_rounds(runs), []
    rounds = last.sizes["round"]
    for name, values in last.items():
        if "round" in values.dims:
            means = values.mean("round").values
            mean = mean_interval(means) if len(means) > 1 else means[0]
            rows.append(
                (name, f"{mean:.4g}", f"{values.std('round', ddof=min(rounds - 1, 1)).mean():.3g}")
            )
    span = f"the last {rounds} {world.display.step}s of {runs.sizes['seed']} runs"
    caption = f"{runs.policy} in {runs.world}: {span}"
    return Table(caption, pd.DataFrame(rows, columns=["record", "mean", "SD within a run"]))


def write_run(runs: xr.Dataset, world: World, folder: OutputFolder) -> None:
    folder.clear(RUN_FILES)
    series = [name for name, values in runs.items() if values.ndim == 2]
    write_data(runs[series].to_dataframe().reset_index(), "run", folder)
    display, n_runs = world.display, runs.sizes["seed"]
    shown, count = display.curves, 3 + len(display.panels)
    figure, (first, all_runs, reward, *others) = charts.panels(count, 2 if count == 4 else 3)
    rewards = ["focal_reward", "background_reward"] if "focal_reward" in runs else ["mean_reward"]
    reward.set_prop_cycle(color=charts.COLOURS[len(shown) :])
    n_rounds = runs.sizes["round"]
    span = max(n_rounds // 50, 1) if n_rounds > 100 else 1
    means = "Mean of 1 run" if n_runs == 1 else f"Mean of {n_runs} runs"
    if span > 1:
        means += f", by {span} {display.step}s"
    for axes in others:
        axes.set_prop_cycle(color=charts.COLOURS[-1:])
    for axes, title, unit, names, chosen, smooth in [
        (first, f"Seed {runs['seed'].values[0]}", display.unit, shown, runs.isel(seed=[0]), 1),
        (all_runs, means, display.unit, shown, runs, span),
        (reward, means, "Reward", rewards, runs, span),
        *(
            (axes, means, textwrap.fill(runs[name].long_name, 32), [name], runs, span)
            for axes, name in zip(others, display.panels, strict=True)
        ),
    ]:
        charts.curves(axes, {name.replace("_", " "): chosen[name] for name in names}, smooth=smooth)
        axes.set(title=title, xlabel=display.step.capitalize())
        axes.set_ylabel(unit, parse_math=False)
        axes.locator_params("x", integer=True)
    for line in first.get_lines():
        line.set_linewidth(0.6 if n_rounds > 200 else 1.4)
    charts.legend(first, reward)
    write_picture(Picture("run", "", figure), folder)


def write_gif(world: World, policy: Policy, seed: int, folder: OutputFolder) -> None:
    """One seed's episode. A long one is shown at evenly spaced rounds."""
    episode, team = begin(world, policy, Streams([seed]))
    every = -(-world.max_cycles // MOST_FRAMES)
    history, frames = np.empty((world.max_cycles, len(world.records))), []
    for played, (_, step) in enumerate(play(episode, team, world.max_cycles), 1):
        history[played - 1] = step.records[0]
        if (world.max_cycles - played) % every == 0:
            everyone = episode.everyone()
            pixels = as_pixels(Scene(world, everyone and everyone[0][0], history[:played], played))
            frames.append(Image.fromarray(pixels).quantize(64, Image.Quantize.FASTOCTREE))
    first, *rest = frames
    with folder.write("run.gif") as file:
        first.save(
            file, "GIF", save_all=True, append_images=rest, duration=1000 // RENDER_FPS, loop=0
        )


def write_curve(run: TrainingRun, curve: pd.DataFrame, folder: OutputFolder) -> None:
    if len(curve):
        write_picture(training_curves.picture_of_one(run, curve), folder)
