# Kafka, oddwatch on simulated payments, Prometheus and Grafana. See docs/deployment.md.
#
#   docker compose up
#   docker compose exec oddwatch cat /etc/oddwatch-secrets/token
#
# Console: http://127.0.0.1:8470   Grafana: http://127.0.0.1:3000
name: oddwatch

x-oddwatch: &oddwatch
  build: .
  init: true
  cap_drop: [ALL]

services:
  # Makes the console's token, which is also Grafana's admin password, once.
  token:
    <<: *oddwatch
    entrypoint: [sh, -c]
    command:
      - test -s token || python -c "import secrets; print(secrets.token_hex(24), end='')" > token
    working_dir: /etc/oddwatch-secrets
    volumes: ["secrets:/etc/oddwatch-secrets"]
    healthcheck: {disable: true}

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    # Healthy once it can hold the demo's topic.
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
          --create --if-not-exists --topic payments
      interval: 20s
      timeout: 30s
      start_period: 1m

  oddwatch:
    <<: *oddwatch
    restart: unless-stopped
    entrypoint: [sh, -c]
    command:
      - ODDWATCH_TOKEN=$$(cat /etc/oddwatch-secrets/token) exec oddwatch run /etc/oddwatch/oddwatch.yml
    environment:
      KAFKA_BROKERS: kafka:19092
      GRAFANA_ADDRESS: grafana:3000
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - ./deploy/oddwatch.yml:/etc/oddwatch/oddwatch.yml:ro
      - secrets:/etc/oddwatch-secrets:ro
      - oddwatch:/var/lib/oddwatch
    stop_grace_period: 1m
    depends_on:
      kafka: {condition: service_healthy}
      token: {condition: service_completed_successfully}

  producer:
    <<: *oddwatch
    restart: unless-stopped
    command: [demo, --produce, "kafka:19092", --topic, payments]
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - secrets:/etc/oddwatch-secrets:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
    depends_on:
      token: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.4.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /etc/oddwatch-secrets/token
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./dashboards/grafana:/etc/grafana/dashboards:ro
      - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - secrets:/etc/oddwatch-secrets:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 1m
    depends_on:
      token: {condition: service_completed_successfully}

volumes:
  grafana:
  kafka:
  oddwatch:
  prometheus:
  secrets:
