"""The explorer as a person meets it, and the API to compare it with."""

import json
import os
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from tests.servers import program


class Explorer:
    def __init__(self, page, api, url):
        self.page, self.api, self.url = page, api, f"{url}/"
        self.faults, self.requested = [], []
        self.search = page.get_by_role("combobox", name="Search titles and ids")
        self.heading = page.get_by_role("heading", level=1)
        page.on("pageerror", self.faults.append)
        page.on("console", self._note_violation)
        page.on("request", self._note_request)

    def open(self, **state):
        self.page.goto(f"{self.url}?{urlencode(state, doseq=True)}")

    @property
    def state(self):
        return parse_qs(urlsplit(self.page.evaluate("location.href")).query)

    def panel(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def rows(self, name):
        """What opens or takes each item of a list."""
        return self.panel(name).locator(".whole-row")

    def tokens(self, name):
        return self.panel(name).get_by_role("link")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def chip(self, genre):
        return self.page.get_by_role("group", name="Genre mask").get_by_role("button", name=genre, exact=True)

    def tab(self, name):
        return self.page.get_by_role("navigation").get_by_role("link", name=name)

    def ask(self, path, **body):
        response = self.api.post(path, json=body) if body else self.api.get(path)
        return response.raise_for_status().json()["items"]

    def expect_list(self, name, items):
        assert items
        titles = [item["title"].removesuffix(")").replace(" (", " ") or item["id"] for item in items]
        expect(self.rows(name)).to_have_text(titles)

    def curl_line(self, name):
        return self.panel(name).locator(".curl code").text_content()

    def run_curl(self, name, folder, **variables):
        """Runs a panel's line in a shell whose only files are in `folder`, and returns the answer."""
        program("curl", "curl")
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
        command = ["sh", "-c", self.curl_line(name)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        return json.loads(done.stdout)

    def _note_violation(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def _note_request(self, request):
        self.requested.append(request.url)
        if not request.url.startswith((self.url, "data:")):
            self.faults.append(f"a request left the service: {request.url}")
