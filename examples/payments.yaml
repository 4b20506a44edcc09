# All four kinds of monitor on one topic. `oddwatch demo --produce localhost:9092` writes such events.
name: payments
source:
  kafka:
    brokers: localhost:9092
    topics: [payments]
time: ts
monitors:
  odd-payment:
    kind: event
    fields: [amount, country, device.os]
    entity: payer
    include: [payment_id]
    threshold: 1/hour
  memo:
    kind: embedding
    text: memo
    encoder: all-MiniLM-L6-v2
  spend:
    kind: series
    value: amount
    entity: merchant
    every: 1m
    aggregate: sum
  rings:
    kind: graph
    from: payer
    to: payee
    fields: [amount]
    window: 1h
    every: 5m
    detector: dominant
    device: auto
sinks:
  - kafka: {topic: alerts}
http: 127.0.0.1:8470
