"""Small wrong changes to generated C, an oracle that says which of them matter, and what HIL makes of each.

The oracle shares nothing with HIL: it links the mutant beside the original, and compares the two in C.
"""

import math
import re
import subprocess
from dataclasses import dataclass
from types import SimpleNamespace

import phiq
from phiq.hil.targets.target import Target

NUMBER = re.compile(r"(?<![\w.])(?:(?<=[\s({,])-)?\d+(?![\w.])")
COMPARISONS = {" < ": [" <= ", " >= "], " >= ": [" > ", " < "], " > 0": [" >= 0", " > 1"]}
CONSTANTS = {
    "threshold": r"(?<=code < )-?\d+|(?<=code >= )-?\d+",
    "bias": r"(?:(?<=score = )|(?<=\d] = ))-?\d+(?=;)",
    "entry": r"(?<=ADD\(score, )-?\d+|(?<=points = )\d+|(?<=return )[01]",
    "index": r"(?<=ADD_IF\(index, )\d+|(?<=\d, )[1-6](?=\);)|(?<=] >= )\d+",
}
MOST_TRIES = 3_000_000
ORACLE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { N = COUNT };
void ask_old(const long long *, long long *), ask_new(const long long *, long long *);
static const long long pool[N][WIDEST] = POOLS;
static const int sizes[N] = SIZES, corners[N] = CORNERS;
static int differ(const int *pick) {
    long long codes[N], old[N + 33] = {0}, new[N + 33] = {0};
    for (int c = 0; c < N; c++) codes[c] = pool[c][pick[c]];
    ask_old(codes, old);
    ask_new(codes, new);
    return memcmp(old, new, sizeof old);
}
/* Each code of one channel's pool, with every combination of the others' intervals, or a great many at random. */
int main(void) {
    for (int c = 0; c < N; c++) {
        int pick[N] = {0}, k = 0;
        for (long tries = 0; k < N && tries < MOST_TRIES; tries++) {
            if (differ(pick)) return 1;
            if (SAMPLED) {
                for (int i = 0; i < N; i++) pick[i] = rand() % (i == c ? sizes[i] : corners[i]);
            } else {
                for (k = 0; k < N && ++pick[k] == (k == c ? sizes[k] : corners[k]); k++) pick[k] = 0;
            }
        }
    }
    return 0;
}
"""
ASK = r"""
#define mote_decide SIDE_decide
#define mote_quantize SIDE_quantize
#define mote_score SIDE_score
#define mote_scores SIDE_scores
#include "FOLDER/mote.c"
void ask_SIDE(const long long *in, long long *out) {
    mote_code_t codes[MOTE_CHANNELS];
    uint8_t symbols[MOTE_CHANNELS];
    for (int c = 0; c < MOTE_CHANNELS; c++) codes[c] = (mote_code_t)in[c];
    mote_quantize(codes, symbols);
    for (int c = 0; c < MOTE_CHANNELS; c++) out[c] = symbols[c];
    out[MOTE_CHANNELS] = mote_decide(codes);
#ifdef MOTE_CLASSES
    mote_score_t scores[MOTE_CLASSES];
    mote_scores(symbols, scores);
    for (int k = 0; k < MOTE_CLASSES; k++) out[MOTE_CHANNELS + 1 + k] = scores[k];
#else
    out[MOTE_CHANNELS + 1] = mote_score(symbols);
#endif
}
"""


@dataclass(frozen=True)
class Mutant:
    kind: str
    file: str
    start: int
    end: int
    new: str


def _constants(text):
    """Thresholds, scores and the bias, in instructions and in tables."""
    line_start, array = 0, ""
    for line in re.sub(r"/\*.*?\*/", lambda c: re.sub(r"[^\n]", " ", c[0]), text, flags=re.DOTALL).splitlines(True):
        spans = [(kind, m) for kind, pattern in CONSTANTS.items() for m in re.finditer(pattern, line)]
        array = line if line.startswith("static const") else array
        listed = "threshold" if "_thresholds[" in array else "entry"
        sizes = re.search(r"_(counts|own|layout)\[", array)  # a change to one makes the loops read out of bounds
        spans += [(listed, m) for m in NUMBER.finditer(line) if re.fullmatch(r"[-\d, ]+\n", line) and not sizes]
        for kind, found in spans:
            for step in (-1, 1):
                yield Mutant(
                    kind, "mote.c", line_start + found.start(), line_start + found.end(), str(int(found[0]) + step)
                )
        line_start += len(line)


def all_mutants(library):
    source, header = ((library / name).read_text() for name in ("mote.c", "mote.h"))
    found = list(_constants(source))
    for old, news in COMPARISONS.items():
        places = re.finditer(rf"(?:(?<=code)|(?<=value)|(?<=symbol)|(?<=score)|(?<=symbols\))){re.escape(old)}", source)
        found += [Mutant("comparison", "mote.c", *place.span(), new) for place in places for new in news]
    for old, new in ((" > top", " >= top"), (" < least", " > least"), ("k = 1;", "k = 2;"), ("best = 0", "best = 1")):
        found += [Mutant("comparison", "mote.c", *place.span(), new) for place in re.finditer(old, source)]
    for place in re.finditer(r"(?<= = )0x[0-9A-F]{2}(?=;)", source):
        found.append(Mutant("index", "mote.c", *place.span(), str(int(place[0], 16) ^ 1)))
    names = re.findall(r"#define (MOTE_CH_\w+)", header)
    for place in re.finditer(r"(?<=codes\[)MOTE_CH_\w+|(?<=value = )\*codes\+\+", source):
        wrong = names[names.index(place[0]) - 1] if place[0] in names else "codes[0]"
        found.append(Mutant("order", "mote.c", *place.span(), wrong))
    for file, text in (("mote.h", header), ("mote.c", source)):
        for place in re.finditer(r"(?<=typedef )u?int|(?<=\()u?int(?=\d+_t\)READ)", text):
            found.append(Mutant("type", file, *place.span(), "int" if place[0] == "uint" else "uint"))
    return found


class Laboratory:
    """A project for the host in which one mutant after another is built. The design must be called mote."""

    def __init__(self, design, folder, style):
        self.folder, self.design = folder, design
        self.library = phiq.generate(design, folder, optimize=style).library
        self._original = {name: (self.library / name).read_text() for name in ("mote.c", "mote.h")}
        self.mutants = all_mutants(self.library)
        kind = design.code_type
        corners = [[*(t - 1 for t in c.thresholds), kind.high] for c in design.channels]
        near = [
            {t + d for t in c.thresholds for d in (-2, 0, 1, 2)} | {kind.low, -1, 0, 32767, 32768}
            for c in design.channels
        ]
        pools = [
            own + sorted(x for x in more if kind.low <= x <= kind.high) for own, more in zip(corners, near, strict=True)
        ]
        self.sampled = math.prod(map(len, corners)) * 8 > MOST_TRIES
        values = {"COUNT": len(pools), "WIDEST": max(map(len, pools)), "POOLS": pools, "SAMPLED": int(self.sampled)}
        values |= {
            "SIZES": [*map(len, pools)],
            "CORNERS": [*map(len, corners)],
            "MOST_TRIES": MOST_TRIES // (len(pools) if self.sampled else 1),
        }
        oracle = ORACLE
        for key, value in values.items():
            oracle = oracle.replace(key, str(value).replace("[", "{").replace("]", "}"))
        (folder / "oracle.c").write_text(oracle)
        for side in ("old", "new"):
            (folder / f"{side}.c").write_text(ASK.replace("SIDE", side).replace("FOLDER", str(self.library)))
        self._cc("-O2", "-c", "oracle.c", "old.c")
        self._cc("-c", "-Ilib/mote", "-Ilib/phiq_agent", "src/host.c", "src/sensors.c", "lib/phiq_agent/phiq_agent.c")

    def _cc(self, *arguments):
        subprocess.run(["cc", "-w", *arguments], cwd=self.folder, check=True)

    def apply(self, mutant):
        for name, text in self._original.items():
            changed = text[: mutant.start] + mutant.new + text[mutant.end :] if name == mutant.file else text
            (self.library / name).write_text(changed)

    def differs(self):
        self._cc("-O1", "oracle.o", "old.o", "new.c", "-o", "oracle")
        return subprocess.run([self.folder / "oracle"]).returncode != 0

    def caught(self, patch):
        """By the default run. It is built with the C compiler directly, since PlatformIO takes a second to start."""
        sources = [
            "src/main.c",
            "src/hil.c",
            "src/phiq_live.c",
            "lib/mote/mote.c",
            "host.o",
            "sensors.o",
            "phiq_agent.o",
        ]
        self._cc("-Ilib/mote", "-Ilib/phiq_agent", *sources, "-o", "node")
        patch.setattr(
            Target, "built", SimpleNamespace(elf=self.folder / "node", over_budget=(), flash_bytes=0, ram_bytes=0)
        )
        try:
            return not phiq.verify(self.folder).passed
        except phiq.DeviceError as error:
            assert "the firmware stopped" in str(error)
            return True
