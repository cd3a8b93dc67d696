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
