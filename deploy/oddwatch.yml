# The service of docker-compose.yml: the demo's monitors, on the demo producer's topic.
name: payments
source:
  kafka:
    brokers: ${KAFKA_BROKERS}
    topics: [payments]
    start: earliest
sinks:
  - kafka: {topic: alerts}
  - name: grafana
    grafana: http://admin:${ODDWATCH_TOKEN}@${GRAFANA_ADDRESS}
http: 0.0.0.0:8470
token: ${ODDWATCH_TOKEN}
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
    entity: payer
    threshold: 1/hour
  merchant-traffic:
    kind: series
    entity: merchant
    where: {merchant: {exists: true}}
    aggregate: count
    every: 2s
    lateness: 1s
    threshold: 1/hour
  rings:
    kind: graph
    from: payer
    to: payee
    types: {payer: account}
    edge_name: payment
    fields: [amount]
    window: 10s
    every: 5s
    lateness: 1s
    threshold: 1/hour
