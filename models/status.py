"""A zone's state as a status record."""

from dataclasses import replace

from models.feature_sets import amount_of_motion
from models.method import Reading, Recognizer
from models.subjects.subject import Subject
from models.subjects.track import SeenTrack
from models.zone import Actor, Zone
from schemas.records import SECOND_US, CameraStatus, Status, SubjectStatus

_NO_READING = Reading({}, None)


def status_of(zone: Zone, recognizer: Recognizer | None) -> Status:
    """The recogniser is needed only while somebody is in view."""
    readings = {number: recognizer.reading(actor.state) for number, actor in zone.actors.items()} if recognizer else {}
    tracks = sorted(zone.people.tracks, key=lambda track: track.until_us)
    subjects = [
        _subject_status(subject, zone.actors.get(number), readings.get(number, _NO_READING), tracks)
        for number, subject in zone.people.subjects.items()
    ]
    first = max(subjects, key=lambda each: (each.action is not None, each.in_view), default=None)
    reading = readings.get(first.subject, _NO_READING) if first else _NO_READING
    return Status(
        zone=zone.name,
        time_us=zone.time_us,
        silent=zone.silent,
        present=bool(zone.actors),
        crowded=zone.people.crowded and bool(zone.actors),
        motion=max((each.motion for each in subjects), default=0.0),
        action=first.action if first else None,
        scores=reading.scores,
        facing_deg=reading.facing_deg,
        model=zone.model,
        cameras=[_camera_status(zone, name) for name in sorted(zone.join.cameras)],
        replayed=zone.replayed,
        event_id=first.event_id if first else None,
        lasted_s=first.lasted_s if first else 0.0,
        can_see=zone.can_see,
        subjects=subjects,
    )


def _subject_status(subject: Subject, actor: Actor | None, reading: Reading, tracks: list[SeenTrack]) -> SubjectStatus:
    event = actor.open_event if actor else None
    return SubjectStatus(
        subject=subject.number,
        in_view=actor is not None,
        posture=subject.posture,
        on_floor=subject.on_floor,
        areas=subject.areas,
        cameras=subject.cameras,
        motion=amount_of_motion(actor.recent) if actor else 0.0,
        action=event.action if event else None,
        event_id=event.id if event else None,
        lasted_s=max(0, reading.decided_us - event.start_us) / SECOND_US if event else 0.0,
        tracks={track.camera: track.id for track in tracks if track.subject == subject.number},
    )


def _camera_status(zone: Zone, name: str) -> CameraStatus:
    status = zone.join.cameras[name].status(name, zone.join.appended_us, zone.silent)
    if status.azimuth_deg is None and name in zone.people.bearings:
        return replace(status, azimuth_deg=zone.people.bearings[name], azimuth_estimated=True)
    return status
