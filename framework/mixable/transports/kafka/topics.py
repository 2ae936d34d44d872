"""Creating a deployment's topics, and refusing those that would lose data."""

import asyncio
from collections.abc import Collection

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from mixable.times import duration
from mixable.transports.contract import INPUTS, TOPICS, TransportError
from mixable.transports.kafka.cluster import Cluster
from mixable.transports.routing import agreed_partitions
from mixable.transports.settings import TopicSettings

_MEBIBYTE = 2**20


async def partition_counts(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, int]:
    # Asking for topics by name would let the broker create them, with its own defaults.
    counts = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    return {name: counts[name] for name in names if counts.get(name)}


async def ensure_topics(cluster: Cluster, settings: TopicSettings, *, create: bool = True) -> int:
    names = {cluster.topic(topic): topic for topic in TOPICS}
    async with cluster.admin("while checking the topics") as admin:
        existing = await partition_counts(admin, names)
        count = agreed_partitions(existing, settings.partitions)
        if missing := [name for name in names if name not in existing]:
            if not create:
                raise TransportError(f"the topic {missing[0]} has been deleted")
            brokers = len((await admin.describe_cluster())["brokers"])
            copies = settings.replication or min(3, brokers)
            configs = {name: _config(names[name], settings, copies) for name in missing}
            await _create(
                admin, [NewTopic(n, count, copies, topic_configs=configs[n]) for n in missing]
            )
            # Brokers hear of a new topic a moment after the controller has made it.
            while len(existing := await partition_counts(admin, names)) < len(names):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            agreed_partitions(existing, count)
        for name, config in (await _configs(admin, names)).items():
            _check(name, names[name], config)
    return count


def _config(topic: str, settings: TopicSettings, copies: int) -> dict[str, str]:
    config = {
        "max.message.bytes": 2 * _MEBIBYTE,
        "min.insync.replicas": max(1, min(2, copies - 1)),
        "unclean.leader.election.enable": "false",
        "message.timestamp.type": "CreateTime",
    }
    if topic == "state":
        config |= {
            "cleanup.policy": "compact",
            "segment.bytes": 64 * _MEBIBYTE,
            "segment.ms": 3_600_000,
            "delete.retention.ms": 86_400_000,
        }
    else:
        retention = duration(settings.retention, "retention") // 1000
        config |= {"cleanup.policy": "delete", "retention.ms": retention}
    return {key: str(value) for key, value in config.items()}


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> None:
    # A topic that could not be made is reported in the response, not raised.
    for name, code, *detail in (await admin.create_topics(topics)).topic_errors:
        if code not in (0, errors.TopicAlreadyExistsError.errno):
            reason = detail[0] if detail and detail[0] else errors.for_code(code).__name__
            raise TransportError(f"cannot create the topic {name}: {reason}")


async def _configs(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    while True:
        (response,) = await admin.describe_configs(resources)
        configs = {}
        for code, message, _, name, entries in response.resources:
            if code == 0:
                configs[name] = {key: value for key, value, *_ in entries}
            elif code != errors.UnknownTopicOrPartitionError.errno:
                raise TransportError(f"cannot read the settings of the topic {name}: {message}")
        if len(configs) == len(names):
            return configs
        await asyncio.sleep(0.05)


def _check(name: str, topic: str, config: dict[str, str]) -> None:
    policy = "compact" if topic == "state" else "delete"
    if config["cleanup.policy"] != policy:
        raise TransportError(
            f"the topic {name} has cleanup.policy={config['cleanup.policy']}, "
            f"which would lose records; set it to {policy}"
        )
    if topic not in INPUTS and int(config["max.message.bytes"]) < _MEBIBYTE:
        raise TransportError(
            f"the topic {name} has max.message.bytes={config['max.message.bytes']}; "
            f"set it to {_MEBIBYTE} or more"
        )
