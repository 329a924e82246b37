// Reads colours from the style sheets, for canvases and swatches.
import { element } from './dom.js';

const fills = new Map();
const CHANGE_STEPS = 5;

// One of the classes of palette.css.
export function paletteColour(name) {
  if (!fills.has(name)) {
    const probe = document.body.appendChild(element('span', { className: name }));
    fills.set(name, getComputedStyle(probe).fill);
    probe.remove();
  }
  return fills.get(name);
}

export function categoryColour(category) {
  return paletteColour(`c${category}`);
}

// Grey if nothing changed, and at full strength once a value has doubled or halved.
export function changeColour(before, after) {
  const change = Math.min(1, 2 * Math.abs(after - before) / Math.max(before, after)) || 0;
  const strength = Math.round(change * CHANGE_STEPS) / CHANGE_STEPS;
  const [from, to] = ['same', after > before ? 'more' : 'less']
    .map(name => paletteColour(name).match(/\d+/g).map(Number));
  return `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * strength))})`;
}

export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function swatch(colour) {
  const made = element('span', { className: 'swatch' });
  made.style.background = colour;
  return made;
}
