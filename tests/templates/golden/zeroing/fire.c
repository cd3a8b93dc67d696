/* Made by phiq 0.1.0, optimized for speed. fire.h is the manual. */
#include "fire.h"

#ifdef __AVR__ /* where a plain constant would be copied into RAM */
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ8(address) pgm_read_byte(address)
#define READ16(address) pgm_read_word(address)
#define READ32(address) pgm_read_dword(address)
#else
#define IN_FLASH
#define READ8(address) (*(address))
#define READ16(address) (*(address))
#define READ32(address) (*(address))
#endif

/* Scores by the symbol of heat. */
static const uint8_t fire_table0[2] IN_FLASH = {
    0, 2
};

/* Scores by the symbol of smoke. */
static const uint8_t fire_table1[2] IN_FLASH = {
    0, 2
};

/* For each channel: widest, stuck_below, low, high, level, ratio, reach, floor, ceiling. */
static const uint16_t phiq_site_limits[18] IN_FLASH = {
    80, 20, 250, 350, 300, 0, 30, 18, 980, 80, 20, 250, 350, 300, 1, 30, 18, 980
};

#define ADD(score, points) score = (fire_score_t)(score + (points))

typedef fire_reader_t phiq_reader_t;
typedef fire_writer_t phiq_writer_t;
typedef fire_site_t phiq_site_t;
typedef uint16_t phiq_watched_t;
typedef uint16_t phiq_kept_t;
typedef uint16_t phiq_span_t;
typedef int32_t phiq_wide_t;
typedef uint32_t phiq_product_t;
#define WATCHED 2
#define COLUMNS 9
#define HIGHEST 65535
#define STRETCH 16
#define UNLIKE_SHARE 4
#define MODES 1
#define ENTRY_NUMBERS 2
#define SITE_AT 0
#define RECORD_SIZE 12
#define READ_KEPT READ16
#define LOWEST ((int32_t)0)
#define HAS_RATIOS 1
#define ENTRY(site) (site)->entry
#define SIDES(site, channel) BOTH_SIDES
#define BASELINE(site, input) ((int32_t)(site)->entry[input] + (site)->drifts[input])
#define TRACK UINT32_C(40)
#define PHIQ_SITE_HASH FIRE_HASH
#ifdef __GNUC__ /* which would copy these functions into each caller, at a cost in flash */
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE
#endif

/* Watches a stretch of samples at the site, and judges whether the node may adapt to it. */
enum { AS_LOGGED, READY, TAKING, UNSTEADY, STUCK, NO_CHANNEL = 255 };
enum { LOWER_SIDE = 1, UPPER_SIDE, BOTH_SIDES };
enum { WIDEST, STUCK_BELOW, LOGGED_LOW, LOGGED_HIGH, OWN_COLUMN }; /* the columns of phiq_site_limits */

OUT_OF_LINE static phiq_kept_t phiq_site_limit(uint8_t channel, uint8_t column)
{
    return (phiq_kept_t)READ_KEPT(&phiq_site_limits[channel * COLUMNS + column]);
}

static void phiq_site_start(phiq_site_t *site)
{
    site->status = TAKING;
    site->channel = NO_CHANNEL;
    site->count = 0;
    site->unsaved = 0;
}

/* Widens each channel's range to hold its value. The first sample of a stretch is the whole range. */
static void phiq_site_widen(phiq_site_t *site, const phiq_watched_t *values)
{
    phiq_kept_t *range = site->ranges;
    for (uint8_t channel = 0; channel < WATCHED; channel++, range += 2) {
        const phiq_kept_t value = values[channel];
        if (site->count == 0 || value < range[0]) {
            range[0] = value;
        }
        if (site->count == 0 || value > range[1]) {
            range[1] = value;
        }
    }
}

