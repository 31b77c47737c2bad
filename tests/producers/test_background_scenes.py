"""The simulated scenes that every training reads."""

import pytest

from producers.simulator import background


@pytest.fixture
def scenes(monkeypatch, tmp_path):
    monkeypatch.setattr(background, "_cache_folder", lambda: tmp_path / "scenes")
    return lambda: background.idle_takes.__wrapped__(1)


def test_they_are_the_same_from_the_cache_and_after_damage_to_it(scenes, tmp_path):
    simulated = scenes()
    (path,) = (tmp_path / "scenes").iterdir()
    written = path.stat()
    assert scenes() == simulated
    assert path.stat().st_ino == written.st_ino
    path.write_bytes(path.read_bytes()[:1000])
    assert scenes() == simulated
    assert path.stat().st_size == written.st_size


def test_a_cache_that_cannot_be_written_does_not_stop_training(scenes, tmp_path):
    (tmp_path / "scenes").touch()
    assert scenes()[0].windows
