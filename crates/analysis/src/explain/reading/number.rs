//! Numbers as people write them, under either decimal convention.

/// The most significant digits that a quantity has. Longer runs are identifiers.
const MOST_DIGITS: usize = 15;

/// `digits` times ten to the `exponent`. The digits end in no zero, so `96000`, `96,000.00` and
/// `96k` all have the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Number {
    pub digits: u64,
    pub exponent: i32,
    pub(super) mark: Mark,
}

/// What a number's punctuation says about its decimal convention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mark {
    None,
    DecimalPoint,
    DecimalComma,
    /// As in `1.250`: read as a fraction, and perhaps a thousand times that.
    DoubtfulPoint,
    /// As in `1,250`: read as a whole number.
    DoubtfulComma,
}

impl Number {
    /// The number that `text` starts with, and its length. `None` for digits that are no quantity,
    /// such as `007` and `1.2.3`.
    pub(super) fn read(text: &[u8]) -> Option<(Self, usize)> {
        let mut groups = [Group::default(); 8];
        let (mut count, mut at, mut before) = (0, 0, 0);
        while count < groups.len() {
            let length = text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            groups[count] = Group { before, length, end: at + length };
            count += 1;
            let Some((separator, width)) = separator(&text[at + length..]) else { break };
            (before, at) = (separator, at + length + width);
        }
        let groups = &groups[..count];
        let leads = groups[0].length <= 3 && text[0] != b'0';
        let grouping = groups.get(1).map_or(0, |group| group.before);
        let run = groups[1..].iter().take_while(|it| it.before == grouping && leads);
        // Indian grouping has pairs before the last three digits.
        let pairs = run.clone().take_while(|it| it.length == 2 && grouping == b',').count();
        let triples = run.skip(pairs).take_while(|group| group.length == 3).count();
        let whole = if triples == 0 { 1 } else { 1 + pairs + triples };
        let rest = &groups[whole..];
        let fraction = rest.first().filter(|group| match group.before {
            b'.' => whole == 1 || grouping != b'.',
            b',' if whole > 1 => grouping != b',',
            b',' => {
                (group.length <= 2 || text[0] == b'0')
                    && rest.get(1).is_none_or(|it| it.before == b' ')
            }
            _ => false,
        });
        let padded = text[0] == b'0' && groups[0].length > 1;
        if padded
            || rest[usize::from(fraction.is_some())..].first().is_some_and(|it| it.before == b'.')
        {
            return None;
        }
        let mark = match (fraction.map(|group| group.before), whole, grouping) {
            (Some(b'.'), ..) | (None, 3.., b',') => Mark::DecimalPoint,
            (Some(_), ..) | (None, 3.., b'.') => Mark::DecimalComma,
            (None, 2, b'.') => Mark::DoubtfulPoint,
            (None, 2, b',') => Mark::DoubtfulComma,
            _ => Mark::None,
        };
        let end = fraction.unwrap_or(&groups[whole - 1]).end;
        let decimals =
            fraction.map_or(3 * usize::from(mark == Mark::DoubtfulPoint), |it| it.length);
        let (digits, zeros) = significant(&text[..end])?;
        Some((Self { digits, exponent: zeros - decimals as i32, mark }, end))
    }

    /// Settles a doubtful mark by the convention that the rest of its text follows.
    pub(super) fn under(self, convention: Mark) -> Self {
        let shift = match (self.mark, convention) {
            (Mark::DoubtfulPoint, Mark::DecimalComma) => 3,
            (Mark::DoubtfulComma, Mark::DecimalComma) => -3,
            (Mark::DoubtfulPoint, Mark::DecimalPoint) => 0,
            _ => return self,
        };
        Self { mark: convention, ..self.shifted(shift) }
    }

    /// Times ten to the `power`.
    pub fn shifted(self, power: i32) -> Self {
        Self { exponent: self.exponent + power, ..self }
    }

    /// Each number that it may be.
    pub fn readings(self) -> impl Iterator<Item = Self> + Clone {
        [Some(self), (self.mark == Mark::DoubtfulPoint).then(|| self.shifted(3))]
            .into_iter()
            .flatten()
    }

