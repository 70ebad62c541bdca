const box = document.getElementById("search");
const MOST_HIGHLIGHTS = 2000;
const MOST_SCROLLED = 100; // each makes the browser lay out the page
const LETTER = "[\\p{L}\\p{M}\\p{N}]";
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;

// Takes the accents off Latin letters, and leaves every letter in its place.
const plain = (text) => text.replace(/[\u00c0-\u024f]/g, (letter) => letter.normalize("NFD")[0]);
const wordsOf = (text) => plain(text.normalize()).match(new RegExp(`${LETTER}+`, "gu")) ?? [];
const anywhere = (word) => new RegExp(word, "iu");
const opening = (word) => new RegExp(`(?<!${LETTER})${word}`, "iu");

// Singular or plural, whichever was typed.
function whole(word) {
  if (UNSPACED.test(word)) return anywhere(word);
  const stem = word.length < 4 ? word : word.replace(/ies$/i, "y").replace(/(?<![su])s$/i, "");
  const forms = [word, stem, word.replace(/(?<=[sxzo]|[cs]h)es$/i, "")];
  if (word.length > 2) forms.push(`${stem}s`, stem.replace(/y$/i, "ies"));
  if (word.length > 2 && /(?:[sxzo]|[cs]h)$/i.test(stem)) forms.push(`${stem}es`);
  return opening(`(?:${forms.join("|")})(?!${LETTER})`);
}

function indexOf(section) {
  const bars = section.querySelectorAll(".predictions .bar, .references .bar");
  const events = [...section.querySelectorAll(".sentence")].map((sentence, index) => {
    const parts = [...sentence.parentNode.querySelectorAll(".sentence, .speech, .screen, .matched")];
    const text = plain(parts.map((part) => part.textContent).join(" "));
    return { sentence, parts, text, bar: bars[index], isReference: Boolean(sentence.closest(".references")) };
  });
  return { section, events, id: wordsOf(section.dataset.id).join(" ") };
}

const videos = sections.map(indexOf);

function redraw(timeline) {
  draw(timeline);
  videos[timelines.indexOf(timeline)] = indexOf(timeline.section);
}

// What a typed word asks for. It is looked for in the videos' ids only if no sentence has it.
function meaningOf(word, { unfinished, alone }) {
  const inSentences = whole(word);
  if (videos.some(({ events }) => events.some(({ text }) => inSentences.test(text)))) {
    return { inSentences };
  }
  const inIds = /\d/.test(word) ? anywhere(word) : alone ? opening(word) : inSentences;
  return { inIds, inSentences: unfinished && !UNSPACED.test(word) ? opening(word) : inSentences };
}

function search(query, finished = true) {
  const words = wordsOf(query);
  const typing = !finished && new RegExp(`${LETTER}$`, "u").test(query);
  const wanted = words.map((word, index) => meaningOf(word, {
    unfinished: typing && index === words.length - 1,
    alone: words.length === 1,
  }));
  const found = [];
  const said = videos.some(({ events }) => events.some(({ text }) => words.every((w) => whole(w).test(text))));
  for (const { section, events, id } of videos) {
    const named = !said && id.toLowerCase() === words.join(" ").toLowerCase();
    const left = named ? [] : wanted.filter(({ inIds }) => !inIds?.test(id));
    const before = found.length;
    for (const event of events) {
      const missed = !left.every(({ inSentences }) => inSentences.test(event.text));
      event.sentence.closest("li").hidden = missed;
      event.bar.classList.toggle("missed", missed);
      if (!missed) found.push(event);
    }
    section.hidden = videos.length > 1 && left.length > 0 && found.length === before;
    if (section.hidden) section.querySelector("video")?.pause();
  }
  document.getElementById("found").value = words.length ? summary(found) : "";
  highlight(found.slice(0, MOST_HIGHLIGHTS), wanted.map(({ inSentences }) => inSentences));
}

function summary(found) {
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  const references = found.filter(({ isReference }) => isReference).length;
  const events = `${(found.length - references).toLocaleString("en")} found`;
  return references ? `${events}, and ${count(references, "reference")}` : events;
}

function highlight(events, patterns) {
  if (!CSS.highlights) return;
  const marks = new Highlight();
  for (const part of events.flatMap(({ parts }) => parts).filter(({ firstChild }) => firstChild)) {
    const [node, text] = [part.firstChild, plain(part.textContent)];
    for (const { index, 0: word } of patterns.map((one) => one.exec(text)).filter(Boolean)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      marks.add(range);
      if (!part.matches(".sentence") && marks.size <= MOST_SCROLLED) {
        part.scrollTop += range.getBoundingClientRect().top - part.getBoundingClientRect().top;
      }
    }
  }
  CSS.highlights.set("found", marks);
}

// The query is kept in the address, so that Back, a reload and a copied link all bring it back.
function searchAsAddressed() {
  box.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
  search(box.value);
}

if (box) {
  const scrolled = new Set(); // to touch every list would lay out thousands of videos
  document.querySelector("main").addEventListener("scroll", ({ target }) => scrolled.add(target), true);
  box.addEventListener("input", () => {
    // All else is hidden, so the first hit is at the top.
    for (const pane of [window, ...scrolled]) pane.scrollTo(0, 0);
    search(box.value, false);
    history.replaceState(null, "", `#${new URLSearchParams(box.value ? { search: box.value } : {})}`);
  });
  box.addEventListener("keydown", ({ key }) => key === "Enter" && search(box.value));
  addEventListener("hashchange", searchAsAddressed);
  if (location.hash) searchAsAddressed();
}
