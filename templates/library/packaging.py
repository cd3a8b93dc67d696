"""Renders the files that let other build systems use a folder of C."""

import json
from collections.abc import Iterable

from phiq.core.model.design import Design
from phiq.templates.render import render


def render_build_files(name: str, files: Iterable[str]) -> dict[str, str]:
    """Return the files that make a folder with `files` a CMake target, an ESP-IDF component and a Zephyr module."""
    sources = sorted(file for file in files if file.endswith(".c"))
    return {
        "CMakeLists.txt": render("library/CMakeLists.txt.j2", name=name, sources=sources),
        "zephyr/CMakeLists.txt": render("library/zephyr.cmake.j2", name=name, sources=sources),
        "zephyr/module.yml": f'name: "{name}"\nbuild:\n  cmake: zephyr\n',
    }


def render_manifests(design: Design) -> dict[str, str]:
    """Return the files that make a design's folder a library for PlatformIO and for the Arduino IDE."""
    common, summary = {"name": design.name, "version": "1.0.0"}, f"The decision code of phiq design {design.hash}."
    manifest = common | {"description": summary, "keywords": ["sensor"], "frameworks": "*", "platforms": "*"}
    properties = common | {
        "author": "phiq",
        "maintainer": "phiq",
        "sentence": summary,
        "paragraph": f"{design.name}.h is the manual.",
        "category": "Data Processing",
        "url": "",
        "architectures": "*",
        "includes": f"{design.name}.h",
    }
    return {
        "library.json": json.dumps(manifest, indent=2) + "\n",
        "library.properties": "".join(f"{key}={value}\n" for key, value in properties.items()),
    }
