"""The alert rules. The supervisor tells them which cameras there should be."""

from actionstream.service.jobs import AlertsJob, Watched
from actionstream.service.link import Link
from schemas.settings import load_settings
from streams.alerts import service
from streams.alerts.health import AlertsHealth


def main(link: Link, job: AlertsJob) -> None:
    watched = job.watched

    def note_cameras(cameras: Watched) -> None:
        nonlocal watched
        watched = cameras

    def note_health(health: AlertsHealth) -> None:
        state = {"problem": None, "health": health.model_dump(mode="json", exclude={"time"})}
        link.state = lambda: state
        link.report_if_changed()

    link.on_message = note_cameras
    service.serve(load_settings(), job.rules, state=job.state, watched=lambda: watched, on_health=note_health)
