"""Arrays in, arrays out. Nothing here knows of Kafka, files or a terminal."""
