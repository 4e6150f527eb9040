"""aiokafka, made safe for exactly-once work."""
