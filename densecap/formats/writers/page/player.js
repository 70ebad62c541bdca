"use strict";

const sections = [...document.querySelectorAll(".video")];
// A seek lands on a whole microsecond, which can lie just before the event that was clicked.
const SEEK_SLACK_SECONDS = 0.001;
const MOST_FETCHED_BYTES = 500e6;

function showTime(section, seconds) {
  section.time = seconds;
  const timeline = section.querySelector(".timeline");
  timeline.style.setProperty("--played", Math.min(seconds / section.dataset.duration, 1));
  timeline.style.setProperty("--shown", 1);
  const now = seconds + SEEK_SLACK_SECONDS;
  for (const item of section.querySelectorAll(":is(.predictions, .references) [data-start]")) {
    const current = item.dataset.start <= now && now < item.dataset.end;
    item.classList.toggle("current", current);
    if (item.matches(".event")) item.ariaCurrent = current ? "true" : null;
  }
  followInList(section);
}

// Of the events under way, the shortest: one inside another says more about the moment.
function innermost(section) {
  const length = ({ dataset }) => dataset.end - dataset.start;
  const current = [...section.querySelectorAll(".predictions .event.current")];
  return current.sort((one, other) => length(one) - length(other))[0];
}

// Scroll the list, never the page: only when another event begins, and nobody is using the list.
function followInList(section) {
  const list = section.querySelector(".lists");
  const event = innermost(section);
  if (!event || event === list.followed) return;
  list.followed = event;
  if (!list.matches(":hover") && !list.querySelector(":focus-visible, #tools")) {
    const top = event.offsetTop - (list.clientHeight - event.offsetHeight) / 2;
    list.scrollTo({ top, behavior: "smooth" });
  }
}

// Plays from `seconds` until `until`, if that is given.
async function seek(section, seconds, event, until) {
  showTime(section, seconds);
  connectPlayer(section);
  const video = section.querySelector("video");
  pauseAllBut(video);
  if (!video) return;
  const thumbnail = (event ?? innermost(section))?.querySelector("img");
  if (thumbnail) video.poster = thumbnail.src; // all that shows of a video that cannot play
  video.wanted = Math.max(seconds - (video.dataset.from ?? 0), 0);
  if (!video.readyState) await once(video, "loadedmetadata");
  const stuck = !video.seekable.length || video.seekable.end(0) === 0;
  if (stuck && video.wanted > 0 && video.src.startsWith("http")) {
    if (!await (video.fetched ??= fetchWhole(video, section.querySelector(".notice")))) return;
  }
  video.currentTime = video.wanted;
  video.until = until;
  if (until) video.play().catch(() => {}); // another click may have paused it already
}

// A browser seeks by asking for part of a file, which simple servers cannot give.
async function fetchWhole(video, notice) {
  const cause = "This server cannot send part of a video";
  notice.textContent = `${cause}, so all of it is being loaded…`;
  notice.hidden = false;
  try {
    const response = await fetch(video.src);
    if (!response.ok || response.headers.get("Content-Length") > MOST_FETCHED_BYTES) {
      await response.body.cancel();
      throw new Error(response.statusText);
    }
    const whole = URL.createObjectURL(await response.blob());
    const playing = !video.paused;
    video.src = whole;
    await once(video, "loadedmetadata");
    if (playing) video.play();
    notice.hidden = true;
    return true;
  } catch {
    notice.textContent = `${cause}, so this one plays only from its start. Open the page as a `
      + "file, or use a server that answers range requests.";
    return false;
  }
}

function once(target, type) {
  return new Promise((done) => target.addEventListener(type, done, { once: true }));
}

function onClick(section, click) {
  if (click.target.closest("#tools, .handle")) return;
  const item = click.target.closest("[data-start]");
  const track = click.target.closest(".track");
  if (item) {
    const { start, end } = item.dataset;
    const event = `.predictions .event[data-start="${start}"][data-end="${end}"]`;
    seek(section, Number(start), section.querySelector(event), Infinity);
  } else if (track) {
    const { left, width } = track.getBoundingClientRect();
    seek(section, ((click.clientX - left) / width) * section.dataset.duration);
  }
}

function pauseAllBut(video) {
  for (const other of document.querySelectorAll("video")) if (other !== video) other.pause();
}

function connectPlayer(section) {
  if (section.connected) return;
  section.connected = true;
  const waiting = section.querySelector("template");
  waiting?.replaceWith(document.importNode(waiting.content, true));
  const video = section.querySelector("video");
  if (!video) return;
  const checkPlayable = () => {
    const lacksPictures = video.readyState && !video.videoWidth && !video.closest(".sound");
    if (!video.error && !lacksPictures) return;
    section.querySelector(".unplayable").hidden = false;
    video.controls = false;
  };
  video.poster = section.querySelector("img")?.src ?? "";
  video.addEventListener("timeupdate", () => {
    const seconds = Number(video.dataset.from ?? 0) + video.currentTime; // a hit is a piece of it
    showTime(section, seconds);
    if (seconds >= video.until) {
      video.until = undefined;
      video.pause();
    }
  });
  video.addEventListener("play", () => pauseAllBut(video));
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

for (const section of sections) {
  section.addEventListener("click", (click) => onClick(section, click));
  approach.observe(section);
}
