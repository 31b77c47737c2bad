"""Set-up's changes to the files that a person wrote."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionstream.web.setup.forms import CameraForm, TableForm
from actionstream.web.setup.rules_file import RulesEditor
from actionstream.web.setup.site_file import SiteEditor
from actionstream.web.setup.toml_text import changed_text
from schemas.errors import UserError

BED = [[0.1, 0.5], [0.5, 0.5], [0.5, 0.9]]
SITE = """\
# Ward 3
[zones.room]
resting = ["bed"]  # by the window

[zones.room.cameras.corner]
source = "rtsp://admin:secret@cam1.example/stream?key=secret"  # behind the door
areas.bed = [[0.1, 0.5], [0.5, 0.5], [0.5, 0.9]]

# The hall has one camera.
[zones.hall.cameras.north]
source = "rtsp://cam2.example"
# The end.
"""
STYLES = [
    SITE,
    '# a\nzones.room.cameras.corner.source = "0"  # b\nzones.hall.cameras.north.source = "1"\n',
    '[zones.room.cameras]\ncorner = {source = "0"}  # a\n# b\n[zones.hall]\ncameras.north.source = "1"',
    '[zones.room.cameras.corner]\nsource = "0"\n[zones.room.cameras.corner.areas]\n# a\nbed = []\n[zones.hall]\n# b',
    "",
]
KEYS = st.tuples(
    st.just("zones"),
    st.sampled_from(["room", "hall", 'Küche "1"']),
    st.just("cameras"),
    st.sampled_from(["corner", "north", "a.b"]),
).flatmap(
    lambda camera: st.sampled_from(
        [(*camera, "source"), (*camera, "rotate"), (*camera, "areas", "bed"), (*camera[:2], "resting")]
    )
)


def value_at(text, keys):
    value = tomllib.loads(text)
    for key in keys:
        value = value.get(key) if value else None
    return value


@given(st.sampled_from(STYLES), st.lists(st.tuples(KEYS, st.sampled_from([90, 'a "b"\\\n', BED])), max_size=6))
def test_any_value_can_be_set_in_any_style_and_every_comment_stays(text, changes):
    changed = changed_text(text, changes)
    assert all(value_at(changed, keys) == value for keys, value in dict(changes).items())
    assert all("#" + comment.partition("\n")[0] in changed for comment in text.split("#")[1:])


@pytest.fixture
def site(tmp_path):
    (path := tmp_path / "site.toml").write_text(SITE)
    return SiteEditor(path)


def test_an_edit_changes_its_own_lines_and_no_others(site):
    form = CameraForm(zone="room", name="corner", rotate=180, areas={"bed": BED, "sofa": BED}, resting=["bed", "sofa"])
    site.save(form)
    added = f"areas.sofa = {BED}\nrotate = 180\n"
    expected = SITE.replace('["bed"]', '["bed", "sofa"]').replace("\n# The hall", added + "\n# The hall")
    assert site.path.read_text() == expected

    site.save(CameraForm(zone="room", name="corner", rotate=0, areas={"bed": BED}, resting=["bed"]))
    assert site.path.read_text() == SITE


def test_removing_a_camera_keeps_the_comments_on_the_next(site):
    site.save(CameraForm(zone="Room", name="desk", new=True, source="rtsp://cam3.example"))
    site.remove("room", "corner")
    assert [(str(each), each.resting) for each in site.cameras()] == [("room/desk", ()), ("hall/north", ())]
    assert "# The hall has one camera.\n[zones.hall.cameras.north]" in site.path.read_text()
    site.remove("room", "desk")
    site.remove("hall", "north")
    assert site.cameras() == []


def test_a_file_keeps_its_mode_its_line_ends_and_its_link(site, tmp_path):
    site.path.write_bytes(SITE.replace("\n", "\r\n").encode("utf-8-sig"))
    site.path.chmod(0o640)
    (link := tmp_path / "link.toml").symlink_to(site.path)
    SiteEditor(link).save(CameraForm(zone="hall", name="north", rotate=90))
    data = site.path.read_bytes()
    assert (link.is_symlink(), site.path.stat().st_mode & 0o777) == (True, 0o640)
    assert b"rotate = 90\r\n" in data
    assert data.count(b"\n") == data.count(b"\r\n")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "Corner", "new": True, "source": "0"}, "already"),
        ({"name": "b", "new": True, "source": "ftp://cam.example"}, "cannot start with ftp"),
        ({"name": "b", "new": True, "source": "cam.example/stream"}, "there is no file"),
        ({"name": "b", "new": True}, "source is missing"),
        ({"name": "gone", "rotate": 90}, "no longer has"),
        ({"name": "corner", "certificate": "12"}, "SHA-256"),
    ],
)
def test_a_wrong_camera_changes_nothing(site, fields, cause):
    with pytest.raises(UserError, match=cause):
        site.save(CameraForm(zone="room", **fields))
    assert [(path.name, path.read_text()) for path in site.path.parent.iterdir()] == [("site.toml", SITE)]


def test_rules_are_checked_before_they_are_written_and_no_secret_is_shown(site, tmp_path):
    rules = RulesEditor(tmp_path / "rules.toml")
    rules.save("rules", TableForm(name="fall", new=True, values={"actions": ["fall"]}))
    secrets = {"webhook": "https://user:secret@hook.example/secret", "secret": "whsec_c2VjcmV0"}
    rules.save("channels", TableForm(name="desk", new=True, values=secrets))
    rules.save("channels", TableForm(name="phone", new=True, values={"apprise": "ntfy://secret"}))
    rules.save("rules", TableForm(name="up", new=True, values={"leaves": ["cot"], "notify": ["desk"]}))
    text = rules.path.read_text()
    for wrong, cause in (
        (lambda: rules.save("rules", TableForm(name="up", values={"hours": "night"})), "hours"),
        (lambda: rules.save("rules", TableForm(name="up", new=True, values={"actions": ["fall"]})), "has a rule"),
        (lambda: rules.remove("channels", "desk"), "desk"),
    ):
        with pytest.raises(UserError, match=cause):
            wrong()

    assert (rules.path.read_text(), rules.path.stat().st_mode & 0o777) == (text, 0o600)
    described = rules.describe(site.cameras())
    assert [each["name"] for each in described["channels"]] == ["terminal", "desk", "phone"]
    assert "cot" in described["warnings"][0]
    assert "secret" not in repr([described, site.describe()])
