"""The first steps of every Kafka command: reach the cluster, and create the topics that are missing."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.conn import collect_hosts, create_conn

from cladecast.errors import CladecastError
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import MAX_RECORD_BYTES
from cladecast.messages.topics import TOPICS

PATIENCE = 20
"""The seconds to wait for any one answer. Without a broker, many of aiokafka's calls would wait for ever."""

_AFTER_A_FAILURE = (AssertionError, errors.IllegalOperation, errors.ConsumerStoppedError)
"""How aiokafka meets a call to a client that has failed in the background, as a fenced producer has."""

TROUBLE = (errors.KafkaError, TimeoutError, ConnectionError, *_AFTER_A_FAILURE)
"""What aiokafka raises. Drop the clients after any of these."""

_LASTING = {
    (
        errors.TopicAuthorizationFailedError,
        errors.GroupAuthorizationFailedError,
        errors.ClusterAuthorizationFailedError,
        errors.TransactionalIdAuthorizationFailed,
    ): "the ACLs",
    (errors.MessageSizeTooLargeError, errors.RecordTooLargeError): "the topic's max.message.bytes",
    (errors.InvalidSessionTimeoutError,): "--session-timeout against the broker's group.min.session.timeout.ms",
    (errors.InvalidTransactionTimeout,): "the broker's transaction.max.timeout.ms",
}
_REFUSED_LOGIN = (
    errors.AuthenticationFailedError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
)
_LONGEST_PAUSE = 5

log = logging.getLogger(__name__)


class _NoBrokerError(ConnectionError):
    pass


async def prepare(kafka: KafkaSettings) -> dict[str, int]:
    """Create the missing topics, and return the number of partitions of each kind that we may see."""
    await _check_connection(kafka)
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.bootstrap, **kafka.security())
    try:
        async with asyncio.timeout(3 * PATIENCE):
            await admin.start()
            visible = set(await admin.list_topics())
            denied = await _create(admin, kafka, [kind for kind in TOPICS if kafka.topic(kind) not in visible])
            kinds = {kafka.topic(kind): kind for kind in TOPICS if kafka.topic(kind) not in denied}
            # Asking for a topic by name could make the broker create it with the wrong settings.
            while not kinds.keys() <= (sizes := await _sizes(admin)).keys():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            return _Visible(kafka, {kind: sizes[name] for name, kind in kinds.items()})
    finally:
        await admin.close()


async def prepare_now(kafka: KafkaSettings) -> dict[str, int]:
    """For a command that someone is waiting for: without a broker it fails, where a service would keep trying."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + PATIENCE
    while True:
        try:
            return await prepare(kafka)
        except TROUBLE as error:
            # A cluster that has lost one broker goes on naming it for some seconds.
            if isinstance(error, _NoBrokerError) or clock() > deadline:
                advice = "Is Kafka running, and are --bootstrap and --security-protocol right?"
                raise CladecastError(f"{describe(error).rstrip('.')}. {advice}") from error
        await asyncio.sleep(0.2)


async def keep_trying(session: Callable[[], Awaitable[None]], stopping: asyncio.Event) -> None:
    """Run `session` until it returns. After trouble that may pass, it starts afresh; it must keep nothing in memory."""
    pause, clock = 0.1, asyncio.get_running_loop().time
    while not stopping.is_set():
        began = clock()
        try:
            return await session()
        except TROUBLE as error:
            for kinds, advice in _LASTING.items():
                if isinstance(error, kinds) or isinstance(error.__cause__, kinds):
                    raise CladecastError(f"Kafka refused: {describe(error)}; check {advice}") from error
            pause = 0.2 if clock() - began > 2 * PATIENCE else min(2 * pause, _LONGEST_PAUSE)
            log.warning("Kafka trouble, trying again in %.1f s: %s", pause, describe(error))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), pause)
    return None


async def together(steps: Iterable[Awaitable[object]]) -> None:
    """The first failure stops the others, and is raised as it is."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: Sequence[asyncio.Future[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def describe(error: BaseException) -> str:
    if isinstance(error, errors.KafkaError):
        return f"{error} ({describe(error.__cause__)})" if error.__cause__ else str(error)
    if isinstance(error, _NoBrokerError):
        return str(error)
    return "the broker did not answer in time" if isinstance(error, TimeoutError) else repr(error)


class _Visible(dict[str, int]):
    def __init__(self, kafka: KafkaSettings, sizes: dict[str, int]) -> None:
        super().__init__(sizes)
        self._kafka = kafka

    def __missing__(self, kind: str) -> int:
        raise CladecastError(f"Kafka lets this user neither see nor create {self._kafka.topic(kind)}; check the ACLs")


async def _check_connection(kafka: KafkaSettings) -> None:
    """aiokafka's own start gives the same error for a wrong password as for an absent broker."""
    for host, port, _ in collect_hosts(kafka.bootstrap):
        try:
            connection = await create_conn(host, port, request_timeout_ms=PATIENCE * 500, **kafka.security())
        except ssl.SSLError as error:
            raise CladecastError(f"TLS with {host}:{port} failed: {error}") from None
        except _REFUSED_LOGIN as error:
            raise CladecastError(f"{host}:{port} refused the login of {kafka.sasl_username!r}: {error}") from None
        except (OSError, errors.KafkaError) as error:
            failure = f"{host}:{port} by {kafka.security_protocol}: {describe(error)}"
        else:
            connection.close()
            return
    raise _NoBrokerError(f"no broker answers at {failure}")


async def _create(admin: AIOKafkaAdminClient, kafka: KafkaSettings, kinds: list[str]) -> set[str]:
    """Returns the topics that we may not create: a user with the least rights sees only those that it needs."""
    if not kinds:
        return set()
    response = await admin.create_topics([_new_topic(kafka, kind) for kind in kinds])
    denied = set()
    for name, code, message in response.topic_errors:
        error = errors.for_code(code)
        if error is errors.TopicAuthorizationFailedError:
            denied.add(name)
        elif error.retriable:
            raise error(name)
        elif error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise CladecastError(f"cannot create the topic {name}: {message or error.__name__}")
    return denied


def _new_topic(kafka: KafkaSettings, kind: str) -> NewTopic:
    config = TOPICS[kind].config | {"max.message.bytes": MAX_RECORD_BYTES + 2**16}
    partitions = 1 if TOPICS[kind].single else kafka.partitions
    topic = NewTopic(kafka.topic(kind), partitions, 1, topic_configs={key: str(value) for key, value in config.items()})
    topic.replication_factor = kafka.replication_factor or -1  # The constructor refuses "the cluster's own".
    return topic


async def _sizes(admin: AIOKafkaAdminClient) -> dict[str, int]:
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics() if topic["partitions"]}
