"""The service without Kafka: a followed file, or the demo."""
