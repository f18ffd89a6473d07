"""Runs inside Orca, as its customizations file, and takes the place of the speech synthesizer.

It writes one line of JSON to `~/speech` for each thing that Orca says or does to its speech.
Orca alone decides what to say, and when.
"""

import json
import os
import sys
from pathlib import Path

from gi.repository import GLib
from orca import orca, orca_state, settings, speech, speechserver

_speech = (Path.home() / "speech").open("a", buffering=1, encoding="utf-8")


def _write(kind, text=""):
    _speech.write(json.dumps([kind, text]) + "\n")


def _is_called_by(function):
    frame = sys._getframe()
    while frame and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame is not None


class Recorder(speechserver.SpeechServer):
    def speak(self, text=None, acss=None, interrupt=True):
        if text.strip():
            _write("live" if _is_called_by("pumpMessages") else "said", text.strip())

    def stop(self):
        _write("stop")


def _answer_when_idle():
    live = getattr(orca_state.activeScript, "liveRegionManager", None)
    is_busy = not orca._eventManager._eventQueue.empty() or bool(live and len(live.msg_queue))
    if not is_busy:
        _write("idle")
    return is_busy


def _on_question(descriptor, _condition):
    """Answer a byte on standard input, once Orca has handled every event that it has received."""
    if not os.read(descriptor, 1):
        os._exit(0)  # The tests have gone.
    GLib.timeout_add(20, _answer_when_idle, priority=GLib.PRIORITY_LOW)
    return True


speech.init = lambda: setattr(speech, "_speechserver", Recorder())
settings.sayAllOnLoad = settings.enableKeyEcho = settings.enableSound = False
GLib.io_add_watch(sys.stdin.fileno(), GLib.PRIORITY_LOW, GLib.IO_IN | GLib.IO_HUP, _on_question)
