"""The steps of the job, as plain objects that files, Kafka and the live page all drive."""
