"""The alert rules. The supervisor tells them which cameras there should be."""

from actionstream.service.jobs import AlertsJob, Watched
from actionstream.service.link import Link
from schemas.settings import load_settings
from streams.alerts import service
from streams.alerts.health import AlertsHealth
from streams.alerts.rules import check_rules


def main(link: Link, job: AlertsJob) -> None:
    file, watched = job.rules, job.watched
    judged, text = None, file.text_in_force()

    def note_cameras(cameras: Watched) -> None:
        nonlocal watched
        watched = cameras

    def note_health(health: AlertsHealth) -> None:
        nonlocal judged, text
        if (version := file.version()) != judged:  # the service reads the file too, and reports a refusal
            judged, (text, _) = version, file.judge(text, check_rules)
        state = {"problem": None, "health": health.model_dump(mode="json", exclude={"time"})}
        link.state = lambda: state
        link.report_if_changed()

    link.on_message = note_cameras
    settings, rules = load_settings(), check_rules(text, file.path)
    service.serve(settings, rules, file.path, state=job.state, watched=lambda: watched, on_health=note_health)
