"""Run by ESPHome's own Python: `esphome COMMAND FILE` for many files, with one import. It prints JSON."""

import json
import os
import sys
from pathlib import Path

import esphome.components.api
import esphome.components.esp32
import esphome.components.sensor
import esphome.components.wifi
import esphome.config  # noqa: F401
from esphome.__main__ import run_esphome

results = []
for words in json.loads(sys.argv[1]):
    said = Path(words[-1]).with_suffix(".txt")
    if (child := os.fork()) == 0:
        for stream in (1, 2):
            os.dup2(os.open(said, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        sys.exit(run_esphome(["esphome", *words]))
    results.append([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said.read_text()])
print(json.dumps(results))
