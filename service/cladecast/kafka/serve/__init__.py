"""The assign stage on Kafka."""
