"""The Kafka edge: connections, transactions, and the loops that drive the stages."""
