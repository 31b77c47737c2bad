"""The order of the tests, and what they share. With NO_SKIPS set, a skipped test fails the run."""

import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")  # every broker starts with 40% less CPU
os.environ["ACTIONSTREAM_FINDER"] = "background"  # most tests draw their pictures, and a network sees nobody in them

from hypothesis import settings

from actionstream.web.trainer import NICENESS

pytest_plugins = ["tests.brokers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

LONGEST_FILES = (
    *("test_browser.py", "test_server.py", "test_docs.py", "test_faults.py", "test_worker.py", "test_demo.py"),
    *("test_learned_finder.py", "test_accuracy.py", "test_streaming_commands.py", "test_commands.py"),
    *("test_plugins.py", "test_learning_commands.py", "test_paper_methods.py", "test_security.py", "test_service.py"),
    *("test_conformance.py", "test_kth.py", "test_live.py", "test_from_first_release.py", "test_site.py"),
    *("test_watching.py", "test_setup.py"),
)
"""They start first, so that no process is left with one at the end. `--durations` shows which belong here."""


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have the most tests
    if hasattr(os, "nice"):  # or the other tests starve the page's training, which gives way to them
        os.nice(max(0, NICENESS - os.nice(0)))


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, because many tests wait for cameras and brokers in real time."""
    return (os.cpu_count() or 1) + 1


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared(pytestconfig):
    """The folder of other people's data and tools that lies beside the checkout."""
    folder = pytestconfig.rootpath.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the test data in ../shared")
    return folder
