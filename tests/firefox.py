"""A headless Firefox, driven by its own protocol, Marionette. Playwright needs its own build."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

# It is to speak to the page's server and to nothing else.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    **dict.fromkeys(
        [
            "app.normandy.enabled",
            "app.update.auto",
            "browser.newtabpage.enabled",
            "browser.safebrowsing.downloads.enabled",
            "browser.safebrowsing.malware.enabled",
            "browser.safebrowsing.phishing.enabled",
            "browser.search.update",
            "datareporting.healthreport.uploadEnabled",
            "datareporting.policy.dataSubmissionEnabled",
            "datareporting.usage.uploadEnabled",
            "dom.ipc.processPrelaunch.enabled",
            "dom.push.connection.enabled",
            "extensions.getAddons.cache.enabled",
            "extensions.systemAddon.update.enabled",
            "extensions.update.enabled",
            "media.gmp-manager.updateEnabled",
            "network.captive-portal-service.enabled",
            "network.connectivity-service.enabled",
            "toolkit.telemetry.enabled",
            "toolkit.telemetry.unified",
        ],
        False,
    ),
}
ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
PATIENCE = 180  # seconds


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.call("NewSession")

    def call(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def value(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def until(self, expression):
        return _awaited(lambda: self.value(expression), expression)

    def press(self, key):
        self._perform("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def click(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def _perform(self, kind, actions):
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def open_firefox(program, profile):
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(x)});\n" for k, x in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | ENVIRONMENT | {"HOME": str(profile)}
    with subprocess.Popen(command, env=environment) as process:
        try:
            port = int(_awaited((profile / "MarionetteActivePort").read_text, "a port"))
            with (
                socket.create_connection(("127.0.0.1", port), PATIENCE) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()


def _awaited(function, what):
    for _ in range(10 * PATIENCE):
        with suppress(FileNotFoundError):
            if found := function():
                return found
        time.sleep(0.1)
    pytest.fail(f"Firefox never had {what}")
