"""Turns each tick's scores into starts and ends, as soon as the evidence allows.

This is Page's cumulative-sum test. Evidence for an action grows while it leads every rival and drains while it does
not; the action starts when there is enough, and is dated from when the evidence began to grow. A clear action is
announced sooner than a doubtful one, and a movement that merely passes through a known pose is never announced.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from models.features import TICK_US, TICKS_PER_WINDOW
from models.method import Decision, State

NONE = 0


@dataclass(frozen=True)
class Segmenter:
    actions: list[str]
    start_evidence: list[float]  # per action
    end_evidence: list[float]
    most_per_tick: float
    caution: float  # added to the score of no action
    delay_ticks: int  # a tick's scores describe the moment this long before it

    @staticmethod
    def new_state() -> State:
        return {"rising": [], "open": None, "free_us": None, "now_us": 0}

    def advance(self, state: State, start_us: int, scores: Sequence[list[float]]) -> list[Decision]:
        """One window's log-probabilities, with no action first."""
        if state["free_us"] is None:
            state["free_us"] = start_us
        state["now_us"] = start_us + TICKS_PER_WINDOW * TICK_US
        decisions: list[Decision] = []
        at_us = start_us - self.delay_ticks * TICK_US
        for tick in scores:
            tick[NONE] += self.caution
            best = max(tick)
            leader = tick.index(best)
            if leader != NONE or state["rising"] or state["open"]:
                lead = min(best - sorted(tick)[-2], self.most_per_tick)
                margins = (leader, lead, best)
                self._follow_open(state, tick, margins, at_us, decisions)
                self._follow_rising(state, tick, margins, at_us, decisions)
            at_us += TICK_US
        return decisions

    def finish(self, state: State) -> list[Decision]:
        """A glimpse too short for the usual evidence is judged on what there is."""
        decisions: list[Decision] = []
        if state["rising"] and not state["open"]:
            index, evidence, since_us, _, _ = rising = max(state["rising"], key=lambda each: each[1])
            if since_us <= state["free_us"] and evidence >= self.start_evidence[index - 1] / 4:
                decisions.append(self._start(state, rising))
        if state["open"]:
            decisions.append(self._end(state, state["open"][3] if state["open"][1] else state["now_us"]))
        return decisions

    def _margin(self, index: int, tick: list[float], margins: tuple[int, float, float]) -> float:
        leader, lead, best = margins
        return lead if index == leader else max(tick[index] - best, -self.most_per_tick)

    def _follow_open(
        self, state: State, tick: list[float], margins: tuple[int, float, float], at_us: int, decisions: list[Decision]
    ) -> None:
        if not (current := state["open"]):
            return
        index, doubt, _, _, _, _ = current
        current[1] = max(0.0, doubt - self._margin(index, tick, margins))
        if not current[1]:
            current[3] = at_us + TICK_US
            current[4] += math.exp(tick[index])
            current[5] += 1
        elif current[1] >= self.end_evidence[index - 1]:
            decisions.append(self._end(state, current[3]))

    def _follow_rising(
        self, state: State, tick: list[float], margins: tuple[int, float, float], at_us: int, decisions: list[Decision]
    ) -> None:
        leader, rising = margins[0], state["rising"]
        if (
            leader != NONE
            and not (state["open"] and state["open"][0] == leader)
            and all(each[0] != leader for each in rising)
        ):
            rising.append([leader, 0.0, at_us, 0.0, 0])
        for each in rising:
            each[1] += self._margin(each[0], tick, margins)
            each[3] += math.exp(tick[each[0]])
            each[4] += 1
        state["rising"] = [each for each in rising if each[1] > 0]
        for each in state["rising"]:
            if each[0] == leader and each[1] >= self.start_evidence[leader - 1]:
                if state["open"]:
                    decisions.append(self._end(state, state["open"][3]))
                decisions.append(self._start(state, each))
                state["open"][3] = max(state["open"][3], at_us + TICK_US)

    def _start(self, state: State, rising: list) -> Decision:
        index, _, since_us, total, ticks = rising
        start_us = min(max(since_us, state["free_us"]), state["now_us"] - TICK_US)
        state["rising"], state["open"] = [], [index, 0.0, start_us, start_us + TICK_US, total, ticks]
        return Decision(self.actions[index - 1], start_us, None, state["now_us"], total / ticks)

    def _end(self, state: State, end_us: int) -> Decision:
        index, _, start_us, _, total, ticks = state["open"]
        state["free_us"], state["open"] = max(end_us, start_us + TICK_US), None
        return Decision(self.actions[index - 1], start_us, state["free_us"], state["now_us"], total / ticks)
