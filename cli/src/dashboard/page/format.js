// @ts-check
// Numbers and times, as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const time = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { weekday: "short" });

/** @type {(count: number) => string} */
export const number = (count) => whole.format(count);

/** @type {(count: number) => string} */
export const shortNumber = (count) => compact.format(count).replace("K", "k");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * It is rounded down, so that 100% means all.
 * @type {(part: number, of: number) => string}
 */
export const share = (part, of) => `${Math.floor((100 * part) / Math.max(of, 1))}%`;

/** @type {(at: number) => string} */
export const clock = (at) => time.format(at * 1000);

/** @type {(at: number) => string} */
export const weekday = (at) => day.format(at * 1000);

/**
 * A time within a range of `span` seconds, with its day if the time alone could mean two.
 * @type {(at: number, span: number) => string}
 */
export const moment = (at, span) => (span < 86400 ? clock(at) : `${weekday(at)} ${clock(at)}`);

/**
 * It has units, since 14:59 would pass for a time of day.
 * @type {(seconds: number) => string}
 */
export function countdown(seconds) {
  const left = Math.max(0, Math.ceil(seconds));
  const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
  /** @type {(part: number) => string} */
  const padded = (part) => String(part).padStart(2, "0");
  if (hours) return `${hours}h\u00a0${padded(minutes)}m`;
  return minutes ? `${minutes}m\u00a0${padded(left % 60)}s` : `${left}s`;
}

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.max(0, Math.round(seconds))}\u00a0s`;
  if (minutes < 60) return `${minutes}\u00a0min`;
  return `${number(Math.floor(minutes / 60))}\u00a0h${minutes % 60 ? ` ${minutes % 60}\u00a0min` : ""}`;
}

/**
 * As in "the last hour" or "the last 7 days".
 * @type {(seconds: number) => string}
 */
export function period(seconds) {
  const [count, unit] =
    seconds > 86400 ? [seconds / 86400, "day"]
    : seconds >= 3600 ? [seconds / 3600, "hour"]
    : seconds >= 60 ? [seconds / 60, "minute"]
    : [seconds, "second"];
  return count === 1 ? unit : counted(count, unit);
}

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  return `${number(bytes / 1024 ** power)}\u00a0${["B", "KiB", "MiB", "GiB"][power]}`;
}