/* Ends a stretch. The node is then ready, or else it starts another, and its status says why. */
static void phiq_site_judge(phiq_site_t *site)
{
    const phiq_kept_t *range = site->ranges;
    uint8_t unlike = site->head.unlike;
    for (uint8_t channel = 0; channel < WATCHED; channel++, range += 2) {
        const phiq_kept_t low = range[0], high = range[1];
        const phiq_span_t width = (phiq_span_t)((phiq_span_t)high - (phiq_span_t)low);
        const phiq_span_t widest = (phiq_span_t)phiq_site_limit(channel, WIDEST);
        const phiq_kept_t middle = (phiq_kept_t)((phiq_span_t)low + width / 2u);
        const uint8_t wide = width > widest / UNLIKE_SHARE;
        site->channel = channel;
        if (width == 0 && (low < phiq_site_limit(channel, STUCK_BELOW) || low == HIGHEST)) {
            site->status = STUCK;
            return;
        }
        if (width > widest || (wide && SIDES(site, channel) != BOTH_SIDES)) {
            site->status = UNSTEADY;
            return;
        }
        if (unlike == NO_CHANNEL && (wide || middle < phiq_site_limit(channel, LOGGED_LOW) ||
                                     middle > phiq_site_limit(channel, LOGGED_HIGH))) {
            unlike = channel;
        }
    }
    site->status = READY;
    site->head.unlike = unlike;
    site->unsaved = 1;
}

/* Keeps what the node took at its site in two slots, after any calibration. phiq's docs/protocol.md has the layout. */
enum { SITE_VERSION = 3, SITE_GENERATION_AT = SITE_AT + 1, SITE_EARLIER_AT, SITE_UNLIKE_AT, ENTRIES_AT };
enum { KEPT_SIZE = sizeof(phiq_kept_t), ENTRY_SIZE = ENTRY_NUMBERS * KEPT_SIZE };

/* Copies bytes from the slot in use. A number is stored as it is in RAM. */
OUT_OF_LINE static void phiq_site_copy(const phiq_site_t *site, void *to, uint16_t at, uint16_t count)
{
    for (uint8_t *byte = (uint8_t *)to; count > 0; count--) {
        *byte++ = site->read((uint8_t)site->slot, at++);
    }
}

OUT_OF_LINE static uint32_t phiq_site_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
        const uint8_t carry = (uint8_t)crc & 1u;
        crc >>= 1;
        if (carry) {
            crc ^= UINT32_C(0xEDB88320);
        }
    }
    return crc;
}

/* The CRC starts from the design's hash, so another design's record fails as a damaged one does. */
OUT_OF_LINE static uint8_t phiq_site_is_whole(phiq_reader_t read, uint8_t slot)
{
    uint32_t crc = PHIQ_SITE_HASH;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        crc = phiq_site_crc(crc, read(slot, at));
    }
    return crc == 0 && read(slot, SITE_AT) == SITE_VERSION && read(slot, SITE_EARLIER_AT) < MODES;
}

/* Takes the newer whole record, unless the calibration in the slot `calibrated` has changed the codes since. */
static uint8_t phiq_site_load(phiq_site_t *site, phiq_reader_t read, int8_t calibrated)
{
    uint8_t found = 0;
    site->read = read;
    site->slot = calibrated;
    for (uint8_t slot = 0; slot < 2; slot++) {
        if (phiq_site_is_whole(read, slot) && (calibrated < 0 || read(slot, 1) == read((uint8_t)calibrated, 1)) &&
            (!found || (uint8_t)(read(1, SITE_GENERATION_AT) - site->head.generation) < 128u)) {
            site->slot = (int8_t)slot;
            phiq_site_copy(site, &site->head, SITE_AT, sizeof site->head);
            found = 1;
        }
    }
    if (found) {
        phiq_site_copy(site, ENTRY(site), (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE), ENTRY_SIZE);
        site->status = READY;
    }
    return found;
}

/* Returns a byte of the record that is to be saved, other than its CRC. */
static uint8_t phiq_site_byte(const phiq_site_t *site, uint16_t at)
{
    const uint16_t newest = (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE);
    if ((uint16_t)(at - SITE_AT) < sizeof site->head) {
        return ((const uint8_t *)&site->head)[at - SITE_AT];
    }
    if (at < newest) { /* any calibration, and the earlier modes */
        return site->slot < 0 ? 0 : site->read((uint8_t)site->slot, at);
    }
    return at < newest + ENTRY_SIZE ? ((const uint8_t *)ENTRY(site))[at - newest] : 0xFF; /* as a blank EEPROM is */
}

