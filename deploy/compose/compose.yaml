# One machine: Kafka, the services and their monitoring. `make up` makes the secrets and starts it.
name: cladecast

x-cladecast: &cladecast
  image: cladecast
  pull_policy: build
  build: ../..
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-service: &service
  <<: *cladecast
  restart: unless-stopped
  stop_grace_period: 15s
  logging: &logging
    driver: local
  depends_on:
    kafka: {condition: service_healthy}
    demo-files: {condition: service_completed_successfully, required: false}

x-environment: &environment
  CLADECAST_BOOTSTRAP: kafka:19092
  CLADECAST_PREFIX: ${PREFIX:-cladecast}
  CLADECAST_HITS_TOPIC: ${HITS_TOPIC:-}

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 4
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 2m

  serve:
    <<: *service
    command: [serve, --index, /index/index]
    volumes: ["${INDEX_FOLDER:-demo}:/index:ro"]
    environment:
      <<: *environment
      CLADECAST_METRICS_HOST: 0.0.0.0
      CLADECAST_METRICS_PORT: 9464

  refine:
    <<: *service
    command: [refine, --index, /index/index, --store, "/store/${PREFIX:-cladecast}"]
    volumes: ["${INDEX_FOLDER:-demo}:/index:ro", store:/store]
    environment:
      <<: *environment
      CLADECAST_METRICS_HOST: 0.0.0.0
      CLADECAST_METRICS_PORT: 9465
      CLADECAST_WATCHLIST: ${WATCHLIST:+/index/${WATCHLIST:-}}

  dashboard:
    <<: *service
    command: [dashboard]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *environment
      CLADECAST_LISTEN: 0.0.0.0
      CLADECAST_PORT: 8080
      CLADECAST_TOKEN: ${PAGE_TOKEN:?run make up, or set it in deploy/compose/.env}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    read_only: true
    ports: ["127.0.0.1:9090:9090"]
    volumes: [../prometheus:/etc/prometheus:ro, prometheus:/prometheus]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make up, or set it in deploy/compose/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/service.json

  demo-files:
    <<: *cladecast
    profiles: [demo]
    command: [demo, --output, /index]
    volumes: [demo:/index]
    healthcheck: {disable: true}

  demo-feed:
    <<: *service
    profiles: [demo]
    restart: on-failure
    command: [feed, /index/gut.tsv.xz, /index/water.tsv.xz, --run, demo]
    volumes: [demo:/index:ro]
    environment: *environment
    healthcheck: {disable: true}

volumes:
  demo:
  grafana:
  kafka:
  prometheus:
  store:
