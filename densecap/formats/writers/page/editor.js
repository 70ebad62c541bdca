// Reviewing and correcting. An edit replaces a video's list of events, so undo keeps the old list.
const byId = (id) => document.getElementById(id);
const [tools, typed, doubtful] = ["tools", "typed", "doubtful"].map(byId);
const STORAGE_KEY = `densecap ${document.body.dataset.key}`;
const SHORTEST_SECONDS = 0.1;
const undone = [];
let edits = { version: 1, unsaved: false, videos: {} };
let chosen = null; // { timeline, index }

const say = (message) => { byId("status").textContent = message; };
const chosenEvent = () => chosen.timeline.events[chosen.index];
const modelsSentence = (event) => event.original ?? (event.added ? undefined : event.sentence || undefined);
const now = ({ section }) => Math.round(1000 * (section.time ?? 0)) / 1000;
const rowAt = ({ timeline, index }) => timeline.section.querySelector("ol.predictions").children[index];

function remember() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(edits));
  } catch {
    say("This browser keeps no edits over a reload. Save before you leave.");
  }
  const all = timelines.flatMap(({ events }) => events);
  byId("progress").textContent = `${all.filter((e) => e.checked).length} of ${all.length} checked`
    + (edits.unsaved ? ", not saved" : "");
}

function show(timeline, events, index) {
  choose(null);
  timeline.events = edits.videos[timelines.indexOf(timeline)] = events;
  edits.unsaved = true;
  redraw(timeline);
  remember();
  if (events.length) choose({ timeline, index: Math.min(index, events.length - 1) });
}

// Puts `fresh` in place of `count` events from the chosen one on, and chooses the first of them.
function change(message, fresh, count = 1, { timeline, index } = chosen) {
  undone.push({ timeline, events: timeline.events, index });
  const marked = fresh.map((event) => ({ ...event, checked: true }));
  const events = timeline.events.toSpliced(index, count, ...marked);
  events.sort((one, other) => one.start - other.start);
  say(message);
  show(timeline, events, marked.length ? events.indexOf(marked[0]) : index);
}

function choose(next) {
  if (chosen) rowAt(chosen)?.classList.remove("chosen");
  for (const handle of document.querySelectorAll(".handle")) handle.remove();
  document.body.append(tools);
  tools.hidden = !next;
  chosen = next;
  if (!next) return;
  const row = rowAt(next);
  row.classList.add("chosen");
  row.append(tools);
  typed.value = chosenEvent().sentence;
  byId("alternatives").replaceChildren(...(chosenEvent().alternatives ?? []).slice(0, 9).map(offer));
  for (const edge of ["start", "end"]) addHandle(edge);
  row.firstElementChild.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function offer(sentence, number) {
  const button = document.createElement("button");
  button.appendChild(document.createElement("kbd")).textContent = number + 1;
  button.append(` ${printable(sentence)}`);
  button.addEventListener("click", () => reword(sentence));
  return button;
}

function reword(text) {
  const event = chosenEvent();
  const sentence = text.replace(/\s+/g, " ").trim();
  if (sentence === event.sentence.replace(/\s+/g, " ").trim()) return;
  const first = modelsSentence(event);
  const alternatives = event.alternatives?.map((one) => (one === text ? event.sentence : one));
  const original = first === sentence ? undefined : first;
  change("Sentence changed.", [{ ...event, sentence, original, alternatives }]);
}

// A neighbour that meets the event at this edge goes on meeting it.
function moveEdge(edge, seconds) {
  const { timeline, index } = chosen;
  const [event, step, far] = [chosenEvent(), edge === "start" ? -1 : 1, edge === "start" ? "end" : "start"];
  const next = timeline.events[index + step];
  const meets = next && Math.abs(next[far] - event[edge]) < 0.002;
  const fits = (other, sign) => sign * (seconds - other) >= SHORTEST_SECONDS;
  if (!fits(event[far], step) || (meets && !fits(next[edge], -step))) {
    choose(chosen);
    return say("That would leave an event without length.");
  }
  undone.push({ timeline, events: timeline.events, index });
  let events = timeline.events.with(index, { ...event, [edge]: seconds, checked: true });
  if (meets) events = events.with(index + step, { ...next, [far]: seconds });
  const moved = events[index];
  events.sort((one, other) => one.start - other.start);
  say(`The ${edge} is now at ${clock(seconds)}.`);
  show(timeline, events, events.indexOf(moved));
}

function addHandle(edge) {
  const { section, duration } = chosen.timeline;
  const track = section.querySelector(".row.predictions .track");
  const bar = track.children[chosen.index];
  const handle = track.appendChild(document.createElement("span"));
  const put = (seconds) => { handle.style.left = `${100 * Math.min(seconds / duration, 1)}%`; };
  const timeAt = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    return Math.round(100 * duration * Math.min(Math.max((clientX - left) / width, 0), 1)) / 100;
  };
  Object.assign(handle, { className: `handle ${edge}`, title: `Drag the ${edge}` });
  handle.style.setProperty("--lane", bar.style.getPropertyValue("--lane"));
  put(chosenEvent()[edge]);
  handle.addEventListener("pointerdown", ({ pointerId }) => {
    handle.setPointerCapture(pointerId);
    pauseAllBut(null);
    handle.onpointermove = (move) => {
      put(timeAt(move));
      seek(section, timeAt(move));
      handle.onpointerup = (up) => setTimeout(moveEdge, 0, edge, timeAt(up));
    };
  });
}

