"""What travels on the topics: the models that define each message, and their codecs for whole batches."""
