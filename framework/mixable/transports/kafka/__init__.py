"""The Kafka transport, on aiokafka."""
