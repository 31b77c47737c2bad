"""When the networks may run. Runs are rationed, so that no scene can cost more than a fixed share of a core."""

from producers.vision.tracking.person import PersonTrack

# Time between looks at a person, by the share of their mask that has moved since the last.
_LOOKS = ((0.6, 0.2), (0.15, 0.6))
_STILL_LOOKS_S = (1.0, 10.0)  # otherwise as long as they have been still, within these limits
_WALKING_LOOKS_S = 0.4  # optical flow follows a walk well
_WALKING_SPEED, _FALLING_SPEED = 0.6, 0.35  # girths a second: across the picture, and up or down
_TRIAL_LOOKS_S = (0.6, 0.6)
_RETRY_S, _RETRY_GROWTH, _MAX_RETRIES = 0.12, 1.4, 20  # after a look that failed
_MOVING_S, _MOVING_RETRY_S = 0.3, 0.4  # for somebody who moved so lately, retries are never further apart than this
_SLACK_S = 0.01  # frames do not come at round times


class Budget:
    """Runs are saved up to a limit. The last task may overdraw them."""

    def __init__(self, limit: float) -> None:
        self._limit = self._runs = limit

    def __bool__(self) -> bool:
        return self._runs >= 1

    def earn(self, runs: float) -> None:
        self._runs = min(self._runs + runs, self._limit)

    def spend(self) -> None:
        self._runs -= 1


def may_be_falling(track: PersonTrack) -> bool:
    return abs(track.speed.imag) > _FALLING_SPEED or bool(track.failures and track.speed)


def is_easy(track: PersonTrack) -> bool:
    """Whether it is surely a person, in plain view and not falling."""
    return track.trial.proven and track.trial.lively and track.sure_s == track.looked_s and not may_be_falling(track)


def look_is_due(track: PersonTrack, now_s: float) -> bool:
    still_s, (soonest_s, latest_s) = now_s - track.moved_s, _STILL_LOOKS_S if track.trial.proven else _TRIAL_LOOKS_S
    if track.failures:
        wait_s = _RETRY_S * _RETRY_GROWTH ** min(track.failures - 1, _MAX_RETRIES)
        wait_s = min(wait_s, _MOVING_RETRY_S if still_s < _MOVING_S else latest_s)
    elif is_easy(track) and abs(track.speed.real) > _WALKING_SPEED:
        wait_s = _WALKING_LOOKS_S
    else:
        wait_s = next((s for change, s in _LOOKS if track.change > change), min(max(still_s, soonest_s), latest_s))
    return now_s - track.looked_s >= wait_s - _SLACK_S