/* Writes the slot that is not in use, from its first byte to its CRC. Until that is whole, the other one stands. */
static uint8_t phiq_site_save(phiq_site_t *site, phiq_writer_t write)
{
    const uint8_t to = site->slot == 0;
    uint32_t crc = PHIQ_SITE_HASH;
    uint8_t word[4];
    site->head.generation++;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        /* Adding a CRC's own low byte shifts it down, so its last four turns give its four bytes. */
        crc = phiq_site_crc(crc, word[at % 4u] = at < RECORD_SIZE - 4 ? phiq_site_byte(site, at) : (uint8_t)crc);
        if (at % 4u == 3) {
            write(to, (uint16_t)(at - 3u), word);
        }
    }
    /* A store that took no writes at all still has an older record, whose generation gives it away. */
    if (phiq_site_is_whole(site->read, to) && site->read(to, SITE_GENERATION_AT) == site->head.generation) {
        site->slot = (int8_t)to;
        site->unsaved = 0;
    } else {
        site->head.generation--;
    }
    return !site->unsaved;
}

/* Takes each input's baseline at the site, and moves its codes to where they would be in the design's log. */
enum { LEVEL = OWN_COLUMN, IS_RATIO, REACH, FLOOR, CEILING };

static void phiq_zero_start(phiq_site_t *site)
{
    phiq_site_start(site);
    site->head.unlike = NO_CHANNEL;
    site->head.earlier = 0;
}

static void phiq_site_as_logged(phiq_site_t *site)
{
    for (uint8_t input = 0; input < WATCHED; input++) {
        site->entry[input] = phiq_site_limit(input, LEVEL);
    }
    site->status = AS_LOGGED;
}

/* Adds a sample to the sums, and returns whether that completes a stretch. */
static uint8_t phiq_zero_add(phiq_site_t *site, const phiq_watched_t *codes)
{
    for (uint8_t input = 0; input < WATCHED; input++) {
        site->sums[input] = (site->count ? site->sums[input] : STRETCH / 2) + ((phiq_wide_t)codes[input] - LOWEST);
    }
    site->count = (uint16_t)(site->count + 1u < STRETCH ? site->count + 1u : 0u);
    return site->count == 0;
}

static phiq_kept_t phiq_zero_mean(const phiq_site_t *site, uint8_t input)
{
    return (phiq_kept_t)(site->sums[input] / STRETCH + LOWEST);
}

static phiq_watched_t phiq_zero_moved(phiq_wide_t code, phiq_wide_t baseline, uint8_t input)
{
    const phiq_wide_t level = phiq_site_limit(input, LEVEL);
    if (HAS_RATIOS && phiq_site_limit(input, IS_RATIO)) {
        const phiq_product_t under = baseline < 1 ? 1u : (phiq_product_t)baseline;
        const phiq_product_t scaled = ((code < 0 ? 0u : (phiq_product_t)code) * (phiq_product_t)level + under / 2u) / under;
        return (phiq_watched_t)(scaled < HIGHEST ? scaled : HIGHEST);
    }
    code += level - baseline;
    return (phiq_watched_t)(code < LOWEST ? LOWEST : code > HIGHEST ? HIGHEST : code);
}

/* Stores a sample's zeroed codes and returns 1, or else returns 0 because the sample went to taking the baselines. */
static uint8_t phiq_zero_step(phiq_site_t *site, const phiq_watched_t *codes, phiq_watched_t *zeroed)
{
    if (site->status <= READY) {
        for (uint8_t input = 0; input < WATCHED; input++) {
            zeroed[input] = phiq_zero_moved(codes[input], BASELINE(site, input), input);
        }
        return 1;
    }
    phiq_site_widen(site, codes);
    if (phiq_zero_add(site, codes)) {
        for (uint8_t input = 0; input < WATCHED; input++) {
            site->entry[input] = phiq_zero_mean(site, input);
            if (site->entry[input] < phiq_site_limit(input, FLOOR) || site->entry[input] > phiq_site_limit(input, CEILING)) {
                site->status = STUCK;
                site->channel = input;
                return 0;
            }
        }
        phiq_site_judge(site);
    }
    return 0;
}

