"""The faults. Each strikes while reads flow, checks that it has struck, and leaves one serve and one refine."""

import contextlib
import itertools
import resource
import shutil
from functools import partial
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from tests.faults.wrapper import STEPS

_NOTES = ("state", "receipts", "hits.feeds")
_EAGER_COMPACTION = {"segment.ms": 500, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 100}


def kill(name, run):
    """At a random moment, which may be within its start."""
    victim = run.current(name)
    if run.random.random() < 0.7:
        run.working(victim)
    run.pause(1.5)
    _replace(run, victim)


def kill_after(name, step, run):
    victim = _spring(run, name, step, SIGKILL)
    run.ends(victim, -SIGKILL)
    _replace(run, victim)


def freeze(name, step, run):
    """Another takes over from a frozen process, which then goes on from the middle of its transaction."""
    run.working(run.current(name))
    zombie = _spring(run, name, step, SIGSTOP)
    run.until(lambda: "T (stopped)" in Path(f"/proc/{zombie.process.pid}/status").read_text(), "the freeze")
    if name == "refine":  # As after a fail-over to a snapshot of its disk.
        old, run.store = run.store, shutil.copytree(run.store, zombie.folder / "store-of-successor")
    successor = run.start(name)
    run.working(successor)
    zombie.process.send_signal(SIGCONT)
    if name == "refine":
        run.ends(zombie, "has taken over")
        shutil.rmtree(old)
    else:
        run.services.append(zombie)
        rejoined = zombie.log.count("working on partitions")
        run.until(lambda: zombie.log.count("working on partitions") > rejoined, "the zombie to join again")
        run.working(zombie, successor)
        stop(run, run.random.choice([zombie, successor]))


def scale_out_and_in(run):
    run.start("serve")
    run.start("serve")
    three = [service for service in run.services if service.name == "serve"]
    run.working(*three)
    run.working(*three)
    run.random.shuffle(three)
    stop(run, three[0])
    run.release(three[1]).kill()


def add_partitions(run):
    count = len(run.until(lambda: run.partitions("hits"), "the partitions")) + 1
    run.admin.create_partitions([NewPartitions(run.topics.name("hits"), count)])[run.topics.name("hits")].result()
    run.until(lambda: count - 1 in run.third_party.last_offsets, "a record in the new partition")


def restart_after_compaction(run):
    """From here on, the notes of all three commands are compacted many times a second."""
    changes = [
        ConfigEntry(k, str(v), incremental_operation=AlterConfigOpType.SET) for k, v in _EAGER_COMPACTION.items()
    ]
    topics = [ConfigResource("topic", run.topics.name(topic), incremental_configs=changes) for topic in _NOTES]
    run.until(lambda: [done.result() for done in run.admin.incremental_alter_configs(topics).values()], "the change")
    with contextlib.closing(Consumer(run.topics.config | {"group.id": "unused"})) as consumer:
        state = TopicPartition(run.topics.name("state"), 0)
        _, state.offset = run.until(lambda: consumer.get_watermark_offsets(state, 5), "the end of the state topic")
        consumer.assign([state])
        run.until(lambda: (record := consumer.poll(0.05)) and not record.error() and record, "a position")
        noted = TopicPartition(state.topic, 0, consumer.position([state])[0].offset - 1)

        def has_gone():
            consumer.seek(noted)
            return (record := consumer.poll(1)) and not record.error() and record.offset() > noted.offset

        run.until(has_gone, "that position to be compacted away")
    for name in STEPS:
        _replace(run, run.current(name))


def fill_disk(run):
    """A limit on the size of its files fails the store's next write, as a full disk would. The log stays below it."""
    victim = run.current("refine")
    run.working(victim)
    resource.prlimit(victim.process.pid, resource.RLIMIT_FSIZE, (2**15, 2**15))
    run.ends(victim, "cannot use the store")
    run.start("refine")


def lose_leader(run):
    """The others carry on without it, and then it returns."""
    topic = run.random.choice(["hits", "assignments", *_NOTES])
    _until_in_sync(run)
    node = run.cluster.nodes[run.until(lambda: run.partitions(topic), "the leader")[0].leader]
    run.working(run.current("serve"))
    node.kill()
    run.working(*run.services)
    run.working(*run.services)
    _restart(run, [node])


def kill_brokers(run):
    _until_in_sync(run)
    run.working(*run.services)
    for node in run.cluster.nodes:
        node.kill()
    run.pause(3)
    _restart(run, run.cluster.nodes)


def start_without_broker(run):
    services = run.start("serve"), run.start("refine")
    run.until(lambda: all("no broker answers" in each.log for each in services), "them to miss the broker")
    _restart(run, run.cluster.nodes)


def stop(run, process):
    run.release(process).process.terminate()
    run.ends(process, 0)


def schedule(random, count):
    """Every fault once, and then as many more as `count` asks for, in a random order."""
    often = [partial(kill_after, name, step) for name, steps in STEPS.items() for step in steps]
    often += [partial(kill, name) for name in STEPS]
    often += [partial(freeze, name, "confirm") for name in ("serve", "refine")]
    seldom = [scale_out_and_in, add_partitions, restart_after_compaction, fill_disk, lose_leader, kill_brokers]
    more = often + [partial(kill, name) for name in STEPS] * 3 + seldom
    more += [partial(freeze, name, random.choice(STEPS[name][2:])) for name in ("serve", "refine")]
    faults = often + seldom
    faults += itertools.islice(itertools.cycle(random.sample(more, len(more))), max(count - 1 - len(faults), 0))
    random.shuffle(faults)
    return faults


def name_of(fault):
    return " ".join([fault.func.__name__, *fault.args] if isinstance(fault, partial) else [fault.__name__])


def _spring(run, name, step, signal):
    """A feed may come to its sample's end first. Then the trap is set for the next."""
    while True:
        victim = run.release(run.current(name))
        victim.set_trap(step, signal)
        run.until(lambda: not victim.trapped or victim.status is not None, f"{name} to reach {step}")  # noqa: B023
        if not victim.trapped:
            return victim
        assert name == "feed", f"{victim.folder.name} ended with {victim.status}:\n{victim.log[-3000:]}"


def _replace(run, victim):
    run.release(victim).kill()
    if victim.name != "feed":
        victim.expect(-SIGKILL)
        run.start(victim.name)


def _restart(run, nodes):
    for node in nodes:
        node.launch()
    run.until(lambda: all(node.has_started() for node in nodes), "the brokers to start")


def _until_in_sync(run):
    def in_sync():
        topics = run.admin.list_topics(timeout=5).topics.values()
        return all(len(each.isrs) == len(run.cluster.nodes) for topic in topics for each in topic.partitions.values())

    run.until(in_sync, "the replicas to catch up")
