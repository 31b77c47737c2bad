import re
from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.address import Address
from schemas.errors import UserError

passwords = st.text("ab1 @:/?#&=+%!$'\"\\[]é", min_size=1, max_size=12)


def login(source):
    address = Address.parse(source)
    parts = urlsplit(address.target)
    assert (parts.hostname, parts.port, parts.path) == ("cam.example", 554, "/stream")
    assert str(address) == "rtsp://cam.example:554"
    return unquote(parts.username), unquote(parts.password)


@given(passwords.filter(lambda text: unquote(text) == text and not re.search(r"@\w+(:\w+)+[/?]", text)))
def test_a_password_works_as_typed(password):
    assert login(f"rtsp://admin:{password}@cam.example:554/stream") == ("admin", password)


@given(passwords)
def test_a_password_works_percent_encoded(password):
    assert login(f"rtsp://admin:{quote(password, safe='')}@cam.example:554/stream") == ("admin", password)


@given(passwords)
def test_a_password_from_the_environment_is_literal(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAM_PASSWORD", password)
        assert login("rtsp://ann@home.example:${CAM_PASSWORD}@cam.example:554/stream") == ("ann@home.example", password)


def test_a_variable_may_hold_the_whole_url(monkeypatch):
    monkeypatch.setenv("CAM_URL", "RTSP://admin:p@ss@cam.example:554/stream")
    assert login("${CAM_URL}") == ("admin", "p@ss")


@pytest.mark.parametrize(
    "source",
    [
        "http://cam.example:88/video.cgi?user=ann@home.example&pwd=sesame",
        "rtsp://cam.example/user=admin&password=sesame&channel=1",
        "rtsp://cam.example:554/user=admin&password=x@sesame&channel=1",
    ],
)
def test_a_password_in_the_path_or_query_is_kept_and_not_shown(source):
    address = Address.parse(source)
    assert address.target == source
    assert "sesame" not in f"{address} {address!r}"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("rtsp:/admin:sesame@cam.example/stream", "looks like a URL"),
        ("admin:sesame@cam.example/stream", "looks like a URL"),
        ("http://admin:sesame@cam.example/video?to=ann@home.example", "more than one possible host"),
        ("rtsp://cam.example:554/sesame@home.example", "more than one possible host"),
        ("rtps://admin:sesame@cam.example", "cannot start with rtps"),
        ("rtsp://admin:sesame/stream", "no usable host"),
        ("rtsp://admin:${NO_SUCH_VARIABLE}@cam.example", "NO_SUCH_VARIABLE, which is not set"),
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(source, cause):
    with pytest.raises(UserError, match=cause) as error:
        Address.parse(source)
    assert "sesame" not in str(error.value)


def test_a_number_is_a_device_unless_a_file_has_that_name(tmp_path):
    assert Address.parse("0", tmp_path).kind == Address.parse("/dev/video2", tmp_path).kind == "device"
    (tmp_path / "0").mkdir()
    assert Address.parse("0", tmp_path).kind == "file"
