"""Turns each tick's scores into starts and ends, as soon as the evidence allows.

This is Page's cumulative-sum test. Evidence for an action grows while it leads and drains while it does not; the
action starts when there is enough, and is dated from when the evidence began to grow. A clear action is announced
sooner than a doubtful one, and a movement that merely passes through a known pose is never announced.
"""

import math
from dataclasses import dataclass

from models.features import TICK_US
from models.method import Decision, State, Window

NONE = 0  # in a tick's scores; the actions follow
GLIMPSE_US = 3_000_000


@dataclass(frozen=True)
class Segmenter:
    """Evidence is in natural logarithms of odds, summed over ticks."""

    actions: list[str]
    start_evidence: list[float]  # per action
    end_evidence: list[float]
    most_per_tick: float
    caution: float  # added to the score of no action
    slack: float  # two actions this close both gain, so that one of them is announced
    lone_doubt: float  # n cameras give n / (n + this) of the evidence for a start
    delay_ticks: int  # a tick's scores describe the moment this long before it

    def __post_init__(self) -> None:
        if not len(self.actions) == len(self.start_evidence) == len(self.end_evidence) > 0:
            raise ValueError("its thresholds do not match its actions")
        if min(*self.start_evidence, *self.end_evidence, self.most_per_tick) <= 0 or self.lone_doubt < 0:
            raise ValueError("its thresholds are not positive")
        if not (math.isfinite(self.caution + self.slack) and self.delay_ticks in range(16)):
            raise ValueError("its segmenter's settings are out of range")

    @staticmethod
    def new_state() -> State:
        return {"rising": [], "open": None, "first_us": None, "free_us": 0, "now_us": 0}

    def advance(self, state: State, window: Window, ticks: list[list[float]]) -> list[Decision]:
        """`ticks` are the window's log-probabilities."""
        if state["first_us"] is None:
            state["first_us"] = state["free_us"] = window.start_us
        state["now_us"] = window.end_us
        decisions: list[Decision] = []
        at_us = window.start_us - self.delay_ticks * TICK_US
        for scores in ticks:
            scores[NONE] += self.caution
            best = max(scores)
            if state["open"]:
                decisions += self._follow_open(state, scores, at_us)
            # Usually the leader is what is going on already, and nothing comes near it.
            settled = scores[state["open"]["index"] if state["open"] else NONE] == best
            if state["rising"] or not settled:
                decisions += self._follow_rising(state, scores, at_us, len(window.views))
            at_us += TICK_US
        return decisions

    def finish(self, state: State) -> list[Decision]:
        decisions = []
        if state["rising"] and not state["open"] and state["now_us"] - state["first_us"] < GLIMPSE_US:
            # A glimpse too short for the usual evidence is judged on what there is.
            strongest = max(state["rising"], key=self._ripeness)
            if self._ripeness(strongest) >= 0.25:
                decisions.append(self._start(state, strongest))
                state["open"]["sure_us"] = state["now_us"]
        if current := state["open"]:
            decisions.append(self._end(state, current["sure_us"] if current["doubt"] else state["now_us"]))
        return decisions

    def _margin(self, index: int, scores: list[float], floor: float) -> float:
        """How far an action leads `floor` and, given the slack, the other actions."""
        rival = max(scores[1:index] + scores[index + 1 :], default=-math.inf) - self.slack
        return max(-self.most_per_tick, min(self.most_per_tick, scores[index] - max(floor, rival)))

    def _follow_open(self, state: State, scores: list[float], at_us: int) -> list[Decision]:
        current = state["open"]
        index = current["index"]
        current["doubt"] = max(0.0, current["doubt"] - self._margin(index, scores, scores[NONE]))
        if not current["doubt"]:
            current["sure_us"] = max(current["sure_us"], at_us + TICK_US)
            _note_chance(current, scores)
        return [self._end(state, current["sure_us"])] if current["doubt"] >= self.end_evidence[index - 1] else []

    def _follow_rising(self, state: State, scores: list[float], at_us: int, cameras: int) -> list[Decision]:
        current = state["open"]
        floor = max(scores[NONE], scores[current["index"]]) if current else scores[NONE]
        rising = {each["index"]: each for each in state["rising"]}
        for index, score in enumerate(scores):
            if score > floor and index not in rising:
                rising[index] = {"index": index, "evidence": 0.0, "start_us": at_us, "chances": 0.0, "ticks": 0}
        for index, each in rising.items():
            each["evidence"] += self._margin(index, scores, floor) * cameras / (cameras + self.lone_doubt)
            _note_chance(each, scores)
        state["rising"] = [each for each in rising.values() if each["evidence"] > 0]
        strongest = max(state["rising"], key=lambda each: each["evidence"], default=None)
        if strongest is None or self._ripeness(strongest) < 1:
            return []
        decisions = [self._end(state, current["sure_us"])] if current else []
        decisions.append(self._start(state, strongest))
        state["open"]["sure_us"] = max(state["open"]["sure_us"], at_us + TICK_US)
        return decisions

    def _ripeness(self, rising: State) -> float:
        return rising["evidence"] / self.start_evidence[rising["index"] - 1]

    def _start(self, state: State, rising: State) -> Decision:
        start_us = max(rising["start_us"], state["free_us"])
        state["rising"] = []
        state["open"] = rising | {"start_us": start_us, "sure_us": start_us + TICK_US, "doubt": 0.0}
        return self._decision(state, None)

    def _end(self, state: State, end_us: int) -> Decision:
        state["free_us"] = max(end_us, state["open"]["sure_us"])
        decision, state["open"] = self._decision(state, state["free_us"]), None
        return decision

    def _decision(self, state: State, end_us: int | None) -> Decision:
        current = state["open"]
        confidence = current["chances"] / current["ticks"]
        return Decision(self.actions[current["index"] - 1], current["start_us"], end_us, state["now_us"], confidence)


def _note_chance(tracked: State, scores: list[float]) -> None:
    tracked["chances"] += math.exp(scores[tracked["index"]])
    tracked["ticks"] += 1
