"""Kafka as source, store and sink. `service.KafkaService` is the way in."""
