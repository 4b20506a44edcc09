"""The outside world: command line, files, Kafka, HTTP and metrics."""
