import json
import subprocess

from support import eventually

# Runs wherever the caller is, so it needs only Python's own library.
ASK = """
import http.client, json, sys
host, port, routes, headers = json.loads(sys.argv[1])
def ask(method, path):
    try:
        connection = http.client.HTTPConnection(host, port, timeout=2)
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    except OSError as failure:
        return None, str(failure)
print(json.dumps([ask(*route) for route in routes]))
"""
HEALTH = [("GET", "/healthz")]
METRICS = [("GET", "/metrics")]


def replies(python, host, port, routes, **headers):
    """Each route's status and body, as the Python that this command starts gets them. No answer is status None."""
    command = [*python, "-c", ASK, json.dumps([host, port, routes, headers])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def statuses(python, host, port, routes, **headers):
    return {status for status, _ in replies(python, host, port, routes, **headers)}


def python_in_container(box, network):
    return ["docker", "run", "--rm", "--network", network, "--entrypoint", "python3", box.image]


def wait_until_it_answers(box):
    eventually(lambda: box.status("/healthz") == 200)


def start(box):
    """With plain compose."""
    box.compose("up", "--detach")
    wait_until_it_answers(box)
    return box


def owners(folder):
    return {(found.lstat().st_uid, found.lstat().st_gid) for found in [folder, *folder.rglob("*")]}
