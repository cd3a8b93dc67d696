/* The slots on an Arduino core. A record is gathered in RAM, saved when its last word comes, and then loaded again,
 * so that what the host reads back is what the flash holds. Each core defines `load` and `save`.
 * Saving one slot must never erase the other, so a core whose slots would share a page has no store. */
#include <Arduino.h>
#include <string.h>

#include "phiq_node.h"

#if defined(ARDUINO_ARCH_ESP32) /* two keys in the NVS partition */
#include <Preferences.h>

static const char *const keys[] = {"slot0", "slot1"};

static void load(uint8_t slot, uint8_t *record)
{
    Preferences stored;
    if (stored.begin("phiq") && stored.isKey(keys[slot])) {
        stored.getBytes(keys[slot], record, PHIQ_RECORD_SIZE);
    }
    stored.end();
}

static void save(uint8_t slot, const uint8_t *record)
{
    Preferences stored;
    if (stored.begin("phiq")) {
        stored.putBytes(keys[slot], record, PHIQ_RECORD_SIZE);
    }
    stored.end();
}

#elif defined(ARDUINO_ARCH_MBED) /* the last two sectors of flash */
#include <mbed.h>

static mbed::FlashIAP flash;

static uint32_t place(uint8_t slot)
{
    static const int started = flash.init();
    const uint32_t end = flash.get_flash_start() + flash.get_flash_size();
    (void)started;
    return end - (2u - slot) * flash.get_sector_size(end - 1);
}

static void load(uint8_t slot, uint8_t *record)
{
    memcpy(record, reinterpret_cast<const void *>(place(slot)), PHIQ_RECORD_SIZE);
}

static void save(uint8_t slot, const uint8_t *record)
{
    static_assert(PHIQ_RECORD_SIZE <= 4096, "a calibration of this design does not fit a sector");
    const uint32_t at = place(slot);
    if (flash.erase(at, flash.get_sector_size(at)) == 0) {
        flash.program(record, at, PHIQ_RECORD_SIZE);
    }
}

#elif defined(ARDUINO_ARCH_NRF5) /* the last two pages of flash. A running SoftDevice forbids this */

static uint32_t place(uint8_t slot)
{
    return (NRF_FICR->CODESIZE - 2u + slot) * NRF_FICR->CODEPAGESIZE;
}

static void set_mode(uint32_t mode)
{
    while (!NRF_NVMC->READY) {
    }
    NRF_NVMC->CONFIG = mode;
}

static void load(uint8_t slot, uint8_t *record)
{
    memcpy(record, reinterpret_cast<const void *>(place(slot)), PHIQ_RECORD_SIZE);
}

static void save(uint8_t slot, const uint8_t *record)
{
    static_assert(PHIQ_RECORD_SIZE <= 1024, "a calibration of this design does not fit a page");
    set_mode(NVMC_CONFIG_WEN_Een);
    NRF_NVMC->ERASEPAGE = place(slot);
    for (uint16_t at = 0; at < PHIQ_RECORD_SIZE; at += 4) {
        set_mode(NVMC_CONFIG_WEN_Wen);
        *reinterpret_cast<volatile uint32_t *>(place(slot) + at) = phiq_get(record + at, 4);
    }
    set_mode(NVMC_CONFIG_WEN_Ren);
}

#elif defined(ARDUINO_ARCH_SAMD) /* the end of flash */

#ifdef __SAMD51__
static const uint32_t ERASED_BYTES = NVMCTRL_BLOCK_SIZE, ERASE = NVMCTRL_CTRLB_CMD_EB;
static const uint32_t CLEAR_BUFFER = NVMCTRL_CTRLB_CMD_PBC, WRITE_BUFFER = NVMCTRL_CTRLB_CMD_WP;

static void command(uint32_t code, uint32_t address)
{
    NVMCTRL->ADDR.reg = address;
    NVMCTRL->CTRLB.reg = NVMCTRL_CTRLB_CMDEX_KEY | code;
    while (!NVMCTRL->STATUS.bit.READY) {
    }
}
#else
static const uint32_t ERASED_BYTES = NVMCTRL_ROW_SIZE, ERASE = NVMCTRL_CTRLA_CMD_ER;
static const uint32_t CLEAR_BUFFER = NVMCTRL_CTRLA_CMD_PBC, WRITE_BUFFER = NVMCTRL_CTRLA_CMD_WP;

