"""A night in one room, through the real packer and engine, with accidents at chosen times.

The recogniser is scripted, so that the engine alone decides how a restart or a model switch cuts an action.
"""

from functools import cache
from types import SimpleNamespace

from actionstream.offline.worker_records import worker_records
from models.method import Decision, Reading
from models.registry import METHODS
from schemas.model_file import Model
from schemas.records import SECOND_US, Control
from tests.people import ORIGIN_US, film, person, walk
from tests.streams.alerts.parts import rules_of

METHODS["scripted"] = __name__
FALL_S, UP_S, END_S = 20, 170, 200
ACTIONS = {"fall": (FALL_S, FALL_S + 1), "lie": (FALL_S + 1, UP_S)}

RULES_TEXT = """
rules.fall = { actions = "fall" }
rules.lie = { actions = "lie" }
rules.long = { actions = "lie", min_duration_s = 60 }
rules.sequence = { actions = "fall", followed_by = "lie", within_s = 5, min_duration_s = 60 }
rules.count = { actions = "lie", count = 3, within_s = 180 }
rules.still = { still_for_s = 60, only_if_present = true, updates = true }
rules.floor = { on_floor_for_s = 60, updates = true }
rules.alone = { on_floor_for_s = 60, alone = true, updates = true }
rules.fallen = { fallen_for_s = 60, updates = true }
rules.lying = { posture = "lying", outside = "bed", for_s = 60, updates = true }
rules.rug = { inside = "rug", for_s = 60, updates = true }
rules.enters = { enters = "rug" }
rules.leaves = { leaves = "bed" }
rules.away = { away_from = "bed", for_s = 60, updates = true }
rules.above = { people_above = 0, for_s = 75, updates = true }
rules.below = { people_below = 1, inside = "bed", for_s = 60, updates = true }
rules.blind = { blind_for_s = 60, updates = true }
rules.offline = { offline_for_s = 60, updates = true }
"""
RULES = rules_of(RULES_TEXT)


class Scripted:
    def __init__(self, model):
        pass

    def new_state(self):
        return {"open": None, "end_us": 0}

    def advance(self, jobs):
        return [[each for window in windows for each in self._step(state, window)] for state, windows in jobs]

    def _step(self, state, window):
        action = next((name for name, (start, end) in ACTIONS.items() if start <= seconds(window.start_us) < end), None)
        if state["open"] and state["open"][0] != action:
            yield from (each._replace(decided_us=window.end_us) for each in self.finish(state))
        state["end_us"] = window.end_us
        if action and not state["open"]:
            state["open"] = action, window.start_us
            yield Decision(action, window.start_us, None, window.end_us, 1)

    def finish(self, state):
        going_on, state["open"] = state["open"], None
        return [Decision(*going_on, state["end_us"], state["end_us"], 1)] if going_on else []

    def reading(self, state):
        return Reading({}, None, state["end_us"])


load = Scripted
MODELS = [Model("scripted", list(ACTIONS), {}, {"number": number}) for number in range(2)]


def seconds(time_us):
    return (time_us - ORIGIN_US) / SECOND_US


def _frames(track):
    in_bed = person(track, posture="lying", areas=["bed"], resting=True)
    steps = [
        *((2, "empty"), *walk(track, 0, 60), (4, [person(track)]), (9, [in_bed]), (3, [person(track)])),
        (UP_S - FALL_S, [person(track, posture="lying", areas=["rug"])]),
        *((3, [person(track)]), (8, [in_bed]), (2, [person(track)]), *walk(track, 60, 184)),
    ]
    frames = [each for length_s, each in steps for _ in range(round(length_s * 4))]
    return frames + ["empty"] * (END_S * 4 - len(frames))


@cache
def night(restarts=(), switches=(), blind=(), blind_as="abstaining"):
    """The worker's records. A restart is (when, for how long, whether the camera says goodbye); `blind` has spans."""
    entries, start_s = [Control("hall", "model", MODELS[0].id, ORIGIN_US)], 0
    for run, (end_s, pause_s, ends) in enumerate([*restarts, (END_S, 0, False)], 1):
        frames = [blind_as if any(a <= n / 4 < b for a, b in blind) else each for n, each in enumerate(_frames(run))]
        steps = [(0.25, each) for each in frames[start_s * 4 : end_s * 4]]
        for record in film(steps, start_s=start_s, run_id=run, ends=ends):
            record.sent_us = record.appended_us = record.end_us
            entries.append(record)
        if pause_s > 5:
            entries.append(Control("hall", "silence", "", ORIGIN_US + (end_s + 5) * SECOND_US))
        start_s = end_s + pause_s
    for number, at_s in enumerate(switches, 1):
        entries.append(Control("hall", "model", MODELS[number % 2].id, ORIGIN_US + at_s * SECOND_US))
    entries.sort(key=lambda entry: entry.appended_us)
    source = SimpleNamespace(batches=lambda: [entries], models={model.id: model for model in MODELS})
    return list(worker_records(source, None, 0))


def troubled_night():
    """Each accident happens while the alerts are pending, and again while they are open."""
    return night(((26, 3, False), (34, 8, True), (100, 8, False)), (46, 112), ((50, 70), (120, 160)))
