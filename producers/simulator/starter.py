"""Rebuilds the starter model: python -m producers.simulator.starter MOTIONS.npz"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from models.training import train_model
from producers.simulator.scenes import random_scene, read_captures
from schemas.errors import UserError

SHIPPED = Path(__file__).parents[2] / "models/starter.model"
SCENES = 1800
EFFORT = 6.5
RECIPE = {"mirror": "0.5", "damage": "0.5"}  # the scenes bring damage of their own
START_EVIDENCE = 3.0
MORE_EVIDENCE = {"clap": 4.0, "kick": 5.0}  # fidgeting most resembles these
LEARNT_FROM = (
    "Drawn figures only, moved by the project's simulator and by the motion capture of Berkeley MHAD "
    "(Ofli et al., WACV 2013; 30 Hz form by Lannan, Zhou and Fan, CVPR Workshops 2022; BSD 2-clause licence)."
)


def rebuild(
    motions: Annotated[Path, typer.Argument(help="Motion capture: a .npz with keys action/PERSON/ACTION/TAKE.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = SHIPPED,
    share: Annotated[float, typer.Option(min=0.01, max=4, help="Multiplies the scenes and the training.")] = 1.0,
) -> None:
    """Simulate random scenes, and train the starter model on them."""
    captures = read_captures(motions)
    if not os.access(output.parent, os.W_OK):
        raise UserError(f"cannot write into {output.parent}")
    threadpool_limits(1)  # more threads are no quicker, and would sum in another order
    with Progress(console=Console(stderr=True), refresh_per_second=1) as bars:
        seeds = bars.track(range(round(SCENES * share)), description="Simulating")
        takes = [random_scene(seed, captures, chores=1).take() for seed in seeds]
        task, options = bars.add_task("Training", total=1), RECIPE | {"effort": str(EFFORT * share)}
        model = train_model(takes, "default", options, lambda done: bars.update(task, completed=done))
    evidence = [MORE_EVIDENCE.get(action, START_EVIDENCE) for action in model.actions]
    segmenter = model.settings["segmenter"] | {"start_evidence": evidence}
    card = model.card | {"warnings": [], "learnt_from": LEARNT_FROM}  # warnings are advice on filming one's own data
    card |= {"checked_on_real_people": {}, "not_checked": model.actions}
    model = replace(model, settings=model.settings | {"segmenter": segmenter}, card=card)
    output.write_bytes(model.data)
    print(f"wrote {output}: {len(model.data)} bytes, from {sum(take.duration_s for take in takes) / 3600:.1f} hours")


if __name__ == "__main__":
    try:
        typer.run(rebuild)
    except UserError as error:
        sys.exit(f"error: {error}")
