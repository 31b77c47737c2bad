"""A case for each private name of Faust and aiokafka that the worker needs. Run it first after upgrading either."""

import ast
import asyncio
import inspect
import re

import faust
import pytest
from aiokafka import AIOKafkaConsumer
from faust.assignor.partition_assignor import PartitionAssignor
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer

from streams.broker import in_memory_broker
from streams.worker import faust_internals
from tests.brokers import ROOT

# What we override: the library's class, the class that must call it, and what goes wrong if it does not.
OVERRIDDEN = {
    "_create_worker_consumer": (AIOKafkaConsumerThread, AIOKafkaConsumerThread, "fetches would be tiny or 1.5 s late"),
    "_new_consumer_thread": (Consumer, Consumer, "the worker could not choose where a fetch starts"),
    "_getmany": (Consumer, Consumer, "the agent would get single records, not batches"),
    "_changelog_topic_name": (faust.GlobalTable, PartitionAssignor, "workers would not be assigned the models topic"),
    "_new_transport": (faust.App, faust.App, "Faust would use its own consumer"),
    "_create_directories": (faust.App, faust.App, "a worker would need a folder that it can write to"),
}
# What we use of Faust's: its class, the source that must still be there, and what goes wrong.
USED = {
    "_ensure_consumer": (AIOKafkaConsumerThread, r"def _ensure_consumer\(self\)", "no seek or commit would work"),
    "_consumer": (AIOKafkaConsumerThread, r"self\._consumer = self\._create_consumer\(", "no assignment would show"),
    "_thread": (Consumer, r"self\._thread = self\._new_consumer_thread\(\)", "no fetch would reach its thread"),
    "_fetch_records": (
        AIOKafkaConsumerThread,
        r"async def _fetch_records\(\s*self,\s*consumer\b[^,]*,\s*active_partitions\b[^,]*,\s*timeout\b",
        "no record would be fetched",
    ),
}
# What we use of aiokafka's: what must hold for a consumer that has joined a group, and what goes wrong.
OF_A_CONSUMER = {
    "_fetch_max_wait_ms": (lambda kafka: kafka._fetcher._fetch_max_wait_ms == 41, "events would be 1.5 s late"),
    "_fetcher": (
        lambda kafka: "self._fetch_max_wait_ms" in inspect.getsource(type(kafka._fetcher)._get_actions_per_node),
        "a worker would fetch as often for empty rooms as for busy ones",
    ),
    "_fetch_min_bytes": (lambda kafka: kafka._fetcher._fetch_min_bytes == 42, "fetches would be tiny and cost CPU"),
    "_coordinator": (lambda kafka: kafka._coordinator.check_errors() is None, "a refused worker would stay idle"),
    "_coordination_task": (
        lambda kafka: kafka._coordinator._coordination_task.done() is False,
        "a worker that has left its group would stay idle",
    ),
    "_subscription": (lambda kafka: has_offsets(kafka._subscription.subscription.assignment), "/health would fail"),
}


def has_offsets(assignment):
    states = [assignment.state_value(partition) for partition in assignment.tps]
    return assignment.active and states and all(hasattr(s, "highwater") and hasattr(s, "timestamp") for s in states)


def source_of(owner):
    return "".join(inspect.getsource(each) for each in owner.__mro__ if each.__module__.startswith("faust."))


def private_names(path):
    kinds = ast.Attribute | ast.FunctionDef | ast.AsyncFunctionDef
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kinds)]
    names = {node.attr if isinstance(node, ast.Attribute) else node.name for node in nodes}
    return {name for name in names if re.fullmatch(r"_[a-z]\w*", name)}


@pytest.fixture(scope="module")
def facts_of_a_consumer():
    async def join(address):
        kafka = AIOKafkaConsumer("any", bootstrap_servers=address, group_id="any")
        kafka._fetch_max_wait_ms, kafka._fetch_min_bytes = 41, 42
        facts = {}
        async with kafka:
            for name, (holds, _) in OF_A_CONSUMER.items():
                try:
                    facts[name] = holds(kafka)
                except AttributeError:
                    facts[name] = False
        return facts

    with in_memory_broker() as address:
        return asyncio.run(join(address))


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_faust_still_calls_what_we_override(name):
    owner, caller, harm = OVERRIDDEN[name]
    (ours,) = [each for each in owner.__subclasses__() if each.__module__ == faust_internals.__name__]
    assert hasattr(owner, name), f"Faust's {owner.__name__} has lost {name}: {harm}"
    assert f".{name}(" in source_of(caller), f"Faust's {caller.__name__} no longer calls {name}: {harm}"
    theirs, mine = (list(inspect.signature(getattr(each, name)).parameters) for each in (owner, ours))
    assert theirs == mine, f"Faust's {name} has other parameters: {harm}"


@pytest.mark.parametrize("name", USED)
def test_faust_still_has_what_we_use(name):
    owner, pattern, harm = USED[name]
    assert re.search(pattern, source_of(owner)), f"Faust's {owner.__name__}.{name} has changed: {harm}"


@pytest.mark.parametrize("name", OF_A_CONSUMER)
def test_aiokafka_still_has_what_we_use(name, facts_of_a_consumer):
    assert facts_of_a_consumer[name], f"aiokafka's {name} has changed: {OF_A_CONSUMER[name][1]}"


def test_every_private_name_has_a_case_and_stays_in_one_module():
    covered = {*OVERRIDDEN, *USED, *OF_A_CONSUMER}
    assert private_names(ROOT / "streams/worker/faust_internals.py") == covered
    for path in (ROOT / "streams/app.py", ROOT / "streams/worker/driver.py"):
        assert not private_names(path) & covered