/* Follows drift, but only through an unbroken run of quiet decisions, and never far. So a slow leak still alarms. */
static void phiq_track_start(phiq_site_t *site)
{
    site->quiet = 0;
    for (uint8_t input = 0; input < WATCHED; input++) {
        site->drifts[input] = 0;
    }
}

static void phiq_track_step(phiq_site_t *site, const phiq_watched_t *codes, uint8_t is_quiet)
{
    if (!is_quiet || site->status != READY) {
        site->quiet = 0;
        site->count = 0;
    } else if (++site->quiet > TRACK - STRETCH && phiq_zero_add(site, codes)) {
        site->quiet = 0;
        for (uint8_t input = 0; input < WATCHED; input++) {
            const phiq_wide_t reach = phiq_site_limit(input, REACH);
            const phiq_wide_t drift = site->drifts[input] + (phiq_zero_mean(site, input) - BASELINE(site, input)) / 2;
            site->drifts[input] = drift < -reach ? -reach : drift > reach ? reach : drift;
        }
    }
}

void fire_zero(fire_state_t *state)
{
    phiq_zero_start(&state->site);
    phiq_track_start(&state->site);
}

int8_t fire_load(fire_state_t *state, fire_reader_t read)
{
    (void)phiq_site_load(&state->site, read, -1);
    return state->site.slot;
}

uint8_t fire_save(fire_state_t *state, fire_writer_t write)
{
    return state->site.unsaved && state->site.read && phiq_site_save(&state->site, write);
}

void fire_as_logged(fire_state_t *state)
{
    phiq_site_as_logged(&state->site);
    state->site.unsaved = 0;
    phiq_track_start(&state->site);
}

void fire_quantize(const fire_code_t codes[FIRE_CHANNELS], uint8_t symbols[FIRE_CHANNELS])
{
    fire_code_t code;
    code = codes[FIRE_CH_HEAT];
    if (code < 600) {
        symbols[FIRE_CH_HEAT] = 0;
    } else {
        symbols[FIRE_CH_HEAT] = 1;
    }
    code = codes[FIRE_CH_SMOKE];
    if (code < 300) {
        symbols[FIRE_CH_SMOKE] = 0;
    } else {
        symbols[FIRE_CH_SMOKE] = 1;
    }
}

fire_score_t fire_score(const uint8_t symbols[FIRE_CHANNELS])
{
    fire_score_t score = -3;
    ADD(score, (uint8_t)READ8(&fire_table0[symbols[FIRE_CH_HEAT]]));
    ADD(score, (uint8_t)READ8(&fire_table1[symbols[FIRE_CH_SMOKE]]));
    return score;
}

void fire_init(fire_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < FIRE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->score = 0;
    state->site.read = 0;
    state->site.slot = -1;
    state->site.head.version = SITE_VERSION;
    state->site.head.generation = 0;
    fire_zero(state);
    (void)seed;
}

static uint8_t fire_step_zeroed(fire_state_t *state, const fire_code_t codes[FIRE_CHANNELS])
{
    fire_quantize(codes, state->symbols);
    state->score = fire_score(state->symbols);
    return state->score > 0;
}

uint8_t fire_step(fire_state_t *state, const fire_code_t codes[FIRE_CHANNELS])
{
    fire_code_t zeroed[FIRE_CHANNELS];
    if (!phiq_zero_step(&state->site, codes, zeroed)) {
        return FIRE_ZEROING;
    }
    const uint8_t decision = fire_step_zeroed(state, zeroed);
    phiq_track_step(&state->site, codes, decision == 0);
    return decision;
}