    pub fn may_equal(self, other: Self) -> bool {
        self.digits == other.digits
            && self.readings().any(|ours| other.readings().any(|it| it.exponent == ours.exponent))
    }

    pub fn value(self) -> f64 {
        self.digits as f64 * 10f64.powi(self.exponent)
    }

    /// How unlikely two things are to have this number by chance: 0 for an everyday one, up to 2.
    pub fn rarity(self) -> i32 {
        const EVERYDAY: [f64; 11] = [14., 15., 20., 24., 25., 30., 40., 50., 60., 90., 100.];
        let value = self.value();
        match self.digits {
            1000.. => 2,
            100.. if value >= 1000.0 || self.exponent < 0 => 2,
            10.. if value >= 10_000.0 => 2,
            _ if self.exponent >= 0 && (value <= 12.0 || EVERYDAY.contains(&value)) => 0,
            _ => 1,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Group {
    before: u8,
    length: usize,
    end: usize,
}

/// The separator that `text` starts with, if a digit follows it, and its width. Spaces and
/// apostrophes of every kind count as a space.
fn separator(text: &[u8]) -> Option<(u8, usize)> {
    let (separator, width) = match text {
        [byte @ (b',' | b'.'), ..] => (*byte, 1),
        [b' ' | b'\'', ..] => (b' ', 1),
        [0xc2, 0xa0, ..] => (b' ', 2),
        [0xe2, 0x80, 0x89 | 0x99 | 0xaf, ..] => (b' ', 3),
        _ => return None,
    };
    text.get(width)?.is_ascii_digit().then_some((separator, width))
}

/// The digits of `text` without the zeros at either end, and how many zeros ended them.
fn significant(text: &[u8]) -> Option<(u64, i32)> {
    let (mut digits, mut zeros, mut count) = (0u64, 0, 0);
    for digit in text.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| byte - b'0') {
        count += usize::from(digits > 0 || digit > 0);
        if count > MOST_DIGITS {
            return None;
        }
        if digit > 0 {
            digits = digits * 10u64.pow(zeros + 1) + u64::from(digit);
        }
        zeros = if digit == 0 && digits > 0 { zeros + 1 } else { 0 };
    }
    Some((digits, zeros as i32))
}

/// Calls `found` with the [`Number::digits`] of every number that `text` could hold, and some that
/// it does not. It runs on all content, and lets most of it go unread.
pub fn skim(text: &str, mut found: impl FnMut(u64)) {
    let bytes = text.as_bytes();
    let mut report = |run: &[u8]| significant(run).filter(|it| it.0 > 0).map(|it| found(it.0));
    let mut at = 0;
    while let Some(start) = next_digit(bytes, at) {
        at = start;
        // The digits of an escape such as `\u20ac` belong to no number.
        let escape =
            (2..=5).find(|back| start >= *back && bytes[start - back..].starts_with(b"\\u"));
        if let Some(back) = escape {
            at = start - back + 6;
            continue;
        }
        // A comma or a space may group digits or part two numbers.
        let (mut piece, mut pieces) = (start, 0);
        loop {
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let next = separator(&bytes[at..]);
            if !matches!(next, Some((b'.', _))) {
                report(&bytes[piece..at]);
                if (1..6).contains(&pieces) {
                    report(&bytes[start..at]);
                }
                (piece, pieces) = (at, pieces + 1);
            }
            let Some((_, width)) = next else { break };
            at += width;
        }
    }
}

fn next_digit(bytes: &[u8], from: usize) -> Option<usize> {
    let rest = bytes.get(from..)?;
    // Without an early exit, the compiler tests a block's bytes all at once.
    let has_digit =
        |block: &[u8; 16]| block.iter().fold(false, |any, it| any | it.is_ascii_digit());
    let skipped = 16 * rest.as_chunks().0.iter().take_while(|block| !has_digit(block)).count();
    rest[skipped..].iter().position(u8::is_ascii_digit).map(|at| from + skipped + at)
}
