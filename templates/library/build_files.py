"""Renders the files that make a folder of C a CMake target, an ESP-IDF component and a Zephyr module."""

from collections.abc import Iterable

from phiq.templates.render import render


def render_build_files(name: str, files: Iterable[str]) -> dict[str, str]:
    """Return the text of each build file, by its path, for a folder called `name` that holds `files`."""
    sources = sorted(file for file in files if file.endswith(".c"))
    return {
        "CMakeLists.txt": render("library/CMakeLists.txt.j2", name=name, sources=sources),
        "zephyr/CMakeLists.txt": render("library/zephyr.cmake.j2", name=name, sources=sources),
        "zephyr/module.yml": f'name: "{name}"\nbuild:\n  cmake: zephyr\n',
    }
