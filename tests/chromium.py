"""Drives a flame graph page in headless Chromium, as a user would."""

import json
import os
from pathlib import Path

import pytest

from pictures import need

FRAME_HEIGHT, ROW_HEIGHT, LABELS_WIDTH = 20, 22, 200


def start_chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--disable-dev-shm-usage", "--window-size=1280,900"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(need("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


class Page:
    """Positions along the graph and the timeline are fractions of their width."""

    def __init__(self, driver, path):
        self.driver = driver
        self.url = Path(path).resolve().as_uri()
        driver.get(self.url)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def choose(self, menu, label):
        options = self.find(menu).find_elements("tag name", "option")
        next(option for option in options if option.get_property("text") == label).click()

    def press(self, keys):
        from selenium.webdriver import ActionChains
        ActionChains(self.driver).send_keys(keys).perform()

    def mouse(self, *steps):
        """A step is a position in the window, "down" or "up"."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        actions = ActionBuilder(self.driver, duration=0)
        for step in steps:
            if isinstance(step, str):
                getattr(actions.pointer_action, f"pointer_{step}")()
            else:
                actions.pointer_action.move_to_location(*map(round, step))
        actions.perform()

    def on_graph(self, depth, along):
        box = self.find("#graph canvas").rect
        return box["x"] + along * box["width"], box["y"] + (depth + 0.5) * FRAME_HEIGHT

    def on_timeline(self, row, along):
        box = self.find("#timeline canvas").rect
        return (box["x"] + LABELS_WIDTH + along * (box["width"] - LABELS_WIDTH),
                box["y"] + (row + 0.5) * ROW_HEIGHT)

    def tooltip(self):
        """The name, the line under it, and each row of figures by its heading; None if hidden."""
        return self.driver.execute_script("""
            const tip = document.getElementById("tooltip");
            const rows = [...tip.querySelectorAll("tr")].map((row) =>
                [row.firstChild.textContent, [...row.cells].slice(1).map((c) => c.textContent)]);
            return tip.hidden ? null : { name: tip.querySelector(".name").textContent,
                origin: tip.querySelector(".origin").textContent, ...Object.fromEntries(rows) };
            """)

    def hover(self, depth, along):
        self.mouse(self.on_graph(depth, along))
        return self.tooltip()

    def click(self, position):
        self.mouse(position, "down", "up")

    def drag(self, start, end):
        self.mouse(self.on_timeline(0, start), "down", self.on_timeline(0, end), "up")

    def color(self, depth, along):
        """The red, green and blue of the graph, just under the top of a frame."""
        return self.driver.execute_script("""
            const canvas = document.querySelector("#graph canvas");
            const pixel = canvas.getContext("2d").getImageData(
                arguments[0] * canvas.width, arguments[1] * devicePixelRatio, 1, 1);
            return [...pixel.data].slice(0, 3);
            """, along, depth * FRAME_HEIGHT + 3)

    def complaints(self):
        """Console errors, and requests for anything but the page, since the last call."""
        errors = [entry["message"] for entry in self.driver.get_log("browser")
                  if entry["level"] == "SEVERE"]
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"] == self.url]
        assert self.url in urls, "requests are not being logged"
        return errors + [url for url in urls if url != self.url and not url.startswith("data:")]
