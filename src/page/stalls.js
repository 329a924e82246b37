// The stalls of event loops, as marks along the time axis. A click searches for a stall's function.
import { byId, element } from './dom.js';
import { data } from './profile.js';
import { timeText } from './strip.js';
import { markButton } from './tooltip.js';
import { countText, secondsText } from './units.js';

const MAX_MARKS = 1000;

const stalls = data.stalls.map(([at, length, count, name, place, cause, service, endpoint]) => {
  const labels = new Map(Object.entries({ service, endpoint }));
  return { at, length, count, name, place, cause, labels };
});

function describeStall({ at, length, count, name, place, cause, labels }) {
  return [
    `Event loop blocked for ${secondsText(length / 1e6)}${cause && `, ${cause}`}`,
    place ? `${name} (${place})` : name,
    [timeText(at), ...labels.values()].filter(Boolean).join(' · '),
    ...count > 1 ? [`The longest of ${countText(count)} alike`] : []];
}

function markStall(stall, state) {
  const onclick = () => state.set({ search: stall.name, pick: '' });
  const mark = markButton(describeStall(stall), { onclick });
  mark.style.left = `${100 * Math.max(0, stall.at) / data.end}%`;
  mark.style.width = `${100 * (stall.length + Math.min(0, stall.at)) / data.end}%`;
  return mark;
}

// A stall has only some of the labels, and a choice by another one hides none.
export function showStalls(state, wanted) {
  const chosen = stalls.filter(({ labels }) =>
    wanted.every(([key, value]) => !labels.has(key) || labels.get(key) === value));
  const longest = [...chosen].sort((a, b) => b.length - a.length).slice(0, MAX_MARKS);
  const count = chosen.reduce((sum, stall) => sum + stall.count, 0) || chosen.length;
  const [worst] = longest;
  byId('stall-marks').replaceChildren(
    ...longest.sort((a, b) => a.at - b.at).map(stall => markStall(stall, state)));
  byId('stall-caption').replaceChildren(...[
    data.ticks || data.axis ? '' : timeText(0),
    !worst ? 'No stall here.' :
      `${countText(count)} stall${count === 1 ? '' : 's'} of an event loop, up to ` +
      `${secondsText(worst.length / 1e6)} in ${describeStall(worst)[1]}`,
    data.ticks || data.axis ? '' : timeText(data.end)].map(text => element('span', {}, text)));
}
