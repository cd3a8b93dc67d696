"""The board table. A new board is one entry here, its pins, and one file in ports/."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from phiq.core.errors import InputError
from phiq.firmware.boards import pins
from phiq.firmware.boards.own_sensors import OwnSensors
from phiq.firmware.boards.pins import Pins


class Currents(NamedTuple):
    """The microcontroller's typical currents at the board's clock."""

    awake_ma: float
    idle_ma: float
    asleep_ua: float


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    platform: str
    """PlatformIO's official platform for the board."""
    pins: Pins
    port: tuple[str, ...]
    """The board's source files in ports/."""
    beside: tuple[str, ...] = ()
    """The files in ports/ that are copied beside platformio.ini."""
    board_id: str = ""
    """The board's id on the official platform. Only the host has none."""
    framework: str = ""
    mcu: str = ""
    clock_hz: int = 0
    emulator: Literal["host", "simavr", "qemu"] | None = None
    qemu: tuple[str, str] = ("", "")
    """QEMU's names for the architecture and the machine."""
    compiler: str = ""
    """The C compiler's name on PATH. The other tools have the same prefix."""
    packages: str = ""
    """The Debian packages that hold that compiler."""
    machine_flags: tuple[str, ...] = ()
    """What the official platform would pass to compiler and linker for this chip."""
    defines: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """Further lines of platformio.ini."""
    origins: tuple[int, int] | None = None
    """Where flash and RAM start, if the compiler brings no linker script."""
    baud: int = 115200
    dtr: bool = True
    rts: bool = True
    """Whether DTR and RTS are asserted while the serial port is open."""
    flash_bytes: int = 0
    """Room for the program, less any bootloader. 0 if phiq does not know."""
    ram_bytes: int = 0
    upload_protocol: str = ""
    """avrdude's name for the upload protocol. Boards with none are flashed by the official platform's tools."""
    upload_baud: int = 0
    store: Literal["eeprom", "flash", "file", "none"] = "none"
    """The kind of memory in which a unit keeps its calibration and its site."""
    store_source: str = "store_none.c"
    """The store's source file in stores/."""
    slot_bytes: int = 0
    sleep_source: str = ""
    """The source file in ports/ for --low-power, if the board has one."""
    i2c_source: str = ""
    """The I2C driver in ports/, if the board has one."""
    button_source: str = ""
    """The source file in ports/ that reads a pin, if the board has one."""
    i2c_byte_cycles: int = 70
    """The CPU cycles that the I2C driver adds to each byte on the bus."""
    sensors: OwnSensors = field(default_factory=OwnSensors)
    currents: Currents | None = None
    arduino_variant: str = ""
    """The name of the board's pin map in the Arduino AVR core, if it has one."""

    @property
    def is_chip(self) -> bool:
        return bool(self.board_id)

    @property
    def emulates_store(self) -> bool:
        """Whether the emulator can keep a calibration. QEMU has no flash controller for the STM32s."""
        return self.emulator is not None and self.store != "none" and not self.mcu.startswith("stm32")

    @property
    def listen_ms(self) -> int:
        """How long a low-power node waits for a host after a reset. A core's own USB takes seconds to come back."""
        return 5000 if self.framework else 1000

    @property
    def environment(self) -> str:
        return self.name.replace(".", "_")


