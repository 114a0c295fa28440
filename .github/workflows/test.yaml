name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  suite:
    name: The suite, on ${{ matrix.index }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {index: the embedded index, url: ""}
          - {index: a Qdrant server, url: "http://qdrant:6333"}
    container:
      image: python:3.11-bookworm
      # Tests kill processes, and something must reap their children.
      options: --init
    services:
      qdrant:
        image: qdrant/qdrant:v1.20.2
        env:
          QDRANT__SERVICE__API_KEY: run-${{ github.run_id }}
          QDRANT__TELEMETRY_DISABLED: "true"
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run
        env:
          LONGRECALL_TEST_QDRANT_URL: ${{ matrix.url }}
          LONGRECALL_TEST_QDRANT_API_KEY: run-${{ github.run_id }}

  compose:
    name: Store, restart and recall, with ${{ matrix.file }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        file: [compose.yaml, cluster.yaml]
    env:
      COMPOSE_FILE: ${{ github.workspace }}/deploy/${{ matrix.file }}
      USER_URL: http://127.0.0.1:8765/v1/users/ana
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: deploy/up -f ${{ matrix.file }} && cat deploy/.env >> "$GITHUB_ENV"
      - name: Store
        run: |
          curl --fail-with-body --oauth2-bearer "$LONGRECALL_API_KEY" \
            "$USER_URL/sessions/monday/messages?wait=true" \
            --json '{"messages": [{"role": "user", "content": "My kayak is red."}]}'
      - name: Restart
        run: docker compose down && docker compose up --wait
      - name: Recall
        run: |
          curl --fail-with-body --oauth2-bearer "$LONGRECALL_API_KEY" "$USER_URL/recall" \
            --json '{"query": "What colour is my kayak?"}' \
            | jq --exit-status '.recalled[0].text == "My kayak is red."'
      - name: Recall without one of the Qdrant nodes
        if: matrix.file == 'cluster.yaml'
        run: |
          docker compose stop qdrant-2
          curl --fail --retry 10 --oauth2-bearer "$LONGRECALL_API_KEY" "$USER_URL/recall" \
            --json '{"query": "What colour is my kayak?"}' \
            | jq --exit-status '.recalled[0].text == "My kayak is red."'
      - if: failure()
        run: docker compose logs
