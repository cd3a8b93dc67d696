"""The local platform's Arduino framework: the AVR core that is installed on this machine."""

from SCons.Script import DefaultEnvironment

env = DefaultEnvironment()
board = env.BoardConfig()
root = board.get("build.arduino_core")

env.Append(
    CPPPATH=[f"{root}/cores/arduino", f"{root}/variants/{board.get('build.variant')}"],
    # Debian's avr-g++ lacks DECIMAL_DIG, which the core's String needs.
    CPPDEFINES=["ARDUINO_ARCH_AVR", ("ARDUINO", 10808), ("DECIMAL_DIG", "__DECIMAL_DIG__")],
    CXXFLAGS=["-fpermissive"],
    LIBS=["m"],
    LIBSOURCE_DIRS=[f"{root}/libraries"],
)
env.Prepend(LIBS=[env.BuildLibrary("$BUILD_DIR/arduino", f"{root}/cores/arduino")])
