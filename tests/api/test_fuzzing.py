import subprocess
import sys
from pathlib import Path


def test_no_generated_request_makes_the_server_fail(server, tmp_path):
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {server.key}"),
        # These two forms of the proxy's calls share all their code with the third.
        *("--exclude-operation-id-regex", "_in_session_|_for_anyone_"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1"),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
