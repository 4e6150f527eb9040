"""The batch stage on Kafka."""