// All the events that the search box leaves, in the order of review.
function queue() {
  const all = timelines.flatMap((timeline) => timeline.events.map((event, index) => ({ timeline, index, event })));
  const shown = box?.value ? all.filter((place) => !rowAt(place).hidden) : all;
  return doubtful.checked ? shown.sort((one, other) => one.event.score - other.event.score) : shown;
}

function play(place) {
  choose(place);
  const { start, end } = chosenEvent();
  seek(place.timeline.section, start, rowAt(place).firstElementChild, end);
}

function step(by, wanted = () => true) {
  const places = by > 0 ? queue() : queue().reverse();
  const at = places.findIndex(({ event }) => chosen && event === chosenEvent());
  const next = [...places.slice(at + 1), ...places.slice(0, at + 1)].find(({ event }) => wanted(event));
  if (next) play(next); else say(places.length ? "Every event is checked." : "There are no events.");
}

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
}

const inView = () => chosen?.timeline
  ?? timelines.find(({ section }) => section.getBoundingClientRect().bottom > innerHeight / 3)
  ?? timelines[0];

const actions = {
  review: () => step(1, (event) => !event.checked),
  next: () => step(1),
  previous: () => step(-1),
  confirm() {
    if (!chosenEvent().checked) change("Confirmed.", [chosenEvent()]);
    actions.review();
  },
  edit() {
    typed.focus();
    typed.select();
  },
  start: () => moveEdge("start", now(chosen.timeline)),
  end: () => moveEdge("end", now(chosen.timeline)),
  split() {
    const [event, at] = [chosenEvent(), now(chosen.timeline)];
    const inside = event.start + SHORTEST_SECONDS <= at && at <= event.end - SHORTEST_SECONDS;
    const cut = inside ? at : (event.start + event.end) / 2;
    const rest = { ...event, start: cut, speech: event.speech && "" };
    change(`Split at ${clock(cut)}.`, [{ ...event, end: cut }, rest]);
  },
  join() {
    const [event, next] = chosen.timeline.events.slice(chosen.index);
    if (!next) return say("This is the video's last event.");
    const speech = event.speech === undefined ? undefined : `${event.speech} ${next.speech ?? ""}`.trim();
    const alternatives = [...new Set([next.sentence, ...event.alternatives ?? []])];
    change("Joined.", [{ ...event, end: Math.max(event.end, next.end), speech, alternatives }], 2);
  },
  add() {
    const timeline = inView();
    const start = Math.max(0, Math.min(now(timeline), timeline.duration - 1));
    const end = Math.min(start + 3, timeline.duration || 3);
    change("Added.", [{ start, end, sentence: "", score: 1, added: true }], 0, { timeline, index: 0 });
    actions.edit();
  },
  remove: () => change("Deleted.", []),
  undo() {
    const last = undone.pop();
    say(last ? "Undone." : "There is nothing to undo.");
    if (last) show(last.timeline, last.events, last.index);
  },
  save() {
    const file = JSON.parse(byId("results").textContent);
    const written = ({ start, end, picture, added, ...rest }) => ({ timestamp: [start, end], ...rest });
    file.results = Object.fromEntries(timelines.map(({ id, events }) => [id, events.map(written)]));
    const name = decodeURIComponent(location.pathname).split("/").pop().replace(/\.html?$/i, "");
    download(`${name || "events"}-corrected.json`, JSON.stringify(file, null, 1));
    edits.unsaved = false;
    say("Saved among your downloads.");
    remember();
  },
  subtitles() {
    const { id, events } = inView();
    const stamp = (seconds) => new Date(Math.round(1000 * seconds)).toISOString().slice(11, 23).replace(".", ",");
    // SRT has no escapes, so an unseen character breaks up what a player would act on.
    const plain = (text) => printable(text).replace(/[<{\\]|&(?=#?\w+;)|--(?=>)/g, "$&\u2060");
    const cue = (e, n) => `${n + 1}\n${stamp(e.start)} --> ${stamp(e.end)}\n${plain(e.sentence)}\n\n`;
    download(`${id.split("/").pop()}.srt`, events.filter((e) => e.sentence).map(cue).join(""));
  },
};
const KEYS = {
  j: "next", k: "previous", a: "add", u: "undo", e: "edit", s: "split", m: "join",
  "[": "start", "]": "end", Delete: "remove", Backspace: "remove",
};
const NEED_NO_EVENT = ["review", "next", "previous", "add", "undo", "save", "subtitles"];

function act(name) {
  if (chosen) reword(typed.value);
  if (chosen || NEED_NO_EVENT.includes(name)) actions[name]();
}

function onKey(press) {
  const { key, target } = press;
  const isText = target.matches("textarea, input[type=search]");
  let name;
  if (press.isComposing) return;
  if ((press.ctrlKey || press.metaKey) && !press.altKey) {
    name = { s: "save", z: isText ? undefined : "undo" }[key];
  } else if (target === typed && key === "Escape") {
    typed.value = chosenEvent().sentence;
    show(chosen.timeline, chosen.timeline.events, chosen.index);
  } else if (key === "Enter") {
    const onChosen = chosen && (target === typed || target === rowAt(chosen).firstElementChild);
    if (onChosen || target === document.body) name = chosen ? "confirm" : "review";
  } else if (!isText) {
    name = KEYS[key.length === 1 ? key.toLowerCase() : key];
    if (chosen && /^[1-9]$/.test(key)) byId("alternatives").children[key - 1]?.click();
  }
  if (!name) return;
  press.preventDefault();
  act(name);
}

function restore() {
  try {
    edits = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? edits;
  } catch { /* `remember` tells of it */ }
  for (const [index, events] of Object.entries(edits.videos)) {
    timelines[index].events = events;
    redraw(timelines[index]);
  }
  remember();
}

if (doubtful) {
  restore();
  document.addEventListener("keydown", onKey);
  // Kept at each letter, but drawn only afterwards: a redraw under a finger would swallow its tap.
  typed.addEventListener("input", () => {
    const { timeline, index } = chosen;
    const event = chosenEvent();
    const draft = { ...event, sentence: typed.value.trim(), original: modelsSentence(event), checked: true };
    edits.videos[timelines.indexOf(timeline)] = timeline.events.with(index, draft);
    edits.unsaved = true;
    remember();
  });
  document.addEventListener("click", ({ target }) => {
    const [button, item] = [target.closest("[data-action]"), target.closest(".predictions [data-index]")];
    if (button) act(button.dataset.action);
    if (!item) return;
    const timeline = timelines[sections.indexOf(item.closest(".video"))];
    if (chosen) reword(typed.value);
    choose({ timeline, index: Number(item.dataset.index) });
  });
  addEventListener("beforeunload", (leaving) => edits.unsaved && leaving.preventDefault());
}
