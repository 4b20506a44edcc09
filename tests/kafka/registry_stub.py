"""The read calls of the schema registry's REST API, as Confluent and Redpanda publish it."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class RegistryStub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = {}
        self.outage = None
        """A status with which to refuse everything."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, schema, kind=None, references=()):
        """Returns the five bytes that start its messages. Avro is the type that is left out."""
        number = len(self.answers) + 1
        answer = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
        if kind:
            answer["schemaType"] = kind
        if references:
            answer["references"] = [{"name": it, "subject": it, "version": 1} for it in references]
        self.answers[f"/schemas/ids/{number}"] = answer
        version = {**answer, "subject": subject, "id": number, "version": 1}
        self.answers[f"/subjects/{subject.replace('/', '%2F')}/versions/1"] = version
        return b"\0" + number.to_bytes(4)

    def delete(self, subject):
        path = f"/subjects/{subject}/versions/1"
        self.answers[f"{path}?deleted=true"] = self.answers.pop(path)

    def by_guid(self, frame):
        guid, answer = uuid.uuid4(), self.answers[f"/schemas/ids/{int.from_bytes(frame)}"]
        self.answers[f"/schemas/guids/{guid}"] = answer
        return b"\1" + guid.bytes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, answer = 200, self.server.answers.get(self.path)
        if self.server.outage:
            status, answer = self.server.outage, {"error_code": self.server.outage, "message": "no"}
        elif answer is None:
            status, answer = 404, {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
