"""The endpoint as `negotiate serve` builds it, without Ray. As a program, it keeps two replicas on one socket."""

import os
import socket
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import uvicorn
from fastapi.testclient import TestClient

from negotiation import load_settings
from negotiation.commands.serve import open_service, with_keys_and_database
from negotiation.config import Settings
from negotiation.runtime.store.folder import RunFolder
from negotiation.serving.agent_api import create_app
from tests.processes import wait_for

BIKE = {"item": "bike", "list_price": 400, "buyer_target": 300, "buyer_limit": 347}


@contextmanager
def service_of(*overrides):
    """With the lines that it tells the operator. It takes overrides, or the whole settings."""
    given = overrides[0] if overrides and isinstance(overrides[0], Settings) else None
    settings, told = given or load_settings(None, overrides), []
    with open_service(settings, "terminal") as service:
        yield (
            replace(with_keys_and_database(service, RunFolder(settings.out), makes_a_key=True), tell=told.append),
            told,
        )


class Caller(TestClient):
    def __init__(self, service, told):
        super().__init__(create_app(service), base_url="http://127.0.0.1:8000", client=("127.0.0.1", 1))
        self.service, self.told, self.model = service, told, list(service.agents)[-1]

    def start(self, status=200, key=None, **fields):
        return self._sent("POST", "/v1/conversations", {"model": self.model} | fields, status, _keyed(key))

    def say(self, conversation, content=None, kind=None, status=200, key=None, **terms):
        path = f"/v1/conversations/{conversation['id']}/messages"
        return self._sent("POST", path, saying(content, kind, **terms), status, _keyed(key))

    def read(self, conversation, status=200):
        return self._sent("GET", f"/v1/conversations/{conversation['id']}", None, status)

    def operate(self, conversation=None, action="", body=None, status=200, method=None):
        path = "/".join(filter(None, ["/v1/operator/conversations", conversation and conversation["id"], action]))
        key = {"Authorization": f"Bearer {self.service.operator_key}"}
        return self._sent(method or ("POST" if action else "GET"), path, body, status, key)

    def complete(self, *messages, status=200, **fields):
        """A text alone is the other side's."""
        messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
        return self._sent("POST", "/v1/chat/completions", {"model": self.model, "messages": messages} | fields, status)

    def _sent(self, method, path, body, status, headers=None):
        response = self.request(method, path, json=body, headers=headers)
        assert response.status_code == status, response.text
        return response.json() if status == 200 else response.json()["error"]


def _keyed(key):
    return {"Idempotency-Key": key} if key else None


def saying(content=None, kind=None, **terms):
    return {"content": content} | ({"act": {"kind": kind, "terms": terms}} if kind else {})


def last(answer):
    """The last message of an answer of either route."""
    return answer["messages"][-1] if "messages" in answer else answer["choices"][0]["message"]


@contextmanager
def listening(service):
    with socket.create_server(("127.0.0.1", 0)) as port:
        options = uvicorn.Config(create_app(service), log_level="error", timeout_graceful_shutdown=1)
        (thread := threading.Thread(target=(server := uvicorn.Server(options)).run, args=([port],))).start()
        wait_for(lambda: server.started or not thread.is_alive())
        try:
            yield f"http://127.0.0.1:{port.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def keep_two_replicas(overrides):
    with service_of(*overrides) as (service, _), socket.create_server(("127.0.0.1", 0), backlog=1024) as port:
        print(port.getsockname()[1], flush=True)
        for started in range(1000):
            if started >= 2:
                os.wait()
            if not os.fork():
                uvicorn.Server(uvicorn.Config(create_app(service), log_level="error")).run([port])
                os._exit(0)


if __name__ == "__main__":
    keep_two_replicas(sys.argv[1:])
