import { connect } from "./stream.js";

const MAX_LINES = 5000;
const MAX_LINE_LENGTH = 16384;
const COLOURS = /\x1b\[[0-9;]*[A-Za-z]/g;
const list = document.getElementById("stream-log");
const filter = document.getElementById("log-filter");

if (list) {
  const decoder = new TextDecoder();
  let waiting = [];
  let unfinished = "";
  let unfinishedItem = null;
  let isDue = false;

  const applyFilter = (item) => (item.hidden = !item.textContent.toLowerCase().includes(filter.value.toLowerCase()));

  function itemOf(text) {
    const item = document.createElement("li");
    item.appendChild(document.createElement("span")).textContent = text.replace(COLOURS, "") || " ";
    applyFilter(item);
    return item;
  }

  // Once a frame at most, so that a flood cannot freeze the page.
  function draw() {
    isDue = false;
    unfinishedItem?.remove();
    unfinishedItem = unfinished ? itemOf(unfinished) : null;
    list.append(...waiting.map(itemOf), unfinishedItem ?? "");
    waiting = [];
    for (let extra = list.childElementCount - MAX_LINES; extra > 0; extra--) list.firstElementChild.remove();
  }

  connect(list, "Following.", (bytes) => {
    const lines = (unfinished + decoder.decode(bytes, { stream: true })).split("\n");
    unfinished = lines.at(-1).length > MAX_LINE_LENGTH ? "" : lines.pop();
    waiting = waiting.concat(lines).slice(-MAX_LINES);
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  });
  filter.addEventListener("input", () => [...list.children].forEach(applyFilter));
}
