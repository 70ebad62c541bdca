// Draws each video's events, in its list and on its timeline. Text only ever becomes textContent.
const timelines = JSON.parse(document.getElementById("shown").textContent);
const rowTemplate = document.getElementById("event").content.firstElementChild;
const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function printable(text) {
  const spelt = (letter) => {
    const code = letter.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  };
  return text.replace(/[\t\r\n]+/g, " ").replace(CONTROL, spelt);
}

function clock(seconds) {
  const tenths = Math.round(Math.max(seconds, 0) * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${`${minutes}`.padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function mark(element, event, index) {
  Object.assign(element.dataset, { start: event.start, end: event.end, index });
  element.classList.add(`hue${index % 6}`);
  element.classList.toggle("checked", Boolean(event.checked));
}

function rowOf(timeline, event, index) {
  const row = rowTemplate.cloneNode(true);
  const set = (selector, text) => { row.querySelector(selector).textContent = printable(text); };
  mark(row.firstElementChild, event, index);
  set(".number", `${timeline.ranks[index] ?? index + 1}`);
  set(".times", `${clock(event.start)} – ${clock(event.end)}`);
  set(".score", event.checked ? "✓ checked" : `score ${event.score.toFixed(2)}`);
  set(".sentence", event.sentence);
  for (const kind of ["speech", "screen", "matched"]) {
    const text = event.matched && kind !== "matched" ? "" : event[kind]?.replaceAll("\n", " · ");
    if (text) set(`.${kind}`, text); else row.querySelector(`.${kind}`).remove();
  }
  const picture = timeline.pictures[event.picture];
  if (picture) row.querySelector("img").src = `data:image/jpeg;base64,${picture}`;
  else row.querySelector("img").remove();
  return row;
}

function place(bar, start, end, duration) {
  const [left, right] = [start, end].map((time) => 100 * Math.min(Math.max(time / duration, 0), 1));
  bar.style.left = `${Math.min(left, right)}%`;
  bar.style.width = `${Math.abs(right - left)}%`;
}

function draw(timeline) {
  const { section, events, duration } = timeline;
  const [list, bars] = [new DocumentFragment(), new DocumentFragment()];
  const laneEnds = [];
  events.forEach((event, index) => {
    const bar = document.createElement("button");
    const free = laneEnds.findIndex((end) => end <= event.start);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = event.end;
    Object.assign(bar, { className: "bar", tabIndex: -1, ariaHidden: "true" });
    mark(bar, event, index);
    place(bar, event.start, event.end, duration);
    bar.style.setProperty("--lane", lane);
    bar.title = `${clock(event.start)} – ${clock(event.end)}  ${printable(event.sentence)}`;
    const label = bar.appendChild(document.createElement("span"));
    label.appendChild(document.createElement("b")).textContent = timeline.ranks[index] ?? index + 1;
    label.append(` ${printable(event.sentence)}`);
    bars.append(bar);
    list.append(rowOf(timeline, event, index));
  });
  section.querySelector("ol.predictions").replaceChildren(list);
  section.querySelector(".none").hidden = events.length > 0;
  const track = section.querySelector(".row.predictions .track");
  track.style.setProperty("--lanes", laneEnds.length || 1);
  track.replaceChildren(bars);
}

timelines.forEach((timeline, index) => {
  timeline.section = sections[index];
  timeline.duration = Number(timeline.section.dataset.duration);
  // Pictures stay apart, so that edits are small enough to be kept.
  timeline.pictures = timeline.events.map((event) => event.picture);
  timeline.events.forEach((event, number) => { event.picture = number; });
  draw(timeline);
});
