"""Gemini Live on a loopback WebSocket. Its client insists on TLS; `openssl` makes the certificate."""

import json
import queue
import ssl
import subprocess
import threading

from websockets.sync.server import serve

from .wire import KEY


class GeminiLiveServer:
    """Answers each finished user turn and each tool response with the next step: text, or a `Call`."""

    def __init__(self, folder, script):
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            [*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self._script = iter(script)
        self._server = serve(self._converse, "127.0.0.1", 0, ssl=context)
        url = f"https://127.0.0.1:{self._server.socket.getsockname()[1]}"
        self.environment = {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "SSL_CERT_FILE": str(certificate),
        }
        self.setup = None
        #: Each message that was answered, as text.
        self.answered = queue.Queue()
        self.breaches = []
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()

    def _converse(self, socket):
        waiting = set()
        for number, raw in enumerate(socket):
            ((kind, body),) = json.loads(raw).items()
            kind = kind.replace("_", "").lower()
            if (kind == "setup") != (number == 0):
                self.breaches.append("setup must be the first message, and only the first")
            if kind == "setup":
                self.setup = body
                socket.send(json.dumps({"setupComplete": {}}))
                continue
            if kind == "toolresponse":
                ids = {one["id"] for one in body.get("functionResponses") or body["function_responses"]}
                self.breaches += [f"no call has the id {id}" for id in ids - waiting]
                waiting -= ids
            elif not (body.get("turnComplete") or body.get("turn_complete")):
                continue
            self.breaches += [f"the call {id} has no response" for id in waiting]
            step = next(self._script)
            if isinstance(step, str):
                socket.send(json.dumps({"serverContent": {"outputTranscription": {"text": step}}}))
                socket.send(json.dumps({"serverContent": {"turnComplete": True}}))
            else:
                waiting.add(step.id)
                use = {"id": step.id, "name": step.name, "args": step.arguments}
                socket.send(json.dumps({"toolCall": {"functionCalls": [use]}}))
            self.answered.put(str(raw))
