const box = document.getElementById("search");
const MOST_HIGHLIGHTS = 2000;
const LETTER = "[\\p{L}\\p{M}\\p{N}]";
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;

// Takes the accents off Latin letters, and leaves every letter in its place.
const plain = (text) => text.replace(/[\u00c0-\u024f]/g, (letter) => letter.normalize("NFD")[0]);
const wordsOf = (text) => plain(text.normalize()).match(new RegExp(`${LETTER}+`, "gu")) ?? [];
const anywhere = (word) => new RegExp(word, "iu");
const opening = (word) => new RegExp(`(?<!${LETTER})${word}`, "iu");

function whole(word) {
  if (UNSPACED.test(word)) return anywhere(word);
  const plural = word.length < 3 ? "" : /(?:[sxzo]|[cs]h)$/i.test(word) ? "(?:es)?" : "s?";
  return opening(`${word}${plural}(?!${LETTER})`);
}

const videos = sections.map((section) => {
  const bars = section.querySelectorAll(".predictions .bar, .references .bar");
  const events = [...section.querySelectorAll(".sentence")].map((sentence, index) => ({
    sentence,
    text: plain(`${sentence.textContent} ${sentence.nextElementSibling?.textContent ?? ""}`),
    bar: bars[index],
    isReference: Boolean(sentence.closest(".references")),
  }));
  return { section, events, id: wordsOf(section.dataset.id).join(" ") };
});

// What a typed word asks for. It is looked for in the videos' ids only if no sentence has it.
function meaningOf(word, { unfinished, alone }) {
  const inSentences = whole(word);
  if (videos.some(({ events }) => events.some(({ text }) => inSentences.test(text)))) {
    return { inSentences };
  }
  const inIds = /\d/.test(word) ? anywhere(word) : alone ? opening(word) : inSentences;
  return { inIds, inSentences: unfinished && !UNSPACED.test(word) ? opening(word) : inSentences };
}

function search(query) {
  const words = wordsOf(query);
  const typing = new RegExp(`${LETTER}$`, "u").test(query);
  const wanted = words.map((word, index) => meaningOf(word, {
    unfinished: typing && index === words.length - 1,
    alone: words.length === 1,
  }));
  const found = [];
  for (const { section, events, id } of videos) {
    const named = id.toLowerCase() === words.join(" ").toLowerCase();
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
  for (const { sentence: { firstChild: node }, text } of events) {
    for (const { index, 0: word } of patterns.map((one) => one.exec(text)).filter(Boolean)) {
      marks.add(new StaticRange({
        startContainer: node, startOffset: index, endContainer: node, endOffset: index + word.length,
      }));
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
    search(box.value);
    // All else is hidden, so the first hit is at the top.
    for (const pane of [window, ...scrolled]) pane.scrollTo(0, 0);
    history.replaceState(null, "", `#${new URLSearchParams(box.value ? { search: box.value } : {})}`);
  });
  addEventListener("hashchange", searchAsAddressed);
  if (location.hash) searchAsAddressed();
}
