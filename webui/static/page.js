// What all pages share. Text is only ever set as text, never as markup.

export const find = (selector, within = document) => within.querySelector(selector);

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Keeps one child for each item. Children stay in place, so that none loses a focus or a touch.
export function fill(list, items, make, draw) {
  while (list.children.length > items.length) list.lastElementChild.remove();
  items.forEach((item, index) => draw(list.children[index] ?? list.appendChild(make(index)), item, index));
}

export const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);

export const writeList = (list, texts) => fill(list, texts, () => document.createElement("li"), write);

export const rateFigure = (rate) => rate.toFixed(rate >= 99.95 ? 0 : 1);

export function vitals({ temperature, power, power_label }) {
  const parts = [];
  if (temperature !== null) parts.push(`${temperature.toFixed(0)} °C`);
  if (power !== null) parts.push(`${power.toFixed(1)} W ${power_label}`.trim());
  return parts;
}

export const putInHeader = (element) => find("#simulated").before(element);

export function drawHeader({ title, subtitle, simulated, accent, logo }) {
  document.title = title;
  write(find("h1"), title);
  write(find("#subtitle"), subtitle);
  find("#simulated").hidden = !simulated;
  if (logo !== undefined) Object.assign(find("#logo"), logo ? { src: logo, hidden: false } : { hidden: true });
  if (!accent) return document.documentElement.removeAttribute("style");
  const rgb = [1, 3, 5].map((at) => parseInt(accent.slice(at, at + 2), 16));
  const brightness = (0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]) / 255;
  // Lightened just enough to be read on the dark page. A grey figure would look stale.
  const least = Math.max(...rgb) - Math.min(...rgb) < 40 ? 0.95 : 0.55;
  const white = brightness < least ? (least - brightness) / (1 - brightness) : 0;
  const style = document.documentElement.style;
  style.setProperty("--accent", accent);
  style.setProperty("--on-accent", brightness > 0.5 ? "#000" : "#fff");
  style.setProperty("--figure", `rgb(${rgb.map((part) => Math.round(part + (255 - part) * white))})`);
}

export class PictureView {
  constructor(figure) {
    const add = (tag, className) => figure.appendChild(Object.assign(document.createElement(tag), { className }));
    this.figure = figure;
    // The same frame in a few pixels, stretched to fill the margins.
    this.margins = Object.assign(add("canvas", "margins"), { width: 8, height: 6 });
    this.canvas = add("canvas", "frame");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", "The board's screen");
    this.words = add("figcaption", "");
  }

  paint(frame) {
    const { width, height } = frame;
    this.hasFailed = false;
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.canvas.getContext("2d").drawImage(frame, 0, 0);
    this.margins.getContext("2d").drawImage(frame, 0, 0, this.margins.width, this.margins.height);
  }

  fail() {
    this.hasFailed = true;
  }

  clear() {
    for (const canvas of [this.canvas, this.margins]) canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
  }

  // Takes the picture's state and its words. Only one that has stopped keeps its last frame.
  tell([state, words] = ["waiting", ""]) {
    if (state === "live" && this.hasFailed) [state, words] = ["stopped", "This browser cannot draw the picture."];
    if (state !== this.figure.dataset.state && state !== "live" && state !== "stopped") this.clear();
    this.figure.dataset.state = state;
    write(this.words, words);
  }
}

const fullScreen = find("#full-screen");
fullScreen.hidden = !document.fullscreenEnabled;
fullScreen.onclick = () => (document.fullscreenElement ? document.exitFullscreen() : document.body.parentNode.requestFullscreen());
