"""A shell in a tmux of its own, driven by keys and read from the screen."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from harness import run, text

PATIENCE_S = 60


class Terminal:
    def __init__(self, width=120, height=30):
        # The path of a socket must be short, which a test's own folder is not.
        self.folder = tempfile.mkdtemp(prefix="pk-tmux-")
        self.tmux = ["tmux", "-u", "-f", os.devnull, "-S", f"{self.folder}/socket"]
        environment = {name: value for name, value in os.environ.items()
                       if name not in ("TMUX", "NO_COLOR", "ENV")}
        run(*self.tmux, "new-session", "-d", "-x", width, "-y", height, "env", "PS1=ready>",
            "HISTFILE=", f"PATH={os.environ['PATH']}", "bash", "--norc", "--noediting",
            env=environment)
        self.wait_for("ready>")

    def close(self):
        run(*self.tmux, "kill-server", status=None)
        shutil.rmtree(self.folder)

    def press(self, *keys):
        """Keys as tmux names them; any other text is typed."""
        run(*self.tmux, "send-keys", "--", *keys)

    def start(self, command):
        """Runs a command line. finish() gives its status."""
        Path("status").unlink(missing_ok=True)
        Path("command").write_text(f"stty -g >modes\ntrap : INT\n{command}\nstatus=$?\n"
                                   "stty -g >modes-after\necho $status >status\n")
        self.press("clear; bash command", "Enter")

    def finish(self):
        """Waits for the command to end, and checks that it left the terminal as it found it."""
        self.until(lambda: Path("status").exists() and Path("status").read_text())
        assert Path("modes-after").read_text() == Path("modes").read_text()
        self.until(self.is_restored)
        return int(Path("status").read_text())

    def is_restored(self):
        flags = "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}"
        return text(*self.tmux, "display-message", "-p", flags).strip() == "010"

    def resize(self, width, height):
        run(*self.tmux, "resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return text(*self.tmux, "capture-pane", "-p", *options)

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := holds()):
            assert time.monotonic() < deadline, f"gave up waiting, with this:\n{self.screen()}"
            time.sleep(0.02)
        return result

    def wait_for(self, *patterns, without=None):
        """Returns the first screen that has all the patterns, and not `without`."""
        def matching():
            screen = self.screen()
            found = all(re.search(pattern, screen, re.M) for pattern in patterns)
            return found and not (without and re.search(without, screen, re.M)) and screen
        return self.until(matching)
