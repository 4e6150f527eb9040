"""The peer of `serve`: Quix Streams with exactly-once on, one read per record.

python -m benchmarks.quix_peer BOOTSTRAP PREFIX [INDEX]

It counts no windows, which favours it. Without an index it only parses and writes each record: no Quix application
that handles records one by one can be faster than that.
"""

import sys

from quixstreams import Application

import cladecast


def main(bootstrap: str, prefix: str, index_path: str | None = None) -> None:
    application = Application(
        bootstrap,
        consumer_group=f"{prefix}.serve",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        producer_extra_config={"linger.ms": 50, "compression.type": "zstd"},
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="ERROR",
    )
    frame = application.dataframe(application.topic(f"{prefix}.hits", value_deserializer="json"))
    if index_path:
        classifier = cladecast.Classifier(cladecast.open_index(index_path))

        def assign(hits: dict) -> dict:
            call = classifier.assign(refs=hits["refs"], scores=hits["scores"], read=hits["read"])
            answer = {name: getattr(call, name) for name in ("taxid", "rank", "name", "lca", "hits", "reason")}
            return {name: hits[name] for name in ("run", "sample", "read", "time")} | answer

        frame = frame.apply(assign)
    else:
        frame = frame.apply(lambda hits: {"read": hits["read"]})
    frame.to_topic(application.topic(f"{prefix}.assignments", value_serializer="json"))
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
