from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import UserError
from schemas.site import read_site
from streams.alerts.default_rules import DEFAULT_RULES
from streams.alerts.hours import Hours, end_of_stretch, is_within
from streams.alerts.misspellings import unknown_names
from streams.alerts.names import matches
from streams.alerts.rules import check_rules, read_rules
from streams.edited_file import EditedFile, FileWatcher
from tests.streams.alerts.parts import at

SMALLEST = """
[channels.desk]
webhook = "http://127.0.0.1:9000/hook"

[rules.fight]
actions = ["punch", "kick"]
zones = ["hall"]
notify = ["desk"]
"""
RULE = '[rules.r]\nactions = ["run"]\n'


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
        return read_rules(tmp_path / "rules.toml")

    return write_and_read


def test_a_file_as_typed_on_windows_means_the_same(read):
    typed = SMALLEST.replace('["punch", "kick"]', '"punch, kick"').replace('["hall"]', '"hall"')
    assert read("\ufeff" + typed.replace("\n", "\r\n")).rules == read(SMALLEST).rules


def test_a_rule_notifies_every_channel_unless_it_chooses(read):
    assert read(RULE).channels_of("r") == ["stdout"]
    channels = "[channels.a]\nstdout = true\n[channels.b]\nstdout = true\n"
    assert read(channels + RULE).channels_of("r") == ["a", "b"]
    assert read(channels + RULE + 'notify = "B"').channels_of("r") == ["b"]


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("Sit Down", "sit_down", True),
        ("STRASSE", "straße", True),
        ("ward-*", "Ward 12", True),
        ("room [1]", "room [1]", True),
        ("room?", "rooms", False),
        ("hall", "hallway", False),
    ],
)
def test_names(pattern, name, expected):
    assert matches([pattern], name) is expected


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("22:00-06:00", (1320, 360)),
        ("10pm to 6:30 AM", (1320, 390)),
        ("12am – 12pm", (0, 720)),
        ("9.15-17", (555, 1020)),
        ("00:00-24:00", (0, 1440)),
        ("24:00-01:00", (0, 60)),
    ],
)
def test_hours_as_people_write_them(text, minutes):
    assert Hours.parse(text) == Hours(*minutes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "rules is missing"),
        ("[rules.r", "not valid TOML"),
        ('[rules.r]\nzones = ["hall"]', "exactly one of: actions, still_for_s, offline_for_s"),
        ('[rules.r]\naction = ["run"]', "did you mean actions?"),
        ("[rules.r]\nactions = []", "rules.r.actions"),
        ("[rules.r]\nstill_for_s = 5\ncount = 2", "count works only with actions"),
        (RULE + "on_floor_for_s = 5", "exactly one of"),
        ("[rules.r]\non_floor_for_s = 5\nfor_s = 5", "for_s works only with away_from"),
        ("[rules.r]\nenters = 'door'\nposture = 'lying'", "posture works only with"),
        ("[rules.r]\nposture = 'kneeling'", "'standing', 'sitting' or 'lying'"),
        ("[rules.r]\npeople_below = 0", "greater than or equal to 1"),
        ("[rules.r]\ninside = 'a'\nfor_s = 7200\nhours = '1-2'\ntimezone = 'UTC'", "longer than its hours"),
        (RULE + "repeat = 60", "did you mean repeat_s?"),
        (RULE + "repeat_s = 0", "greater than or equal to 1"),
        (RULE + "updates = 'raised'", "'acknowledged' or 'resolved'"),
        (RULE + "escalate = { after_s = 5, notify = 'boss' }", "notifies 'boss'"),
        (RULE + "escalate = { after = 5, notify = 'stdout' }", "did you mean after_s?"),
        (RULE + "[channels.c]\nwebhook = 'https://hooks.slack.com/services/T0/B0/hunter2'", "Slack does not take"),
        (RULE + "[channels.c]\nwebhook = 'HTTPS://Discord.com/api/webhooks/1/hunter2'", "as `apprise` in place of"),
        (RULE + "count = 3", "within_s goes with"),
        (RULE + "within_s = 3", "within_s goes with"),
        (RULE + "min_confidence = 80", "less than or equal to 1"),
        (RULE + "cooldown_s = nan", "rules.r.cooldown_s"),
        (RULE + 'notify = ["dsek"]', "notifies 'dsek'; the channels are stdout"),
        (RULE + 'hours = "22:00-06:00"', "needs a time zone"),
        (RULE + 'hours = "22:00-25:00"', "25:00 is not a time of day"),
        (RULE + 'hours = "9-5pm"', "am or pm for both"),
        (RULE + 'timezone = "Mars/Olympus"', "unknown time zone"),
        (RULE + "[channels.c]\nurl = 'x'", "exactly one of: apprise, mqtt, stdout, webhook"),
        (RULE + "[channels.c]\nwebhook = '${NO_SUCH_VARIABLE}'", "NO_SUCH_VARIABLE is not set"),
        (RULE + "[channels.c]\nwebhook = 'host/hunter2'", "channels.c.webhook: expected an address"),
        (RULE + "[channels.c]\nwebhook = 'http://h'\nsecert = 'hunter2'", "did you mean secret?"),
        (RULE + '[channels.c]\nwebhook = "http://h"\nheaders.A = "hunter2\\nB: 1"', "printable ASCII"),
        (RULE + "[channels.c]\nmqtt = 'mqtt://me:hunter2/x@host'", "channels.c.mqtt: expected an address"),
        (RULE + "[channels.c]\napprise = 'nosuch://hunter2'", "expected one Apprise address"),
    ],
)
def test_a_fault_is_named_and_no_secret_is_shown(read, caplog, text, message):
    with pytest.raises(UserError) as raised:
        read(text)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value) + caplog.text


