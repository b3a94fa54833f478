"""A Hub on the loopback interface that keeps its repositories in memory."""

import base64
import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

import yaml
from forked import run_forked

REPOSITORY = r"(?:/api/models|/api)?/((?:datasets/|spaces/)?[^/]+/[^/?]+)"
# The pattern that the Hub quotes when it rejects a `dataset.type`.
REPOSITORY_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)
REQUIRED_RESULT_FIELDS = (("task", "type"), ("dataset", "type"), ("dataset", "name"))


@contextmanager
def serve(handler):
    """Yield an HTTP server on a free loopback port, with the attribute `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


def compute_commit_hash(files):
    return hashlib.sha1(b"".join(name.encode() + data for name, data in sorted(files.items()))).hexdigest()


def validate_card(content):
    """Yield the errors that the Hub reports for a card's metadata, for the fields that this package writes."""
    header = re.match(r"---\r?\n(.*?)\r?\n---", content, re.DOTALL)
    try:
        metadata = (yaml.safe_load(header[1]) if header else None) or {}
    except yaml.YAMLError as error:
        yield f"Invalid YAML: {error}"
        return
    if not all(isinstance(tag, str) and tag for tag in metadata.get("tags", ())):
        yield '"tags" must contain only strings that are not empty'
    if "base_model" in metadata and not REPOSITORY_ID.fullmatch(str(metadata["base_model"])):
        yield '"base_model" is not valid. Use a model id'
    for model in metadata.get("model-index", ()):
        if not model.get("name"):
            yield '"model-index.name" is required'
        for result in model["results"]:
            fields = {f"{part}.{key}": result.get(part, {}).get(key) for part, key in REQUIRED_RESULT_FIELDS}
            yield from (f'"{name}" is required' for name, value in fields.items() if not value)
            if not REPOSITORY_ID.fullmatch(str(fields["dataset.type"])):
                yield f'"dataset.type" with value "{fields["dataset.type"]}" fails to match the required pattern'
            if not all({"type", "value"} <= metric.keys() for metric in result["metrics"]):
                yield '"metrics" need a type and a value'


class HubHandler(QuietHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path == "/api/repos/create":
            request = json.loads(body)
            prefix = {"dataset": "datasets/", "space": "spaces/"}.get(request.get("type"), "")
            repo = f"{prefix}{request['organization']}/{request['name']}"
            self.server.created[repo] = request
            self.server.repos.setdefault(repo, {})
            self.reply({"url": f"{self.server.url}/{repo}"})
        elif self.path == "/api/validate-yaml":
            errors = [{"message": message} for message in validate_card(json.loads(body)["content"])]
            self.reply({"errors": errors, "warnings": []}, 400 if errors else 200)
        elif "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            self.reply({"files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]})
        elif match := re.match(rf"{REPOSITORY}/paths-info/", self.path):
            paths = parse_qs(body.decode())["paths"]
            self.reply([entry for entry in self.list_tree(match[1]) if entry["path"] in paths])
        elif match := re.match(rf"{REPOSITORY}/commit/", self.path):
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.repos[match[1]][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            commit = compute_commit_hash(self.server.repos[match[1]])
            self.reply({"commitUrl": f"{self.server.url}/{match[1]}/commit/{commit}", "commitOid": commit})
        else:
            self.reply({})

    def do_GET(self):
        repo, subpath = re.match(rf"{REPOSITORY}([^?]*)", unquote(self.path)).groups()
        files = self.server.repos.get(repo)
        if files is None:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        commit = compute_commit_hash(files)
        if subpath == "" or subpath.startswith("/revision/"):
            return self.reply({"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]})
        if match := re.fullmatch(r"/tree/[^/]+/?(.*)", subpath):
            prefix, is_recursive = match[1] and f"{match[1]}/", "recursive=true" in self.path.lower()
            entries = [entry for entry in self.list_tree(repo) if entry["path"].startswith(prefix)]
            if entries or not prefix:
                children = [entry for entry in entries if "/" not in entry["path"].removeprefix(prefix)]
                return self.reply(entries if is_recursive else children)
        data = files.get(re.sub(r"^/resolve/[^/]+/", "", subpath))
        if data is None:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.reply(data, headers={"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'})

    do_HEAD = do_GET

    def list_tree(self, repo):
        files = self.server.repos[repo]
        directories = {name.rpartition("/")[0] for name in files} - {""}
        entries = [{"type": "directory", "path": name, "oid": name} for name in directories]
        return entries + [{"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files]


@contextmanager
def loopback_hub():
    """Yield a server with `repos`, as `{id: {path: bytes}}`, and `created`, as `{id: creation request}`."""
    with serve(HubHandler) as server:
        server.repos, server.created = {}, {}
        yield server


def run_as_user(code, hub, home, **variables):
    """Run `code` in a new process, as the Hub client reads its endpoint at import. Parse the last output line."""
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_TOKEN": "dummy", "HF_HUB_DISABLE_XET": "1"}
    inherited = {name: value for name, value in os.environ.items() if name not in ("HF_HUB_CACHE", "HF_HUB_OFFLINE")}
    result = run_forked(code, env=inherited | environment | variables)
    return json.loads(result.stdout.splitlines()[-1])
