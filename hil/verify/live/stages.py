"""The checks of a running device, in order.

A check is a function of a Subject, in a module of its own. It returns at once if it does not apply to the device.
Otherwise it works within `findings.stage`, raises WrongFirmware at a fault, and adds what it cannot see to the gaps.
"""

from phiq.hil.verify.live import boot, bus, centre, node, schedule

WHILE_CONNECTED = (bus.check_bus, node.check_live, centre.check_network, boot.check_boot)
AFTERWARDS = (schedule.check_schedule,)
"""The checks that power up an emulator for themselves."""
