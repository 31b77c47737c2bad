"""What the alert process tells Prometheus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from schemas.errors import UserError
from streams.alerts.dispatch import Dispatcher
from streams.alerts.readers import AlertReaders
from streams.alerts.state_file import StateFile


@dataclass(eq=False)
class AlertMetrics(Collector):
    store: StateFile
    dispatcher: Dispatcher
    readers: Callable[[], AlertReaders | None]  # None until the broker has answered

    def collect(self) -> Iterator[Metric]:
        parked = GaugeMetricFamily("actionstream_alerts_parked", "Alerts that wait", labels=["channel"])
        delivered = CounterMetricFamily("actionstream_alerts_delivered", "Alerts delivered", labels=["channel"])
        failures = CounterMetricFamily("actionstream_alerts_failures", "Failed attempts", labels=["channel"])
        for channel in self.dispatcher.health():
            parked.add_metric([channel.name], channel.parked)
            delivered.add_metric([channel.name], channel.delivered)
            failures.add_metric([channel.name], channel.failures)
        yield from (parked, delivered, failures)
        yield CounterMetricFamily("actionstream_alerts_dropped", "Alerts dropped from a full queue", self.store.dropped)
        readers = self.readers()
        newer, lost, resets = (
            (readers.newer.count, readers.events.lost, readers.events.resets) if readers else (0, 0, 0)
        )
        yield CounterMetricFamily("actionstream_newer_records", "Records from a later release", newer)
        yield CounterMetricFamily("actionstream_lost_records", "Events that the broker deleted unread", lost)
        yield CounterMetricFamily("actionstream_topic_resets", "Times that events were replaced or cut", resets)

    def serve(self, host: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(self)
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise UserError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
