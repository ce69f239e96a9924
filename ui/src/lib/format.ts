const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const DOLLARS = { style: "currency", currency: "USD" } as const;
const CENTS = new Intl.NumberFormat("en", DOLLARS);
const FRACTIONS = new Intl.NumberFormat("en", { ...DOLLARS, maximumSignificantDigits: 2 });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const count = (value: number) => WHOLE.format(value);

export const compact = (value: number) => (value < 10_000 ? count(value) : COMPACT.format(value));

export const plural = (value: number, noun: string) =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const dollars = (value: number) =>
  (value > 0 && value < 0.1 ? FRACTIONS : CENTS).format(value);

export const dateTime = (time: string | number) => DATE_TIME.format(new Date(time));

/** Milliseconds since 1970, with the fraction that `Date` would drop. */
export function instant(time: string): number {
  const finer = /\.\d{3}(\d+)/.exec(time)?.[1];
  return Date.parse(time) + (finer ? Number(`0.${finer}`) : 0);
}

export function duration(ms: number): string {
  if (ms <= 0) return "0 ms";
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${THREE_DIGITS.format(ms)} ms`;
  if (ms < MINUTE) return `${THREE_DIGITS.format(ms / 1000)} s`;
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min ${Math.floor((ms % MINUTE) / 1000)} s`;
  if (ms < DAY) return `${Math.floor(ms / HOUR)} h ${Math.floor((ms % HOUR) / MINUTE)} min`;
  return `${THREE_DIGITS.format(ms / DAY)} d`;
}

/** A time since some start, precise enough to tell it from one `apart` milliseconds later. */
export function elapsed(ms: number, apart: number): string {
  if (ms < 1000 || apart > ms / 100) return duration(ms);
  const seconds = `${((ms % MINUTE) / 1000).toFixed(3)} s`;
  return ms < MINUTE ? seconds : `${Math.floor(ms / MINUTE)} min ${seconds}`;
}

export const between = (from: string, to: string) => duration(instant(to) - instant(from));

export function ago(time: string): string {
  const age = Date.now() - Date.parse(time);
  if (age < -MINUTE || age > 7 * DAY) return DATE.format(new Date(time));
  if (age < MINUTE) return "just now";
  if (age < HOUR) return `${Math.floor(age / MINUTE)} min ago`;
  return age < DAY ? `${Math.floor(age / HOUR)} h ago` : `${Math.floor(age / DAY)} d ago`;
}

/** `input-required` or `meaning_changed`, as words. */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll(/[-_]/g, " ");
}
