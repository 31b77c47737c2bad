"""Rebuilds the starter model: python -m producers.simulator.starter MOTIONS.npz DAILY.npz"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from models.default.body_trainer import fit_body
from models.default.fitting import SPANS
from models.default.recognizer import BODY
from models.training import train_model
from producers.simulator.performance import ACTIONS, Captures
from producers.simulator.rooms import room_examples
from producers.simulator.scenes import random_scene, read_captures, read_daily_captures
from producers.simulator.thresholds import BY_BEST_CAMERA, THRESHOLDS
from schemas.errors import UserError
from schemas.model_file import Model

SHIPPED = Path(__file__).parents[2] / "models/starter.model"
SCENES, EFFORT = 1800, 6.5
RECIPE = {"mirror": "0.5", "damage": "0.5"}  # the scenes bring damage of their own
ROOM_SCENES, ROOM_PASSES = 10_000, 6
LEARNT_FROM = (
    "Drawn figures only, moved by the project's simulator, by the motion capture of Berkeley MHAD "
    "(Ofli et al., WACV 2013; 30 Hz form by Lannan, Zhou and Fan, CVPR Workshops 2022; BSD 2-clause licence), "
    "and by that of the CMU Graphics Lab (mocap.cs.cmu.edu, funded by NSF EIA-0196217)."
)


def rebuild(
    motions: Annotated[Path, typer.Argument(help="Motion capture: a .npz with keys action/PERSON/ACTION/TAKE.")],
    daily: Annotated[Path, typer.Argument(help="Walks and other movements: a .npz with keys TRIAL/DESCRIPTION.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = SHIPPED,
    share: Annotated[float, typer.Option(min=0.002, max=4, help="Multiplies the scenes and the training.")] = 1.0,
) -> None:
    """Simulate random scenes, and train the starter model on them."""
    actions, others = read_captures(motions), read_daily_captures(daily)
    if not os.access(output.parent, os.W_OK):
        raise UserError(f"cannot write into {output.parent}")
    threadpool_limits(1)  # more threads are no quicker, and would sum in another order
    with Progress(console=Console(stderr=True), refresh_per_second=1) as bars:
        silhouettes = silhouette_model(actions, share, bars)
        model = assembled(silhouettes, body_network({**actions, **others}, share, bars))
    output.write_bytes(model.data)
    print(f"wrote {output}: {len(model.data)} bytes")


def silhouette_model(captures: Captures, share: float, bars: Progress) -> Model:
    seeds = bars.track(range(round(SCENES * share)), description="Simulating exercises")
    takes = [random_scene(seed, captures, chores=1).take() for seed in seeds]
    task, options = bars.add_task("Training on silhouettes", total=1), RECIPE | {"effort": str(EFFORT * share)}
    return train_model(takes, "default", options, lambda done: bars.update(task, completed=done))


def body_network(captures: Captures, share: float, bars: Progress) -> dict[str, np.ndarray]:
    seeds = bars.track(range(round(ROOM_SCENES * share)), description="Simulating rooms")
    examples = [example for seed in seeds for example in room_examples(seed, captures)]
    task = bars.add_task("Training on bodies", total=1)
    return fit_body(examples, ACTIONS, ROOM_PASSES, lambda done: bars.update(task, completed=done))


def assembled(silhouettes: Model, body: dict[str, np.ndarray]) -> Model:
    segmenter = silhouettes.settings["segmenter"] | {
        "start_evidence": [THRESHOLDS[action].start_evidence for action in ACTIONS],
        "end_evidence": [THRESHOLDS[action].end_evidence for action in ACTIONS],
    }
    weights = {action: THRESHOLDS[action].weights for action in ACTIONS}
    part = {"actions": ACTIONS, "spans": SPANS, "weights": weights, "by_best_camera": BY_BEST_CAMERA}
    settings = silhouettes.settings | {"segmenter": segmenter, "silhouette_actions": silhouettes.actions, "body": part}
    card = silhouettes.card | {"warnings": [], "learnt_from": LEARNT_FROM}  # warnings are advice on filming
    card |= {"checked_on_real_people": {}, "not_checked": ACTIONS}
    arrays = silhouettes.arrays | {BODY + name: array for name, array in body.items()}
    return replace(silhouettes, actions=ACTIONS, arrays=arrays, settings=settings, card=card)


if __name__ == "__main__":
    try:
        typer.run(rebuild)
    except UserError as error:
        sys.exit(f"error: {error}")
