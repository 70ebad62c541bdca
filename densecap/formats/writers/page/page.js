"use strict";

const sections = [...document.querySelectorAll(".video")];
const MOST_HIGHLIGHTS = 2000;
// A seek lands on a whole microsecond, which can lie just before the event that was clicked.
const SEEK_SLACK_SECONDS = 0.001;

function showTime(section, seconds) {
  const timeline = section.querySelector(".timeline");
  timeline.style.setProperty("--played", Math.min(seconds / section.dataset.duration, 1));
  timeline.style.setProperty("--shown", 1);
  const now = seconds + SEEK_SLACK_SECONDS;
  for (const item of section.querySelectorAll("[data-start]")) {
    item.classList.toggle("current", item.dataset.start <= now && now < item.dataset.end);
  }
  followInList(section);
}

// Scroll the list, never the page, and only when another event begins.
function followInList(section) {
  const list = section.querySelector(".lists");
  const event = [...list.querySelectorAll(".predictions .current")].pop();
  if (!event || event === list.followed) return;
  list.followed = event;
  if (!list.matches(":hover")) {
    const top = event.offsetTop - (list.clientHeight - event.offsetHeight) / 2;
    list.scrollTo({ top, behavior: "smooth" });
  }
}

function seek(section, seconds) {
  showTime(section, seconds);
  const video = section.querySelector("video");
  if (!video) return;
  video.currentTime = Math.max(seconds, 0);
  const thumbnail = section.querySelector(".current img");
  if (thumbnail) video.poster = thumbnail.src; // all that shows of a video that cannot play
}

function onClick(section, click) {
  const item = click.target.closest("[data-start]");
  const track = click.target.closest(".track");
  if (item) {
    seek(section, Number(item.dataset.start));
  } else if (track) {
    const { left, width } = track.getBoundingClientRect();
    seek(section, ((click.clientX - left) / width) * section.dataset.duration);
  }
}

function connectPlayer(section) {
  const waiting = section.querySelector("template");
  waiting?.replaceWith(document.importNode(waiting.content, true));
  const video = section.querySelector("video");
  if (!video) return;
  const checkPlayable = () => {
    if (!video.error && !(video.readyState && !video.videoWidth)) return; // or sound alone
    section.querySelector(".unplayable").hidden = false;
    video.controls = false;
  };
  video.poster = section.querySelector("img")?.src ?? "";
  video.addEventListener("timeupdate", () => showTime(section, video.currentTime));
  video.addEventListener("error", checkPlayable);
  video.addEventListener("loadedmetadata", checkPlayable);
  checkPlayable();
}

// Players are costly and a browser allows only so many, so each waits until it comes near.
const approach = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    approach.unobserve(target);
    connectPlayer(target);
  }
}, { rootMargin: "600px" });

// An event is found if every word is in its sentence or in its video's id.
function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [];
  for (const section of sections) {
    const id = section.dataset.id.toLowerCase();
    const wanted = words.filter((word) => !id.includes(word) || sections.length === 1);
    const bars = section.querySelectorAll(".predictions .bar, .references .bar");
    const before = found.length;
    section.querySelectorAll(".sentence").forEach((sentence, index) => {
      const text = sentence.textContent.toLowerCase();
      const missed = !wanted.every((word) => text.includes(word));
      sentence.closest("li").hidden = missed;
      bars[index].classList.toggle("missed", missed);
      if (!missed) found.push(sentence);
    });
    section.hidden = sections.length > 1 && wanted.length > 0 && found.length === before;
  }
  const count = `${found.length.toLocaleString("en")} found`;
  document.getElementById("found").value = words.length ? count : "";
  highlight(found.slice(0, MOST_HIGHLIGHTS), words);
}

function highlight(sentences, words) {
  if (!CSS.highlights) return;
  const marks = new Highlight();
  for (const { firstChild: text } of sentences) {
    for (const word of words) {
      const start = text ? text.data.toLowerCase().indexOf(word) : -1;
      if (start < 0) continue;
      marks.add(new StaticRange({
        startContainer: text, startOffset: start, endContainer: text, endOffset: start + word.length,
      }));
    }
  }
  CSS.highlights.set("found", marks);
}

for (const section of sections) {
  section.addEventListener("click", (click) => onClick(section, click));
  approach.observe(section);
}
document.getElementById("search").addEventListener("input", ({ target }) => search(target.value));
