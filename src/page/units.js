// How amounts, shares and times read.

const SECONDS = new Map([
  ['nanoseconds', 1e-9], ['microseconds', 1e-6], ['milliseconds', 1e-3], ['seconds', 1]]);
const MS_PER_DAY = 86400e3;
const TIME_STEPS = [[3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs'], [1e-9, 'ns']];
const BYTE_STEPS = [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [1024, 'KiB'], [1, 'B']];

function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

function inSteps(value, steps) {
  const [size, name] = steps.find(step => value >= step[0]) || steps[steps.length - 1];
  return `${name === 'B' ? Math.round(value) : threeDigits(value / size)} ${name}`;
}

export function secondsText(seconds) {
  if (seconds >= 60 && seconds < 600) return `${threeDigits(seconds)} s`;
  return seconds ? inSteps(seconds, TIME_STEPS) : '0';
}

export function countText(count) {
  return Math.round(count).toLocaleString('en-US');
}

export function amountText(value, { unit, scale, decimals }) {
  if (decimals) return (value * scale).toFixed(decimals);
  if (SECONDS.has(unit)) return secondsText(value * SECONDS.get(unit));
  if (unit === 'bytes') return inSteps(value, BYTE_STEPS);
  return countText(value);
}

// For running text, where no column's heading gives the unit.
export function quantityText(value, measure) {
  const { unit } = measure;
  const isSaid = SECONDS.has(unit) || ['bytes', 'count', ''].includes(unit);
  return amountText(value, measure) + (isSaid ? '' : unit === '%' ? unit : ` ${unit}`);
}

export function changeText(change, measure, write = amountText) {
  return (change > 0 ? '+' : change < 0 ? '−' : '') + write(Math.abs(change), measure);
}

export function shareText(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

export function growthText(before, after) {
  if (before === after) return 'no change';
  if (!before || !after) return after ? 'new' : 'gone';
  return (after > before ? '+' : '−') + shareText(Math.abs(after - before), before);
}

// As profile_busy_unit(). ddtrace's name for CPU time is cpu-time.
const BUSY_UNITS = new Map([
  ['cpu', 'cores'], ['cpu-time', 'cores'], ['gil', 'cores'], ['await', 'tasks']]);

export function rateText(value, seconds, measure) {
  if (!SECONDS.has(measure.unit)) return `${quantityText(value / seconds, measure)}/s`;
  const busy = value * SECONDS.get(measure.unit) / seconds;
  return `${busy.toFixed(2)} ${BUSY_UNITS.get(measure.type) ?? 'threads'}`;
}

// In UTC, so that everyone who opens the page reads the same times.
export function dateText(unixMs) {
  return `${new Date(unixMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

export function clockText(unixMs, withFraction) {
  return new Date(unixMs % MS_PER_DAY).toISOString().slice(11, withFraction ? 23 : 19);
}