_UNO = Board(
    name="uno",
    title="Arduino Uno",
    platform="atmelavr",
    board_id="uno",
    pins=pins.UNO,
    port=("avr.c",),
    mcu="atmega328p",
    clock_hz=16_000_000,
    emulator="simavr",
    compiler="avr-gcc",
    packages="gcc-avr avr-libc",
    machine_flags=("-mmcu=atmega328p",),
    flash_bytes=32256,
    ram_bytes=2048,
    upload_protocol="arduino",
    upload_baud=115200,
    store="eeprom",
    store_source="store_eeprom.c",
    slot_bytes=512,
    sleep_source="avr_sleep.c",
    i2c_source="avr_i2c.c",
    button_source="avr_button.c",
    currents=Currents(10.4, 2.4, 4.2),
    arduino_variant="standard",
)
_STM32F100 = Board(
    name="stm32f100",
    title="STM32VLDISCOVERY",
    platform="ststm32",
    board_id="disco_f100rb",
    pins=pins.STM32F100,
    port=("stm32.c", "bare.c", "phiq_bare.h"),
    mcu="stm32f100rb",
    clock_hz=8_000_000,
    emulator="qemu",
    qemu=("arm", "stm32vldiscovery"),
    compiler="arm-none-eabi-gcc",
    packages="gcc-arm-none-eabi",
    machine_flags=("-mcpu=cortex-m3", "-mthumb"),
    origins=(0x08000000, 0x20000000),
    flash_bytes=126 << 10,  # the last two pages hold calibration
    ram_bytes=8 << 10,
    store="flash",
    store_source="store_stm32.c",
    slot_bytes=1024,
    button_source="stm32_button.c",
)
BOARDS = {
    board.name: board
    for board in (
        Board(
            name="host",
            title="This computer",
            platform="native",
            pins=pins.HOST,
            port=("host.c",),
            mcu="host",
            emulator="host",
            compiler="cc",
            packages="gcc",
            store="file",
            store_source="store_file.c",
            slot_bytes=65535,
            sleep_source="host_sleep.c",
            i2c_source="host_i2c.c",
            button_source="host_button.c",
        ),
        _UNO,
        replace(
            _UNO,
            name="mega",
            title="Arduino Mega 2560",
            board_id="megaatmega2560",
            pins=pins.MEGA,
            mcu="atmega2560",
            machine_flags=("-mmcu=atmega2560",),
            flash_bytes=253952,
            ram_bytes=8 << 10,
            upload_protocol="wiring",
            slot_bytes=2048,
            currents=Currents(20, 5.4, 5),
            arduino_variant="mega",
        ),
        replace(
            _UNO,
            name="iris",
            title="MEMSIC IRIS",
            board_id="ATmega1281",
            pins=pins.IRIS,
            mcu="atmega1281",
            clock_hz=7_372_800,
            machine_flags=("-mmcu=atmega1281",),
            settings=(
                "; For a MIB510 or MIB520 programming board. Erasing the chip clears EEPROM, unless EESAVE is set.",
                "upload_protocol = mib510",
                "upload_flags = -e",
            ),
            baud=57600,
            flash_bytes=128 << 10,
            ram_bytes=8 << 10,
            upload_protocol="mib510",
            slot_bytes=2048,
            currents=Currents(5.9, 1.3, 5),
            arduino_variant="",
        ),
        replace(
            _STM32F100,
            name="microbit",
            title="BBC micro:bit v1",
            platform="nordicnrf51",
            board_id="bbcmicrobit",
            pins=pins.MICROBIT,
            port=("nrf51.c", "bare.c", "phiq_bare.h"),
            mcu="nrf51822",
            clock_hz=16_000_000,
            qemu=("arm", "microbit"),
            machine_flags=("-mcpu=cortex-m0", "-mthumb"),
            origins=(0, 0x20000000),
            flash_bytes=254 << 10,
            store_source="store_flash.c",
            sleep_source="nrf51_sleep.c",
            i2c_source="nrf51_i2c.c",
            button_source="nrf51_button.c",
            i2c_byte_cycles=450,  # mostly the pause that an anomaly of the chip needs
            currents=Currents(5, 1, 4),
            ram_bytes=16 << 10,
        ),
        _STM32F100,
        replace(
            _STM32F100,
            name="stm32f405",
            title="Netduino Plus 2",
            board_id="netduino2plus",
            pins=pins.STM32F405,
            mcu="stm32f405rg",
            clock_hz=16_000_000,
            qemu=("arm", "netduinoplus2"),
            machine_flags=("-mcpu=cortex-m4", "-mthumb"),
            defines=("-DPHIQ_STM32F4",),
            flash_bytes=768 << 10,  # the last two sectors hold calibration
            ram_bytes=128 << 10,
        ),
        Board(
            name="hifive1",
            title="SiFive HiFive1",
            platform="sifive",
            board_id="hifive1",
            pins=pins.HIFIVE1,
            port=("fe310.c", "bare.c", "phiq_bare.h"),
            beside=("openocd.cfg",),
            button_source="fe310_button.c",
            mcu="fe310",
            clock_hz=16_000_000,
            emulator="qemu",
            qemu=("riscv32", "sifive_e"),
            compiler="riscv64-unknown-elf-gcc",
            packages="gcc-riscv64-unknown-elf",
            machine_flags=("-march=rv32imac", "-mabi=ilp32", "-misa-spec=2.2"),
            settings=(
                "; The platform's own command needs a file from a framework, and leaves the chip halted.",
                "upload_protocol = custom",
                'upload_command = openocd -f openocd.cfg -c "program {$SOURCE} verify; resume 0x20400000; shutdown"',
            ),
            origins=(0x20400000, 0x80000000),
            flash_bytes=12 << 20,
            ram_bytes=16 << 10,
        ),
    )
}


def find_board(name: str) -> Board:
    if (board := BOARDS.get(name.strip().lower())) is None:
        raise InputError(
            f"there is no board called {name!r}; choose one of {', '.join(BOARDS)}, "
            "or add --framework arduino for any of PlatformIO's boards"
        )
    return board
