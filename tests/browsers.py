"""Drives pkflame's page as a user would, in headless Chromium and Firefox, over WebDriver BiDi.

A test that takes the fixture `show` runs in Chromium, and with `@in_both` in Firefox too. It fails
on a console error, or on a request for anything but the page.
"""

import base64
import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import run
from pictures import need

FRAME_HEIGHT, ROW_HEIGHT, LABELS_WIDTH = 20, 22, 200
BACKSPACE, TAB, ENTER, SHIFT, ESCAPE = "\ue003\ue004\ue007\ue008\ue00c"
END, HOME, LEFT, UP, RIGHT, DOWN = "\ue010\ue011\ue012\ue013\ue014\ue015"
PATIENCE_S = 120

in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


class Browser:
    """One tab of "chromium" or "firefox", until close()."""

    def __init__(self, name):
        self.websocket = pytest.importorskip("websocket")
        self.events, self.last_id = [], 0
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            capabilities = getattr(self, f"start_{name}")(stack)
            self.call("session.new", capabilities={"alwaysMatch": capabilities})
            self.tab = self.call("browsingContext.create", type="tab")["context"]
            self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"],
                      contexts=[self.tab])
            self.size = None
            self.close = stack.pop_all().close

    def start_chromium(self, stack):
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--disable-dev-shm-usage", "--disable-ipc-flooding-protection",
                 f"--user-data-dir={self.folder}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
        options = {"binary": need("chromium"), "args": flags}
        self.connect(stack, [need("chromedriver"), "--port=0"], r"successfully on port (\d+)")
        return {"goog:chromeOptions": options}

    def start_firefox(self, stack):
        (self.folder / "user.js").write_text('user_pref("ui.systemUsesDarkTheme", 0);\n')
        self.connect(stack, [need("firefox-esr"), "--headless", "--no-remote", "--profile",
                             self.folder, "--remote-debugging-port", "0"], r"ws://[\d.]+:(\d+)")
        return {}

    def connect(self, stack, argv, announcement):
        log = self.folder / "log"
        with log.open("w") as output:
            process = subprocess.Popen(
                argv, stdout=output, stderr=output, start_new_session=True,
                env={**os.environ, "HOME": str(self.folder), "TMPDIR": str(self.folder)})
        stack.callback(self.stop, process)
        deadline = time.monotonic() + PATIENCE_S
        while not (port := re.search(announcement, log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        self.socket = self.websocket.create_connection(
            f"ws://127.0.0.1:{port[1]}/session", timeout=PATIENCE_S, suppress_origin=True,
            http_no_proxy=["127.0.0.1"], skip_utf8_validation=True)
        stack.callback(self.socket.shutdown)

    @staticmethod
    def stop(process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        time.sleep(0.2)  # for its children to let go of the folder

    def call(self, method, **params):
        self.last_id += 1
        self.socket.send(json.dumps({"id": self.last_id, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv())).get("id") != self.last_id:
            self.events.append(message)
        assert message["type"] == "success", message
        return message["result"]

    def in_tab(self, method, **params):
        return self.call(method, context=self.tab, **params)

    def resize(self, width, height):
        if self.size != (width, height):
            self.in_tab("browsingContext.setViewport", viewport={"width": width, "height": height})
        self.size = width, height

    def complaints(self):
        """Console errors, and requests for anything but a page, since the last call."""
        self.call("session.status")
        events, self.events = [event["params"] for event in self.events], []
        urls = [event["request"]["url"] for event in events
                if "request" in event and not event.get("navigation")]
        return ([event["text"] for event in events if event.get("level") == "error"]
                + [url for url in urls if not url.startswith("data:")])


class Page:
    """Positions along the graph and the timeline are fractions of their width."""

    def __init__(self, browser, path, size=(1280, 900)):
        self.browser = browser
        self.url = Path(path).resolve().as_uri()
        browser.resize(*size)
        self.open(self.url)

    def open(self, url):
        """Loads an address afresh, as a colleague would."""
        for step in ["about:blank"] * ("#" in url) + [url]:
            self.browser.in_tab("browsingContext.navigate", url=step, wait="complete")

    def go(self, **view):
        """Puts another view in the address of the open page. A value may be a list."""
        self.js("""if (location.hash.slice(1) === args[0]) return;
            location.hash = args[0];
            await new Promise((done) => addEventListener("hashchange", done, { once: true }));
            """, urlencode(view, doseq=True))

    def address(self):
        """Once it has caught up with typing or dragging."""
        return self.js("await new Promise((done) => setTimeout(done, 110)); return location.href")

    def travel(self, steps):
        """Goes Back, or Forward."""
        self.js("""history.go(args[0]);
            await new Promise((done) => addEventListener("popstate", done, { once: true }));
            """, steps)

    def js(self, body, *args):
        """Runs the body of an async function, which has `args`, and `$` to find an element."""
        reply = self.browser.call(
            "script.evaluate", target={"context": self.browser.tab}, awaitPromise=True,
            expression=f"""(async (args, $) => {{ {body} }})({json.dumps(args)},
                (selector) => document.querySelector(selector))
                .then((value) => JSON.stringify(value ?? null))""")
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def settle(self):
        """Waits for what is drawn in the next frame, as after a change of size."""
        self.js("for (const _ of [1, 2]) await new Promise(requestAnimationFrame)")

    def text(self, selector):
        return self.js("return $(args[0]).textContent", selector)

    def texts(self, selector):
        return self.js("return [...document.querySelectorAll(args[0])].map((e) => e.textContent)",
                       selector)

    def shows(self, selector):
        return self.js("return !!$(args[0])?.getClientRects().length", selector)

    def box(self, selector):
        return self.js("return $(args[0]).getBoundingClientRect()", selector)

    def choose(self, menu, label):
        self.js("""const menu = $(args[0]);
            menu.focus();
            [...menu.options].find((option) => option.textContent === args[1]).selected = true;
            menu.dispatchEvent(new Event("change", { bubbles: true }));""", menu, label)

    def act(self, kind, actions):
        self.browser.in_tab("input.performActions",
                            actions=[{"type": kind, "id": kind, "actions": actions}])

    def press(self, keys, holding=""):
        steps = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        steps = [("keyDown", key) for key in holding] + steps + [("keyUp", key) for key in holding]
        self.act("key", [{"type": kind, "value": key} for kind, key in steps])

    def mouse(self, *steps):
        """A step is a position in the window, "down" or "up"."""
        self.act("pointer", [
            {"type": f"pointer{step.title()}", "button": 0} if isinstance(step, str)
            else {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])}
            for step in steps])

    def click(self, target):
        """A position, or the middle of what a selector finds."""
        if isinstance(target, str):
            self.js("$(args[0]).scrollIntoView({ block: 'nearest' })", target)
            box = self.box(target)
            target = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.mouse(target, "down", "up")

    def screenshot(self, path):
        self.settle()
        picture = self.browser.in_tab("browsingContext.captureScreenshot")["data"]
        Path(path).write_bytes(base64.b64decode(picture))

    def on_graph(self, depth, along):
        box = self.box("#graph canvas")
        return box["x"] + along * box["width"], box["y"] + (depth + 0.5) * FRAME_HEIGHT

    def tooltip(self):
        """The name, the line under it, and each row of figures by its heading; None if hidden."""
        return self.js("""
            const tip = $("#tooltip");
            const rows = [...tip.querySelectorAll("tr")].map((row) =>
                [row.firstChild.textContent, [...row.cells].slice(1).map((c) => c.textContent)]);
            return tip.hidden ? null : { name: tip.querySelector(".name").textContent,
                origin: tip.querySelector(".origin").textContent, ...Object.fromEntries(rows) };
            """)

    def rows(self, label):
        """The cells of a list's rows that are in sight. A name is whole, without its origin."""
        return self.js("""
            return [...$(`.list[aria-label="${args[0]}"] .rows`).children].map((row) =>
                [...row.children].map((cell) =>
                    cell.querySelector("[title]")?.title.split("\\n")[0] ?? cell.textContent));
            """, label)

    def card(self):
        """The chosen function's name, and each row of its figures by its heading."""
        return self.js("""
            const rows = [...$("#chosen").querySelectorAll("tr")].map((row) =>
                [row.firstChild.textContent, [...row.cells].slice(1).map((c) => c.textContent)]);
            return $("#chosen").hidden ? null
                : { name: $("#chosen-name").textContent, ...Object.fromEntries(rows) };
            """)

    def hover(self, depth, along):
        x, y = self.on_graph(depth, along)
        self.mouse((x, y + 1), (x, y))
        return self.tooltip()

    def color(self, depth, along):
        """The red, green and blue of the graph, just under the top of a frame."""
        return self.js("""
            const canvas = $("#graph canvas");
            const pixel = canvas.getContext("2d").getImageData(
                args[0] * canvas.width, args[1] * devicePixelRatio, 1, 1);
            return [...pixel.data].slice(0, 3);
            """, along, depth * FRAME_HEIGHT + 3)

    def on_timeline(self, row, along):
        box = self.box("#timeline canvas")
        return (box["x"] + LABELS_WIDTH + along * (box["width"] - LABELS_WIDTH - 8),
                box["y"] + (row + 0.5) * ROW_HEIGHT)

    def drag(self, start, end):
        self.mouse(self.on_timeline(0, start), "down", self.on_timeline(0, end), "up")


@pytest.fixture(scope="session")
def browsers():
    """Each is started once, when a test first needs it."""
    started = {}
    yield started
    for each in started.values():
        each.close()


@pytest.fixture
def browser(request, browsers):
    name = getattr(request, "param", "chromium")
    if name not in browsers:
        browsers[name] = Browser(name)
    return browsers[name]


@pytest.fixture
def show(browser):
    """show(*argv) runs pkflame, and returns its open Page."""
    def draw_and_open(*argv, size=(1280, 900), **options):
        path = f"flame{browser.last_id}.html"
        run("pkflame", *argv, "-o", path, **options)
        return Page(browser, path, size)

    browser.complaints()
    yield draw_and_open
    assert browser.complaints() == []
