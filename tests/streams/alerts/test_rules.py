import pytest

from schemas.errors import UserError
from streams.alerts.hours import Hours
from streams.alerts.names import matches
from streams.alerts.rules import read_rules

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
