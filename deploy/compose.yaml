# One longrecall, with its log in SQLite, beside one Qdrant server. See docs/deploy.md.
name: longrecall

services:
  longrecall:
    extends: {file: services.yaml, service: longrecall}
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["data:/data"]
    depends_on:
      qdrant: {condition: service_healthy}

  qdrant:
    extends: {file: services.yaml, service: qdrant}
    volumes: ["qdrant:/qdrant/storage"]

networks:
  stores: {internal: true}

volumes:
  data:
  qdrant:
