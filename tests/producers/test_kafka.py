import pytest
from confluent_kafka.admin import AdminClient, ConfigResource
from confluent_kafka.cimpl import NewPartitions, NewTopic

from producers.kafka import client_config, connect, deliver, make_producer
from producers.kafka.topic_setup import check_topics, topic_configs
from schemas.errors import UserError
from streams.topics.reader import Reader
from tests.brokers import wait_until

HOUR_MS = 3_600_000


def configs_of(settings):
    admin = AdminClient(client_config(settings))
    answers = admin.describe_configs([ConfigResource("topic", name) for name in settings.topics])
    return {asked.name: {k: v.value for k, v in answer.result().items()} for asked, answer in answers.items()}


def check(settings):
    topics = connect(settings, *settings.topics).topics
    check_topics(AdminClient(client_config(settings)), settings, {name: topics[name].partitions for name in topics})


def made_by_hand(settings, only=None, **configs):
    """Settings with another prefix, whose topics have the broker's defaults but for these."""
    other, admin = settings.model_copy(update={"prefix": settings.prefix + "b"}), AdminClient(client_config(settings))
    names = other.topics._asdict()
    asked = [NewTopic(names[kind], 1, 1, config=configs.get(kind, {})) for kind in only or names]
    for answer in admin.create_topics(asked).values():
        answer.result()
    wait_until(lambda: admin.list_topics(timeout=30).topics.keys() >= {each.topic for each in asked})
    return other


def test_topics_are_created_with_their_retention_and_compaction(apache_kafka, caplog):
    configs, topics = configs_of(apache_kafka), apache_kafka.topics

    assert {name for name in topics if configs[name]["cleanup.policy"] == "compact"} == {
        topics.models,
        topics.checkpoints,
    }
    assert configs[topics.features]["retention.ms"] == str(24 * HOUR_MS)
    assert configs[topics.switches]["retention.ms"] == "-1"
    # Managed brokers refuse smaller segments.
    assert min(int(config["segment.bytes"]) for config in configs.values()) >= 50 << 20
    assert min(int(config["segment.ms"]) for config in configs.values()) >= 600_000
    check(apache_kafka)
    assert caplog.text == ""


def test_a_shorter_retention_reaches_an_existing_topic_and_a_longer_one_is_reported(apache_kafka, caplog):
    def features_after(hours):
        connect(settings := apache_kafka.model_copy(update={"features_retention_h": hours}))
        return settings, lambda: configs_of(settings)[settings.topics.features]

    _, config = features_after(2)
    wait_until(lambda: (config()["retention.ms"], config()["segment.ms"]) == (str(2 * HOUR_MS), str(HOUR_MS // 4)))

    longer, config = features_after(48)
    check(longer)
    assert config()["retention.ms"] == str(2 * HOUR_MS)
    assert "keeps records for 2 hours, and ACTIONSTREAM_FEATURES_RETENTION_H is 48" in caplog.text


def test_topics_made_by_hand_get_the_settings_that_nobody_chose(apache_kafka, caplog):
    other = made_by_hand(apache_kafka, events={"retention.ms": "-1"})

    check(other)

    topics, expected = other.topics, topic_configs(other)
    expected[topics.events]["retention.ms"] = "-1"
    for topic in (topics.status, topics.alerts_status):
        expected[topic].pop("retention.ms")  # only silhouettes are deleted sooner unasked
    wait_until(lambda: all(configs_of(other)[name].items() >= expected[name].items() for name in topics))
    assert f"{topics.events} keeps records for inf hours" in caplog.text


@pytest.mark.parametrize(
    ("kept_ms", "chosen_h", "expected_ms"),
    [(HOUR_MS, None, HOUR_MS), (-1, None, -1), (HOUR_MS, 72, HOUR_MS), (-1, 12, 12 * HOUR_MS)],
)
def test_topics_that_an_upgrade_adds_are_kept_as_long_as_the_events(apache_kafka, kept_ms, chosen_h, expected_ms):
    other = made_by_hand(apache_kafka, ["events"], events={"retention.ms": str(kept_ms)})
    topics = other.topics

    connect(other.model_copy(update={"events_retention_h": chosen_h} if chosen_h else {}), *topics)

    names = (topics.events, topics.events_json, topics.presence, topics.presence_json)
    wait_until(lambda: {configs_of(other)[name]["retention.ms"] for name in names} == {str(expected_ms)}, 20)


@pytest.mark.parametrize(
    ("topic", "name", "value"),
    [
        ("features", "message.timestamp.type", "CreateTime"),
        ("features", "cleanup.policy", "compact"),
        ("models", "cleanup.policy", "compact,delete"),
        ("switches", "retention.ms", "86400000"),
    ],
)
def test_unfit_topics_are_refused(apache_kafka, topic, name, value):
    with pytest.raises(UserError, match=f"{topic} needs {name}=.*, and has {value}"):
        check(made_by_hand(apache_kafka, **{topic: {name: value}}))


def test_the_checkpoints_topic_grows_with_the_features_topic(apache_kafka):
    admin, topics = AdminClient(client_config(apache_kafka)), apache_kafka.topics
    admin.create_partitions([NewPartitions(topics.features, 5)])[topics.features].result()
    wait_until(lambda: connect(apache_kafka).partitions == 5)

    check(apache_kafka)

    wait_until(lambda: connect(apache_kafka, topics.checkpoints).partitions == 5)


def test_a_zone_s_partition_is_known_and_can_be_read_from_a_time(kafka):
    cluster, producer, topic = connect(kafka), make_producer(kafka), kafka.topics.events
    zones = ["hall", "yard", "Küche", "a", "zone-12"]
    reports = deliver(
        producer, ({"topic": topic, "key": zone, "timestamp": 2_000_000 + at} for at, zone in enumerate(zones))
    )

    assert {r.key().decode(): r.partition() for r in reports} == {zone: cluster.partition_of(zone) for zone in zones}
    with Reader(kafka, topic, since_us=2_000_003_000) as reader:
        assert sorted(message.key().decode() for message in reader.backlog()) == zones[3:]
