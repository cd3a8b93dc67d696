"""The SCons script of phiq's local PlatformIO platform, which builds with the compilers on PATH."""

from SCons.Script import AlwaysBuild, Default, DefaultEnvironment

env = DefaultEnvironment()

if "BOARD" in env:
    board = env.BoardConfig()
    prefix = board.get("build.compiler").removesuffix("gcc")
    machine = board.get("build.machine_flags")
    env.Replace(
        CC=f"{prefix}gcc",
        CXX=f"{prefix}g++",
        AS=f"{prefix}as",
        AR=f"{prefix}gcc-ar",  # unlike plain ar, it copes if the user adds -flto
        RANLIB=f"{prefix}gcc-ranlib",
        OBJCOPY=f"{prefix}objcopy",
        PROGNAME="firmware",
        PROGSUFFIX=".elf",
    )
    env.Append(
        ASFLAGS=machine,
        ASPPFLAGS=["-x", "assembler-with-cpp"],
        CFLAGS=["-std=gnu11"],
        CXXFLAGS=["-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"],
        CCFLAGS=[*machine, "-Os", "-ffunction-sections", "-fdata-sections"],
        CPPDEFINES=[("F_CPU", "$BOARD_F_CPU")],
        LINKFLAGS=[*machine, "-Os", "-Wl,--gc-sections"],
    )
    if prefix == "avr-":  # the official platform's -flto saves more, but would hide the decision's size
        env.Append(LINKFLAGS=["-Wl,--relax"])
    if script := board.get("build.ldscript", ""):  # these compilers may come with no C library
        env.Replace(LDSCRIPT_PATH=script)
        env.Append(CCFLAGS=["-ffreestanding"], LINKFLAGS=["-nostdlib"], LIBS=["gcc"])
    image = env.Command(
        "$BUILD_DIR/${PROGNAME}.hex",
        env.BuildProgram(),
        env.VerboseAction("$OBJCOPY -O ihex -R .eeprom $SOURCE $TARGET", "Building $TARGET"),
    )
    # PlatformIO adds upload_flags to UPLOADERFLAGS, and puts upload_command in place of UPLOADCMD.
    env.Replace(
        UPLOADER="avrdude",
        UPLOADERFLAGS=["-p", "$BOARD_MCU", "-c", "$UPLOAD_PROTOCOL", "-b", "$UPLOAD_SPEED", "-D"],
        UPLOADCMD="$UPLOADER $UPLOADERFLAGS -P $UPLOAD_PORT -U flash:w:$SOURCE:i",
    )
    AlwaysBuild(env.Alias("upload", image, env.VerboseAction("$UPLOADCMD", "Uploading $SOURCE")))
    Default(image)
else:
    env.Replace(CC="cc", CXX="c++")
    Default(env.BuildProgram())
