# What compose.yaml and cluster.yaml share. It is not meant to be started by itself.
services:
  longrecall:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        MODEL: ${LONGRECALL_MODEL:-sentence-transformers/all-MiniLM-L6-v2}
        TORCH_INDEX: ${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}
    environment:
      LONGRECALL_API_KEY: ${LONGRECALL_API_KEY:?deploy/up makes it}
      LONGRECALL_QDRANT_URL: http://qdrant:6333
      LONGRECALL_QDRANT_API_KEY: ${LONGRECALL_QDRANT_API_KEY:?deploy/up makes it}
      LONGRECALL_SESSION_TTL: ${LONGRECALL_SESSION_TTL:-}
      LONGRECALL_LLM_URL: ${LONGRECALL_LLM_URL:-}
      LONGRECALL_LLM_API_KEY: ${LONGRECALL_LLM_API_KEY:-}
      LONGRECALL_LLM_MODEL: ${LONGRECALL_LLM_MODEL:-}
      LONGRECALL_ANTHROPIC_URL: ${LONGRECALL_ANTHROPIC_URL:-}
      LONGRECALL_ANTHROPIC_API_KEY: ${LONGRECALL_ANTHROPIC_API_KEY:-}
      LONGRECALL_SUMMARY_MODEL: ${LONGRECALL_SUMMARY_MODEL:-}
      LONGRECALL_EXTRACT_MODEL: ${LONGRECALL_EXTRACT_MODEL:-}
      LONGRECALL_USER_HEADER: ${LONGRECALL_USER_HEADER:-}
      LONGRECALL_SESSION_HEADER: ${LONGRECALL_SESSION_HEADER:-}
      LONGRECALL_BUDGET: ${LONGRECALL_BUDGET:-}
      LONGRECALL_STRATEGY: ${LONGRECALL_STRATEGY:-}
      LONGRECALL_LAYOUT: ${LONGRECALL_LAYOUT:-}
      LONGRECALL_RECALL_BUDGET: ${LONGRECALL_RECALL_BUDGET:-}
      LONGRECALL_FACT_BUDGET: ${LONGRECALL_FACT_BUDGET:-}
    networks: [default, stores]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Calls under way get 20 seconds, and then pending erasures are finished.
    stop_grace_period: 1m
    restart: unless-stopped

  qdrant:
    image: qdrant/qdrant:v1.20.2
    environment:
      QDRANT__SERVICE__API_KEY: ${LONGRECALL_QDRANT_API_KEY:?deploy/up makes it}
      QDRANT__TELEMETRY_DISABLED: "true"
      # Otherwise each request is logged, and Docker keeps a log without limit.
      QDRANT__LOG_LEVEL: INFO,actix_web=WARN
    networks:
      stores:
        # In a cluster this one name stands for every node that is running.
        aliases: [qdrant]
    healthcheck:
      # The image has no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/6333 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && read -r _ code _ <&3 && [[ $$code == 200 ]]
      interval: 5s
      start_period: 2m
    restart: unless-stopped