static void command(uint32_t code, uint32_t address)
{
    NVMCTRL->ADDR.reg = address / 2; /* it counts 16-bit words */
    NVMCTRL->CTRLA.reg = NVMCTRL_CTRLA_CMDEX_KEY | code;
    while (!NVMCTRL->INTFLAG.bit.READY) {
    }
}
#endif

static const uint32_t SLOT_BYTES = (PHIQ_RECORD_SIZE + ERASED_BYTES - 1) / ERASED_BYTES * ERASED_BYTES;

static uint32_t place(uint8_t slot)
{
    return NVMCTRL->PARAM.bit.NVMP * FLASH_PAGE_SIZE - (2u - slot) * SLOT_BYTES;
}

static void load(uint8_t slot, uint8_t *record)
{
    memcpy(record, reinterpret_cast<const void *>(place(slot)), PHIQ_RECORD_SIZE);
}

static void save(uint8_t slot, const uint8_t *record)
{
#ifdef __SAMD51__ /* no cache may hold the old record, and a page is written only on command */
    const uint16_t control = NVMCTRL->CTRLA.reg;
    const uint32_t cached = CMCC->SR.bit.CSTS;
    NVMCTRL->CTRLA.reg = (control & ~NVMCTRL_CTRLA_WMODE_Msk) | NVMCTRL_CTRLA_CACHEDIS0 | NVMCTRL_CTRLA_CACHEDIS1;
    CMCC->CTRL.reg = 0;
    while (CMCC->SR.bit.CSTS) {
    }
#else
    NVMCTRL->CTRLB.bit.MANW = 1;
#endif
    for (uint32_t page = 0; page < PHIQ_RECORD_SIZE; page += FLASH_PAGE_SIZE) {
        const uint32_t address = place(slot) + page;
        if (page % ERASED_BYTES == 0) {
            command(ERASE, address);
        }
        command(CLEAR_BUFFER, address);
        for (uint32_t at = 0; at < FLASH_PAGE_SIZE; at += 4) {
            const uint32_t word = page + at < PHIQ_RECORD_SIZE ? phiq_get(record + page + at, 4) : UINT32_MAX;
            *reinterpret_cast<volatile uint32_t *>(address + at) = word;
        }
        __DSB();
        command(WRITE_BUFFER, address);
    }
#ifdef __SAMD51__
    NVMCTRL->CTRLA.reg = control;
    CMCC->MAINT0.reg = CMCC_MAINT0_INVALL;
    CMCC->CTRL.reg = cached;
#else
    command(NVMCTRL_CTRLA_CMD_INVALL, place(slot));
#endif
}

#elif defined(ARDUINO_ARCH_STM32) /* the start and the middle of the EEPROM of an STM32L0 or L1 */
#include <EEPROM.h>

#ifndef DATA_EEPROM_BASE
#error "This STM32 has no true EEPROM, so a power cut could lose both slots. Generate without --calibration"
#endif

static uint32_t place(uint8_t slot)
{
    static_assert(PHIQ_RECORD_SIZE <= (E2END + 1) / 2, "a calibration of this design does not fit half the EEPROM");
    return slot * ((E2END + 1) / 2);
}

static void load(uint8_t slot, uint8_t *record)
{
    for (uint16_t i = 0; i < PHIQ_RECORD_SIZE; i++) {
        record[i] = eeprom_read_byte(place(slot) + i);
    }
}

static void save(uint8_t slot, const uint8_t *record)
{
    for (uint16_t i = 0; i < PHIQ_RECORD_SIZE; i++) {
        eeprom_write_byte(place(slot) + i, record[i]);
    }
}

#else
#error "phiq has no store for this Arduino core. Generate without --calibration, and each unit gets its own build"
#endif

static uint8_t records[2][PHIQ_RECORD_SIZE];
static bool loaded[2];

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    if (!loaded[slot]) {
        memset(records[slot], 0xFF, PHIQ_RECORD_SIZE);
        load(slot, records[slot]);
        loaded[slot] = true;
    }
    return records[slot][offset];
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    memcpy(&records[slot][offset], word, 4);
    loaded[slot] = false; /* so a record that never got its last word is never taken for a stored one */
    if (offset + 4u == PHIQ_RECORD_SIZE) {
        save(slot, records[slot]);
    }
}