def test_a_channel_that_a_rule_escalates_to_is_not_told_first(read):
    text = "channels.a.stdout = true\nchannels.b.stdout = true\n" + RULE + "escalate = { after_s = 5, notify = 'b' }"
    assert (read(text).channels_of("r"), read(text).rules_of("b")) == (["a"], ["r"])


def test_the_default_rules_cover_falls_the_floor_and_a_blind_zone():
    rules = check_rules("\ufeff" + DEFAULT_RULES).rules.values()
    assert [(rule.kind, rule.actions) for rule in rules] == [("action", ["fall"]), ("on_floor", None), ("blind", None)]


def test_the_chat_addresses_that_a_webhook_refuses_work_with_apprise(read):
    slack = "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
    for address in (slack, "https://discord.com/api/webhooks/123456789012345678/" + "a" * 64):
        assert read(f"{RULE}[channels.c]\napprise = '{address}'").channels["c"].channel_kind() == "apprise"


@given(st.sampled_from(["2026-03-28", "2026-10-24"]), st.integers(0, 2000), st.integers(0, 200), st.integers(0, 23))
def test_a_stretch_within_the_hours_ends_where_counting_minutes_says(day, start, minutes, hour):
    """On the days when the clocks change."""
    spans, paris = [Hours.parse(f"{hour}:10-{(hour + 5) % 24}:45")], ZoneInfo("Europe/Paris")
    since_us, minute_us = at(start * 60, day + "T12:00:00+00:00"), 60_000_000
    time_us, counted = since_us, 0
    while counted < max(minutes, 1):
        counted, time_us = (counted + 1) * is_within(spans, paris, time_us), time_us + minute_us
    assert end_of_stretch(spans, paris, since_us, minutes * minute_us) == time_us - minute_us * (minutes == 0)


def test_names_that_the_site_lacks(tmp_path):
    (tmp_path / "site.toml").write_text("[zones.hall.cameras.a]\nsource = '0'\nareas.Bed = [[0, 0], [1, 0], [1, 1]]")
    rules = check_rules("rules.a.away_from = 'bed'\nrules.b.enters = 'dor'\nrules.c = { inside = 'x', zones = 'yard' }")
    assert unknown_names(rules, read_site(tmp_path)) == [
        "rule b names the area dor, but there is only Bed",
        "rule c names the zone yard, but there is only hall",
    ]


def test_a_file_is_read_again_once_it_has_stopped_changing_and_a_fault_is_told_once(tmp_path):
    file, applied = EditedFile(tmp_path / "rules.toml", "rules file", tmp_path / "kept.json"), []
    watcher = FileWatcher(file)

    def refusal_of(text, apply=lambda text: applied.append(check_rules(text))):
        file.path.unlink() if text is None else file.path.write_text(text)
        assert [watcher.apply_edit(apply) for _ in range(3)] == [False, True, False]
        return watcher.refusal

    def open_channels(_):
        raise ValueError("a secret")

    assert refusal_of(RULE) is None
    assert "not valid TOML" in refusal_of("[rules")
    assert "cannot read the rules file" in refusal_of(None)
    assert refusal_of(f"{RULE}\n# right, but its channels fail", open_channels) == "ValueError"
    assert file.text_in_force() == RULE  # at the next start
    assert refusal_of(RULE) is None
    assert ([list(each.rules) for each in applied], file.kept.exists()) == ([["r"], ["r"]], False)
