// Numbers as text.

const kWhole = new Intl.NumberFormat('en-US');
const kThreeDigits = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 3});

const countText = (count) => kWhole.format(count);
const numberText = (value) => kThreeDigits.format(value);
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? '' : 's'}`;
const speedText = (speed) => `${speed.toFixed(2)}×`;
const percentText = (share) => `${Math.round(100 * share)}%`;

function timeText(us) {
  const [value, unit] = us < 999.5 ? [us, 'µs'] : [us / 1000, 'ms'];
  return `${value < 999.5 ? value.toPrecision(3) : numberText(value)} ${unit}`;
}

function durationText(seconds) {
  if (seconds < 120) return `${numberText(seconds)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// Math.min(...values) overflows the stack on a long list.
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
