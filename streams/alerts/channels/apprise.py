"""Email, chat and push services, through Apprise."""

import logging

import apprise
from pydantic import SecretStr, field_validator

from streams.alerts.alert import Alert
from streams.alerts.channels import BaseChannel, Refused, Secret

NOTIFY_TYPES = {
    "info": apprise.NotifyType.INFO,
    "warning": apprise.NotifyType.WARNING,
    "critical": apprise.NotifyType.FAILURE,
}

# Its messages quote addresses and tokens.
logging.getLogger("apprise").disabled = True


class Channel(BaseChannel):
    apprise: Secret

    @field_validator("apprise")
    @classmethod
    def _is_one_service(cls, url: SecretStr) -> SecretStr:
        # With several, one that is down would make the others repeat the alert.
        if len(apprise.Apprise(url.get_secret_value())) != 1:
            raise ValueError("expected one Apprise address, such as ntfys://ntfy.example.org/topic")
        return url

    def send(self, alert: Alert) -> None:
        delivered = apprise.Apprise(self.apprise.get_secret_value()).notify(
            title=alert.title,
            body=f"{alert.message}\nAlert {alert.id}",
            notify_type=NOTIFY_TYPES[alert.severity],
            body_format=apprise.NotifyFormat.TEXT,
        )
        if not delivered:
            raise Refused("the service did not take it; `apprise -vv -b test ADDRESS` shows why")
