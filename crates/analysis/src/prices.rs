//! What a model call cost: by the operator's own prices, or else by the genai-prices list.

use std::cell::RefCell;
use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashMap;
use genai_prices::{PriceRequest, Usage, UsageKey};
use tracebaton_model::{Text, Timestamp};

use crate::Rules;
use crate::reconstruct::{Step, Tokens};

/// Listed prices change by date and by time of day, but only on the half hour.
const PERIOD_SECONDS: u64 = 30 * 60;

/// No listed model charges more for each token below this many in a prompt.
const LOWEST_TIER: u64 = 30_000;

/// Model names come from telemetry, so only so many are remembered.
const REMEMBERED: usize = 4096;

/// US dollars for a call, and for each token of uncached input, output, cache read and cache write.
#[derive(Debug, Clone, Copy)]
struct Rates(f64, [f64; 4]);

thread_local! {
    /// Looking a model up in the list costs more than all else that is done with its span.
    static RATES: RefCell<HashMap<(Text, Text, u64), Option<Rates>>> = RefCell::default();
}

/// Decodes the price list, which takes longer than checking a workflow. Otherwise its first use does.
pub fn load_prices() {
    let _ = genai_prices::Calculator::bundled();
}

impl Step<'_> {
    /// In US dollars; `None` if it has no tokens, or its model's price is not known.
    pub(crate) fn cost(&self, rules: &Rules) -> Option<f64> {
        cost(rules, self.model?, self.facts.provider, self.start, self.tokens?)
    }
}

fn cost(
    rules: &Rules,
    model: &str,
    provider: Option<&str>,
    time: Timestamp,
    tokens: Tokens,
) -> Option<f64> {
    if let Some(it) = rules.price(model) {
        let per_million = [
            it.input,
            it.output,
            it.cache_read.unwrap_or(it.input),
            it.cache_write.unwrap_or(it.input),
        ];
        return Some(Rates(0.0, per_million.map(|it| it / 1e6)).apply(tokens));
    }
    let period = time.since(Timestamp::default()).as_secs() / PERIOD_SECONDS;
    let listed = |tokens| listed(model, provider, period, tokens);
    let rates = RATES.with_borrow_mut(|known| {
        if known.len() == REMEMBERED {
            known.clear();
        }
        let key = (model.into(), provider.unwrap_or_default().into(), period);
        *known.entry(key).or_insert_with(|| Rates::measure(listed))
    })?;
    if tokens.input < LOWEST_TIER { Some(rates.apply(tokens)) } else { listed(tokens) }
}

impl Rates {
    fn measure(cost: impl Fn(Tokens) -> Option<f64>) -> Option<Self> {
        const SAMPLE: u64 = 1000;
        let (none, base) = (Tokens::default(), cost(Tokens::default())?);
        let input = Tokens { input: SAMPLE, ..none };
        let rate = |tokens| Some((cost(tokens)? - base) / SAMPLE as f64);
        let (read, write) =
            (Tokens { cache_read: SAMPLE, ..input }, Tokens { cache_write: SAMPLE, ..input });
        Some(Self(
            base,
            [rate(input)?, rate(Tokens { output: SAMPLE, ..none })?, rate(read)?, rate(write)?],
        ))
    }

    fn apply(self, tokens: Tokens) -> f64 {
        let uncached =
            tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
        let counts = [uncached, tokens.output, tokens.cache_read, tokens.cache_write];
        counts.into_iter().zip(self.1).fold(self.0, |sum, (count, rate)| sum + count as f64 * rate)
    }
}

fn listed(model: &str, provider: Option<&str>, period: u64, tokens: Tokens) -> Option<f64> {
    let usage = Usage::from([
        (UsageKey::INPUT_TOKENS, tokens.input as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
        (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write as f64),
    ]);
    let time = UNIX_EPOCH + Duration::from_secs(period * PERIOD_SECONDS);
    let request = || PriceRequest::new(model, &usage).with_timestamp(time);
    // Frameworks put their own name as the provider, and routers put the provider before the model.
    let providers = provider.into_iter().chain(["litellm"]);
    let mut prices = providers.map(|it| genai_prices::calculate(&request().with_provider_id(it)));
    prices.find_map(Result::ok).map(|price| price.total_price)
}
